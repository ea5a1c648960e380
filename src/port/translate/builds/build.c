#include "port/translate/builds/build.h"

#include <string.h>
#include <sys/stat.h>

#include "port/translate/translate.h"
#include "report/files.h"

typedef enum { KIND_MAKE, KIND_SHELL, KIND_CMAKE, KIND_PYTHON, KIND_OTHER, KIND_NONE } Kind;

enum { LARGEST_BUILD_FILE = 4 << 20 };

// For each kind: its files' names, and what shows that one builds CUDA.
static const char *const KINDS[][2] = {
    [KIND_MAKE] = {"(?i)^(GNU)?makefile([._-].*)?$|\\.(mk|make|mak)$|^make\\.(inc|config)", ""},
    [KIND_SHELL] = {"\\.(ba)?sh$", "\\bnvcc\\b"},
    [KIND_CMAKE] = {"^CMakeLists\\.txt$|\\.cmake$", ""},
    [KIND_PYTHON] = {"\\.py$", "CUDAExtension|extra_cuda_cflags"},
    [KIND_OTHER] =
        {"^(meson\\.build|BUILD(\\.bazel)?|SConstruct|configure\\.ac|xmake\\.lua|build\\.rs)$",
         "\\bnvcc\\b|\\.cu\\b"},
};

// Outside comments.
static const char KNOWS_HIP[] =
    "(?m)^[^#\\n]*(\\bhipcc\\b|torch\\.version\\.hip|\\bROCM_(PATH|HOME)\\b|IS_HIP_EXTENSION|"
    "gpuguard_hip\\.cmake|"
    "(?i:enable_language|find_package)\\s*\\(\\s*(?i:hip)\\b)";

void build_replace(BuildFile *build, size_t start, size_t end, const char *text) {
  changes_add(build->file->changes, (Change){start, end, (char *)text, "medium", "build"});
}

static int line_of(const char *text, size_t at) {
  int line = 1;
  for (size_t i = 0; i < at; i++) line += text[i] == '\n';
  return line;
}

void build_warn(BuildFile *build, size_t at, const char *message, const char *hint) {
  sources_report(build->sources, "port-unsupported", SEVERITY_WARNING, build->file->path,
                 line_of(build->text, at), message, hint);
}

GMatchInfo *build_match(const BuildFile *build, const char *pattern, size_t start, size_t end) {
  static GHashTable *compiled;  // there are few patterns, and each is tried on every line
  if (!compiled) compiled = g_hash_table_new(g_str_hash, g_str_equal);
  GRegex *regex = g_hash_table_lookup(compiled, pattern);
  if (!regex)
    g_hash_table_insert(compiled, g_strdup(pattern),
                        regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL));
  GMatchInfo *match = NULL;
  g_regex_match_full(regex, build->text, (gssize)MIN(end, build->size), (int)start, 0, &match,
                     NULL);
  return match;
}

void build_substitute(BuildFile *build, size_t start, size_t end, const char *pattern,
                      const char *text) {
  g_autoptr(GMatchInfo) match = build_match(build, pattern, start, end);
  for (int first, last; g_match_info_matches(match); g_match_info_next(match, NULL)) {
    g_match_info_fetch_pos(match, 0, &first, &last);
    g_autofree char *new = g_match_info_expand_references(match, text, NULL);
    build_replace(build, first, last, new);
  }
}

static bool mentions(const BuildFile *build, const char *pattern) {
  g_autoptr(GMatchInfo) match = build_match(build, pattern, 0, build->size);
  return g_match_info_matches(match);
}

static Kind kind_of(const OtherFile *file) {
  const char *base = strrchr(file->path, '/') + 1;
  BuildFile name = {.text = base, .size = strlen(base)};
  // setup.mk.py is Python, and Makefile.cmake is CMake's.
  for (int kind = KIND_OTHER; S_ISREG(file->mode) && kind >= 0; kind--) {
    if (mentions(&name, KINDS[kind][0])) return kind;
  }
  return KIND_NONE;
}

static void rewrite(BuildFile *build, Kind kind) {
  if (kind == KIND_MAKE || kind == KIND_SHELL) rewrite_commands(build, kind == KIND_MAKE);
  if (kind == KIND_CMAKE) rewrite_cmake(build);
  if (kind == KIND_PYTHON) rewrite_python(build);
  if (kind == KIND_OTHER) {
    build_warn(build, 0, "this builds CUDA, with a build system that is not translated",
               "Compile the .cu files with hipcc, and link AMD's libraries.");
  }
}

// Leaves `text` NULL if the file has nothing to change.
static bool open_file(BuildFile *build, Kind kind, GError **error) {
  OtherFile *file = build->file;
  if (!(file->content = file_read(file->path, error))) return false;
  const char *text = build->text = g_bytes_get_data(file->content, &build->size) ?: "";
  build->is_cmake = kind == KIND_CMAKE;
  if (build->size > LARGEST_BUILD_FILE || strlen(text) != build->size) {
    if (kind != KIND_PYTHON && kind != KIND_SHELL)
      build_warn(build, 0,
                 "this build file is binary, UTF-16 or over 4 MiB, so it is not translated",
                 "Save it as UTF-8.");
    build->text = NULL;
  } else if (!mentions(build, KINDS[kind][1]) || mentions(build, KNOWS_HIP)) {
    build->text = NULL;
  }
  return true;
}

// Templates, and programs in other languages that compile kernels from strings.
static void check_embedded_kernels(Sources *sources, OtherFile *file) {
  BuildFile name = {.text = file->path, .size = strlen(file->path)};
  if (!S_ISREG(file->mode) || !mentions(&name, "\\.(pyx?|rs|jl|in|inc|[ti]pp|j2|jinja2?|tmpl)$"))
    return;
  g_autoptr(GBytes) content = file_read(file->path, NULL);
  const char *text = content ? g_bytes_get_data(content, NULL) ?: "" : "";
  const char *kernel = strstr(text, "__global__ ");
  if (!kernel) return;
  FOR_EACH(PortFile, source, sources->files) {
    if (g_str_equal(source->path, file->path)) return;
  }
  sources_report(sources, "port-skipped", SEVERITY_WARNING, file->path,
                 line_of(text, kernel - text),
                 "this file holds a kernel, which is not ported or scanned",
                 "Move it to a .cu file and port that, or check it for 64 lanes by hand.");
}

static bool uses_cpp17_library(const Sources *sources) {
  FOR_EACH(PortFile, file, sources->files) {
    if (strstr(file->ported->str, "hipcub/") || strstr(file->ported->str, "thrust/")) return true;
  }
  return false;
}

bool translate_builds(Sources *sources, const char *arch, GError **error) {
  g_autoptr(GArray) builds = g_array_new(FALSE, FALSE, sizeof(BuildFile));
  bool needs_cpp17 = uses_cpp17_library(sources), cmake_changed = false;
  FOR_EACH(OtherFile, file, sources->others) {
    check_embedded_kernels(sources, file);
    Kind kind = kind_of(file);
    BuildFile build = {sources, file, .arch = arch, .needs_cpp17 = needs_cpp17};
    if (kind != KIND_NONE && !open_file(&build, kind, error)) return false;
    if (!build.text) continue;
    file->changes = changes_new();
    rewrite(&build, kind);
    cmake_changed |= build.is_cmake && file->changes->len;
    g_array_append_val(builds, build);
  }
  FOR_ITEMS(BuildFile, build, builds) {
    if (build->is_cmake && cmake_changed) cmake_include_module(build);
    if (build->file->changes->len)
      build->file->ported = changes_apply(build->file->changes, (Text){build->text, build->size});
  }
  return true;
}
