// The files to port, and what the stages learn about each.
#pragma once

#include "port/tokens.h"
#include "report/finding.h"

enum { MAX_SOURCE_SIZE = 16 << 20, MAX_NESTING = 256 };

typedef struct PortFile {
  char *path;        // absolute
  const char *name;  // relative to the root; points into `path`
  GBytes *content;
  Tokens *tokens;
  GArray *line_starts;  // of uint32_t
  struct Symbols *symbols;
  GPtrArray *includes;  // of PortFile: those that it reaches, directly or not
  bool is_header, has_main;
  bool is_hip;          // it uses HIP and no CUDA
  bool uses_warp32;     // its translation needs gpuguard_warp32.h
  GPtrArray *findings;  // of Finding
  GArray *changes;      // of Change; NULL until translated
  GString *ported;      // likewise
  GString *optimized;   // NULL unless a proposal was kept
  json_t *entry;        // its part of `summary.files`
} PortFile;

typedef struct {
  char *root;                  // the deepest folder that holds all files
  GPtrArray *files;            // of PortFile, by name
  GPtrArray *others;           // absolute paths of files that are only copied
  GPtrArray *include_folders;  // relative to the root
} Sources;

// Reads files and folders, and the headers that they include from beside them. Hidden folders and
// `skipped`, which may be NULL, are left out.
Sources *sources_load(char *const *paths, const char *skipped, GError **error);
void sources_free(Sources *sources);
// A project of one file, whose text is given.
Sources *sources_of_text(const char *path, GBytes *content, GError **error);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_EACH(Type, item, array)                                                            \
  for (Type **item##_at = (Type **)(array)->pdata, *item;                                      \
       item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at); \
       item##_at++)
// NOLINTEND(bugprone-macro-parentheses)

// Whether `file` is closer in the folder tree than `rival`, which may be NULL.
bool file_is_nearer(const PortFile *file, const PortFile *rival, const PortFile *to);
// Counted from 1.
int file_line_of(const PortFile *file, size_t byte);
// Whether the file, or one that it includes, has a name that starts so.
bool file_mentions(const PortFile *file, const char *prefix);
// Adds a finding at a range of tokens. `fixable`: translation removes its cause.
Finding *file_report(PortFile *file, const char *rule, Severity severity, int first, int last,
                     bool fixable, const char *message, const char *hint);
bool risk_is_fixable(const Finding *finding);
bool risk_is_fixed(const Finding *finding);
// "critical", "high" or "medium"
const char *risk_name(Severity severity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
