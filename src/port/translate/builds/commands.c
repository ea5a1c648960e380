// Makefiles and shell scripts: the compiler's name, its flags, and the toolkit's folders.
#include <string.h>

#include "port/translate/builds/build.h"

#define TOOLKIT \
  "(?:/usr/local/cuda[-.\\d]*|\\$[({]?CUDA_?(?:PATH|HOME|ROOT|DIR|INSTALL_PATH|TOOLKIT\\w*)[)}]?)"
#define WORD_END "(?![^\\s\"')])"

// With or without a folder; not a variable or a file of that name.
static const char NVCC[] =
    "(?:(?:\\$[({]\\w+[)}]|\\$\\w+|/)(?:[\\w./-]|\\$[({]\\w+[)}])*/|(?<![\\w./$-])(?<!\\$[({]))"
    "nvcc(?![\\w./-]|\\s*[:?+]?=|:)";
static const char INCLUDES[] =
    "-(?:I|isystem) ?(?:" TOOLKIT "/include/?|\\$[({]CUDA_?INC\\w*[)}])" WORD_END;
static const char LIBRARIES[] =
    "-L ?(?:" TOOLKIT "/lib(?:64|\\$[({]\\w+[)}])?/?|\\$[({]CUDA_?LIB\\w*[)}])" WORD_END;

// A line and those that continue it, up to its comment.
static size_t code_end(const BuildFile *build, size_t start, size_t *next) {
  const char *text = build->text;
  size_t at = start, comment = build->size;
  for (char quote = 0; at < build->size && text[at] != '\n'; at++) {
    if (text[at] == '\\') {
      at += 1 + (text[at + 1] == '\r');
    } else if (strchr("\"'", text[at]) && (!quote || quote == text[at])) {
      quote = quote ? 0 : text[at];
    } else if (text[at] == '#' && !quote && (at == start || g_ascii_isspace(text[at - 1]))) {
      comment = MIN(comment, at);
    }
  }
  *next = at + 1;
  return MIN(at, comment);
}

static void rewrite_line(BuildFile *build, size_t start, size_t end, const char *rocm) {
  // Host code, which another compiler builds, has to say which platform HIP's headers are for.
  g_autofree char *includes = g_strconcat("-I", rocm, "/include -D__HIP_PLATFORM_AMD__", NULL),
                  *libraries = g_strconcat("-L", rocm, "/lib", NULL);
  build_substitute(build, start, end, NVCC, "hipcc");
  build_substitute(build, start, end, INCLUDES, includes);
  build_substitute(build, start, end, LIBRARIES, libraries);
  build_substitute(build, start, end, "/usr/local/cuda[-.\\d]*(?!\\w)(/lib(?=64))?(64)?",
                   "/opt/rocm\\1");
  flags_rewrite(build, start, end);
  g_autoptr(GMatchInfo) version =
      build_match(build, "(?i)nvcc\\)? +(--version|-V\\b).*\\|", start, end);
  if (g_match_info_matches(version)) {
    build_warn(build, start, "this reads nvcc's version, and hipcc words its own differently",
               "Check what depends on the result, or ask hipconfig --version.");
  }
}

void rewrite_commands(BuildFile *build, bool is_makefile) {
  const char *rocm = is_makefile ? "$(or $(ROCM_PATH),/opt/rocm)" : "${ROCM_PATH:-/opt/rocm}";
  for (size_t start = 0, next; start < build->size; start = next)
    rewrite_line(build, start, code_end(build, start, &next), rocm);
}
