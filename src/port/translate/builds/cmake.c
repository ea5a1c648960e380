// CMake: CUDA stops being a language, and compat/gpuguard_hip.cmake does what it did.
#include <string.h>

#include "port/translate/builds/build.h"
#include "port/tree.h"

typedef struct {
  size_t start, open, close;
} Command;

// Names within any command's arguments.
static const char *const NAMES[][2] = {
    {"\\bCUDA::(cudart(_static)?|cuda_driver)\\b", "HIP::amdhip64"},
    {"\\bCUDA::cublasLt(_static)?\\b", "HIP::hipblaslt"},
    {"\\bCUDA::cu(blas|fft|rand|sparse|solver)(_static)?\\b", "HIP::hip\\1"},
    {"\\bCUDA::nvrtc\\b", "HIP::hiprtc"},
    {"\\bCUDA::(nvml|nvToolsExt|nvtx3)\\b", "HIP::dl"},
    {"(?<=COMPILE_LANGUAGE:|LINK_LANGUAGE:|LANGUAGE |,)CUDA(?=[>,\\s)])", "CXX"},
    {"(?<=COMPILE_LANG_AND_ID:)CUDA,NVIDIA", "CXX,Clang"},
    {"\\bcuda_std_(\\d+)", "cxx_std_\\1"},
};

static const char *const LIBRARIES[][2] = {
    {"cuda", "amdhip64"},  // the first is a library only where CMake's own commands link it
    {"cudart(_static)?", "amdhip64"},
    {"cublasLt", "hipblaslt"},
    {"cu(blas|fft|rand|sparse|solver)", "hip\\1"},
    {"nccl", "rccl"},
    {"nvrtc", "hiprtc"},
    {"(nvToolsExt|nvidia-ml)", "dl"},
};

// The end of the comment or quoted argument at `at`, or the next character.
static size_t skip(const BuildFile *build, size_t at) {
  const char *text = build->text;
  if (g_str_has_prefix(text + at, "#[[")) {
    const char *end = strstr(text + at, "]]");
    return end ? (size_t)(end - text) + 2 : build->size;
  }
  if (text[at] == '#') return at + strcspn(text + at, "\n");
  if (text[at] != '"') return MIN(at + 1 + (text[at] == '\\'), build->size);
  for (at++; at < build->size && text[at] != '"';) at += 1 + (text[at] == '\\');
  return MIN(at + 1, build->size);
}

static bool next_command(const BuildFile *build, size_t from, Command *command) {
  const char *text = build->text;
  while (from < build->size && !g_ascii_isalpha(text[from]) && text[from] != '_')
    from = skip(build, from);
  *command = (Command){from, from + strcspn(text + from, "("), 0};
  int depth = 0;
  for (command->close = command->open; command->close < build->size;
       command->close = skip(build, command->close)) {
    depth += (text[command->close] == '(') - (text[command->close] == ')');
    if (!depth) return true;
  }
  return false;
}

static bool command_is(const BuildFile *build, const Command *command, const char *pattern) {
  g_autofree char *text =
      g_strndup(build->text + command->start, command->close + 1 - command->start);
  return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOTALL | G_REGEX_ANCHORED, 0);
}

static void rewrite_arguments(BuildFile *build, const Command *command) {
  size_t start = command->open, end = command->close + 1;
  for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++)
    build_substitute(build, start, end, NAMES[i][0], NAMES[i][1]);
  bool links = command_is(build, command, "(?i)(target_)?link_libraries\\b");
  // The project's own macro, or a variable of libraries.
  bool may_link =
      command_is(build, command, "(?i)\\w*link|(set\\s*\\(|list\\s*\\(\\s*APPEND)\\s*\\w*LIB");
  // The first argument of the target's own command names the target.
  if (command_is(build, command, "(?i)target_")) {
    start += 1 + strspn(build->text + start + 1, " \t\r\n");
    start += strcspn(build->text + start, " \t\r\n)");
  }
  for (size_t i = !links; may_link && i < G_N_ELEMENTS(LIBRARIES); i++) {
    g_autofree char *word = g_strconcat("(?<=[\\s(\";])", LIBRARIES[i][0], "(?=[\\s)\";])", NULL);
    build_substitute(build, start, end, word, LIBRARIES[i][1]);
  }
  if (!command_is(build, command, "(?i)(message|execute_process|add_test)\\b"))
    flags_rewrite(build, command->start, end - 1);
  g_autoptr(GMatchInfo) other =
      build_match(build, "\\bCUDA::(cupti|npp|nvjpeg|cuFile|cudla|nvJitLink)", start, end);
  if (g_match_info_matches(other)) {
    build_warn(build, command->start, "HIP has no equivalent of a library that this links",
               "Link AMD's library once the calls are ported, or leave it out.");
  }
}

static void rewrite_command(BuildFile *build, const Command *command) {
  size_t start = command->start, end = command->close + 1;
  if (command_is(build, command, "(?i:project|enable_language)\\s*\\(")) {
    bool has_cxx = command_is(build, command, ".*[\\s(\"]CXX\\b");
    bool is_project = command_is(build, command, "(?i)project");
    build_substitute(
        build, command->open + is_project, end,
        has_cxx ? "\\s+\"?CUDA\"?(?=[\\s)])|(?<=\\()CUDA\\s+" : "(?<=[\\s(])\"?CUDA\"?(?=[\\s)])",
        has_cxx ? "" : "CXX");
  } else if (command_is(build, command,
                        "(?i:find_package|check_language)\\s*\\(\\s*CUDA(Toolkit)?[\\s)]|"
                        "(?i:include)\\s*\\(\\s*FindCUDA\\b")) {
    build_replace(build, start, end, "find_hip_libraries()");
  } else {
    build_substitute(build, start, command->open, "(?i)\\bcuda_(add_executable|add_library)\\b",
                     "hip_\\L\\1");
    rewrite_arguments(build, command);
  }
}

void rewrite_cmake(BuildFile *build) {
  Command command = {0};
  for (size_t from = 0; next_command(build, from, &command); from = command.close + 1)
    rewrite_command(build, &command);
}

void cmake_include_module(BuildFile *build) {
  Command command = {0};
  size_t place = SIZE_MAX;
  bool needed = build->file->changes->len;
  for (size_t from = 0; next_command(build, from, &command); from = command.close + 1) {
    if (!command_is(build, &command, "(?i)cmake_minimum_required"))
      place = MIN(place, command.start);
    needed |= command_is(build, &command, "(?i)project\\s*\\(");
  }
  if (!needed || place == SIZE_MAX) return;
  g_autofree char *up = way_to_root(build->file->name);
  g_autofree char *line =
      g_strconcat("include(\"${CMAKE_CURRENT_LIST_DIR}/", up, "gpuguard_hip.cmake\")",
                  strstr(build->text, "\r\n") ? "\r\n" : "\n", NULL);
  build_replace(build, place, place, line);
}
