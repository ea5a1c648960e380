// Stage 3: CUDA's text becomes HIP's, by replacing tokens. Everything between tokens stays.
#pragma once

#include "port/sources/sources.h"

typedef struct {
  size_t start, end;  // bytes of the original
  char *text;
  const char *confidence;  // "high", "medium" or "low"
  const char *source;      // what made it: "name-table", "header-table", "wavefront" or "syntax"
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

// For the files of this stage.
typedef struct {
  PortFile *file;
  const Tokens *tokens;
  bool pins_warps;  // warps stay 32 lanes wide
} Translator;

void translator_replace(Translator *translator, int first, int last, const char *text,
                        const char *confidence, const char *source);
void translator_insert(Translator *translator, size_t byte, const char *text, const char *source);
// Leaves out what HIP does not take.
void translator_drop(Translator *translator, int first, int last);
// Each looks at what starts at token `i`. A call is true if its name needs no further translation.
bool translate_call(Translator *translator, int i);
void translate_declaration(Translator *translator, int i);
// Translates the warp construct that starts at token `i`, if any. Returns its last token, or -1.
int translate_warp_construct(Translator *translator, int i);
// Whether code that knows of 64-lane wavefronts is in the file or its headers.
bool file_knows_wide_waves(const PortFile *file);
// Whether all that it knows of them is a constant of its own, which can be set back to 32.
bool file_only_defines_wide_waves(const PortFile *file);
