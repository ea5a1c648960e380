// Stage 3: CUDA's text becomes HIP's, by replacing tokens. Everything between tokens stays.
#pragma once

#include "port/sources/branches.h"
#include "port/sources/symbols.h"
#include "port/sources/widths.h"

typedef struct {
  size_t start, end;  // bytes of the original
  char *text;
  const char *confidence;  // "high", "medium" or "low"
  const char *source;  // what made it: "name-table", "header-table", "wavefront", "syntax", "build"
} Change;

// Sets `changes` and `ported` of each file, and reports what HIP lacks. Needs the scan's findings.
// With `rename_only`, warp functions become HIP's own and wavefront risks are left as they are.
void translate_sources(Sources *sources, bool rename_only);

typedef struct {
  const char *name, *text;
} SupportFile;

// The files of compat/, which a port may need at its root. The last has no name.
extern const SupportFile SUPPORT_FILES[];
const SupportFile *support_file(const char *name);
// Of SupportFile: those that this port needs, and does not have yet.
GPtrArray *support_files_needed(const Sources *sources);

// An array of Change.
GArray *changes_new(void);
// Copies the text.
void changes_add(GArray *changes, Change change);
// Sorts the changes, removes those that another covers, and gives the changed text.
GString *changes_apply(GArray *changes, Text text);

// For the files of this stage.
typedef struct {
  PortFile *file;
  const Tokens *tokens;
  const Branch *branches;
  WidthSearch widths;
  GHashTable *lacking;  // the names that have been reported
  bool rename_only;
  bool has_small_floats;  // half or bfloat16
  int device_end;         // the last token of the latest function that only the device runs
} Translator;

void translator_replace(Translator *translator, int first, int last, const char *text,
                        const char *confidence, const char *source);
void translator_insert(Translator *translator, size_t byte, const char *text, const char *source);
// Leaves out what HIP does not take.
void translator_drop(Translator *translator, int first, int last);
// Each looks at what starts at token `i`. A call is true if its name needs no further translation.
bool translate_call(Translator *translator, int i);
// Leaves out a call that HIP has no use for. Returns its last token, or -1.
int drop_needless_call(Translator *translator, int i);
void translate_declaration(Translator *translator, int i);
// Translates the warp construct that starts at token `i`, if any. Returns its last token, or -1.
int translate_warp_construct(Translator *translator, int i);
// The port of this file includes that support header.
void translator_needs(Translator *translator, const char *support);
// These report nothing in a branch that AMD does not build.
void translator_warn(Translator *translator, const char *rule, int first, int last,
                     const char *message, const char *hint);
void translator_lacks(Translator *translator, int i, const char *what, const char *advice);

// kept_names.c
void check_kept_name(Translator *translator, int i);

// headers.c
void headers_survey(Sources *sources);
void translate_header(Translator *translator, int i);
void add_includes(Translator *translator);

// policy.c
bool should_pin(const PortFile *file);
void report_mixed_widths(Sources *sources);
// The warp size of the user's own that is 64 here, and 32 for another platform; or NULL.
const Symbol *wide_definition_at(const PortFile *file, int i);
