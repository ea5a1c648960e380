// The files to port, and what the stages learn about each.
#pragma once

#include <sys/types.h>

#include "port/sources/tokens.h"
#include "report/finding.h"

enum { MAX_SOURCE_SIZE = 16 << 20, MAX_NESTING = 256 };

typedef struct PortFile {
  char *path;        // absolute
  const char *name;  // relative to the root; points into `path`
  mode_t mode;
  GBytes *content;
  Tokens *tokens;
  GArray *line_starts;  // of uint32_t
  struct Symbols *symbols;
  GPtrArray *includes;      // of PortFile: those that it reaches, directly or not
  GHashTable *included_at;  // see file_included_at()
  GPtrArray *flags;         // from compile_commands.json, or NULL
  bool is_header, has_main, is_withheld;
  bool is_hip;          // it uses HIP and no CUDA
  bool uses_warp32;     // its translation needs gpuguard_warp32.h
  GPtrArray *findings;  // of Finding
  GArray *changes;      // of Change; NULL until translated
  GString *ported;      // likewise
  GString *optimized;   // NULL unless a proposal was kept
  json_t *entry;        // its part of `summary.files`
} PortFile;

// A file, folder or link of the project that is no source.
typedef struct {
  char *path;
  const char *name;
  mode_t mode;
  char *link;        // a link's text
  char *link_place;  // where it leads, if that is in the project
  // Only for a build file that translation changes:
  GBytes *content;
  GArray *changes;  // of Change
  GString *ported;
} OtherFile;

typedef struct {
  char *root;                // the deepest folder that holds all files
  GPtrArray *files;          // of PortFile, by name
  GPtrArray *withheld;       // of PortFile: see sources_set_withheld_apart()
  GPtrArray *others;         // of OtherFile, by name
  GPtrArray *left_out;       // the absolute paths that git ignores
  GPtrArray *include_flags;  // for a compiler that runs in the root
  GPtrArray *findings;       // of Finding: those that stand in no source
  char *compile_commands;    // the one that was read, or NULL
} Sources;

typedef struct {
  char *const *paths;
  const char *skipped;           // a folder to leave out, or NULL
  const char *compile_commands;  // NULL to look for one
} SourceRequest;

// Reads files and folders, and the headers of the project that they include. What is hidden, and
// what git ignores, is left out.
Sources *sources_load(const SourceRequest *request, GError **error);
// A header that git ignores is read, since others need its declarations, but may be private. This
// moves those out of `files`, after which only the verifier's scratch folder gets them.
void sources_set_withheld_apart(Sources *sources);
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
// The name in the #include whose header is token `i`, or NULL if that is no header.
char *included_name(const Tokens *tokens, int i);
// Whether it is one of C's, C++'s or POSIX's.
bool header_is_system(const char *name);
// Whether that #include means a file of the project, and which. Behind a link, it may be unread.
bool file_includes_own(const PortFile *file, int i);
PortFile *file_included_at(const PortFile *file, int i);
// Counted from 1.
int file_line_of(const PortFile *file, size_t byte);
// Whether the file, or one that it includes, has a name that starts so.
bool file_mentions(const PortFile *file, const char *prefix);
// Adds a finding at a range of tokens. `fixable`: translation removes its cause.
Finding *file_report(PortFile *file, const char *rule, Severity severity, int first, int last,
                     bool fixable, const char *message, const char *hint);
// The same for a place that is in no source.
Finding *sources_report(Sources *sources, const char *rule, Severity severity, const char *path,
                        int line, const char *message, const char *hint);
bool risk_is_fixable(const Finding *finding);
bool risk_is_fixed(const Finding *finding);
// "critical", "high" or "medium"
const char *risk_name(Severity severity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
