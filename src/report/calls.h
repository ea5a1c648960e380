// The calls by which a step reaches a finding. A finding that was accepted, or that is older than a
// change, costs more with each new one, so these are compared just as findings are.
#pragma once

#include "report/finding.h"

// Gives the name under which a baseline file keeps an absolute path. Points into `path`.
typedef const char *(*PathNamer)(const char *path);

// Owns its strings, of which none is NULL. Functions are titled as in Finding.scope.
typedef struct {
  char *path, *scope;
  char *callee_path, *callee;
  char *source;         // the text of its line
  int line;             // 0 if it comes from a baseline
  int loops;            // in its function and inside a step, that are around it
  bool is_cold;         // no step makes it; it is kept to tell, later, that it is no new call
  bool is_sure;         // false if the callee is one of several
  bool leads_to_asked;  // to a finding in a file that was asked about
} StallingCall;

// An array of StallingCall.
GPtrArray *calls_new(void);
// Copies the strings; NULL counts as empty.
void calls_add(GPtrArray *calls, StallingCall call);

typedef enum {
  CALL_KNOWN,
  CALL_NEW_CALLEE,  // its line is known, but as a call of something else
  CALL_NEWLY_HOT,   // it is known, but no step made it
  CALL_NEW,
} CallNovelty;

// Pairs calls with known ones, each at most once, and returns a CallNovelty for each call. The
// known ones have their paths as `name_of` gives them, or absolute if that is NULL.
CallNovelty *calls_compare(const GPtrArray *calls, const GPtrArray *known, PathNamer name_of);

// As a baseline keeps it, and back. Reading fails if the entry lacks a field.
json_t *call_to_json(const StallingCall *call, PathNamer name_of);
bool calls_add_from_json(GPtrArray *calls, const json_t *entry);
