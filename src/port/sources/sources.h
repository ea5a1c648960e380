// The files to port, and what the stages learn about each.
#pragma once

#include <sys/types.h>

#include "port/results.h"
#include "port/sources/tokens.h"
#include "report/finding.h"

enum { MAX_SOURCE_SIZE = 16 << 20, MAX_NESTING = 256 };

// A finding of `port`, which a report can own as a plain Finding.
typedef struct {
  Finding finding;
  Severity level;        // the severity that it had before it was fixed
  int token;             // where it starts, or -1
  bool fixable;          // translation removes its cause,
  bool at_any_width;     // even in a file whose warps are not kept to 32 lanes
  bool is_unread;        // it stands for source that was not even read
  const char *fixed_by;  // "gpuguard", "fixer" or NULL
  Evidence origin;
  const char *lacking;  // the name that HIP lacks, interned; or NULL
} Risk;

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
  GPtrArray *includers;     // of PortFile: those that reach it
  GPtrArray *flags;         // from compile_commands.json, or NULL
  bool is_header, has_main, is_withheld;
  bool is_hip;              // it uses HIP and no CUDA
  bool is_pinned;           // its warps are kept to 32 lanes
  bool has_c_linkage;       // some of its #includes may stand in extern "C"
  bool has_foreign_header;  // it sees a header that is not ported, nor standard, nor CUDA's
  const char *spellings;    // for widths.c, as is the next
  unsigned width_traits;    // for widths.c
  unsigned support;         // a bit for each of SUPPORT_FILES that its translation needs
  GPtrArray *risks;         // of Risk
  GArray *changes;          // of Change; NULL until translated
  GString *ported;          // likewise
  GString *optimized;       // NULL unless a proposal was kept
  GArray *kernels;          // of KernelFacts
  int fixed;                // how many of its risks are
  Verdict verdict;
  FixerRecord fixer;
  Optimization optimization;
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
  GPtrArray *risks;          // of Risk: those that stand in no source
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
// The same over a GArray of Type, which may be NULL.
#define FOR_ITEMS(Type, item, array)                                \
  for (Type *item = (array) ? (Type *)(void *)(array)->data : NULL; \
       item && item < (Type *)(void *)(array)->data + (array)->len; item++)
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
// Whether the file, one that it includes or one that includes it declares the name, in any way.
bool file_declares(const PortFile *file, Text name);
// Counted from 1.
int file_line_of(const PortFile *file, size_t byte);
// Whether the file, or one that it includes, has a name that starts so.
bool file_mentions(const PortFile *file, const char *prefix);
// Adds a finding at a range of tokens. `fixable`: translation removes its cause.
Risk *file_report(PortFile *file, const char *rule, Severity severity, int first, int last,
                  bool fixable, const char *message, const char *hint);
// The same for a place that is in no source.
Risk *sources_report(Sources *sources, const char *rule, Severity severity, const char *path,
                     int line, const char *message, const char *hint);
void risk_free(Risk *risk);
// Whether a finding of port's report is a risk that has been fixed.
bool finding_is_fixed(const Finding *finding);
// "critical", "high" or "medium"
const char *risk_name(Severity severity);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sources, sources_free)
