// Builds programs for the emulator, whose sources are in src/port/emulator.
#include <string.h>

#include "port/sources/symbols.h"
#include "port/tree.h"
#include "port/verify/workshop.h"
#include "report/files.h"

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define EMBEDDED(symbol, name) extern const char symbol[];
// NOLINTEND(bugprone-macro-parentheses)
#include "emulator_files.def"
#undef EMBEDDED

static const char *const FILES[][2] = {
#define EMBEDDED(symbol, name) {name, symbol},
#include "emulator_files.def"
};

// The vendors' headers that the emulator stands in for, and what each holds.
static const char *const STAND_INS[][2] = {
    {"cuda/cuda.h cuda/cuda_runtime.h cuda/cuda_runtime_api.h cuda/cuda_profiler_api.h "
     "cuda/device_launch_parameters.h cuda/device_functions.h cuda/vector_types.h "
     "cuda/vector_functions.h cuda/driver_types.h hip/hip/hip_runtime.h hip/hip/hip_runtime_api.h",
     ""},
    {"cuda/cooperative_groups.h cuda/cooperative_groups/reduce.h hip/hip/hip_cooperative_groups.h",
     "#include <groups.hpp>\n"},
    {"cuda/cuda_fp16.h hip/hip/hip_fp16.h", "#include <half.hpp>\n"},
};

// The hooks of emulator/hooks.c, and code whose order is the source's.
static const char INSTRUMENTATION[] =
    "-O0 -w -fpermissive -ffp-contract=off -fwrapv -fsanitize=thread "
    "--param=tsan-distinguish-volatile=1 "
    "-fsanitize-coverage=trace-pc -fno-stack-protector";

enum { MOST_LINKED_UNITS = 256 };

// Returns NULL, or why it failed. What the compiler printed goes to `process`.
static char *run_compiler(Process *process, const GPtrArray *command) {
  process->seconds = COMPILE_SECONDS;
  process_run(process, COMMAND_WORDS(command));
  return process_succeeded(process) ? NULL : process_describe(process, "its build");
}

static GPtrArray *compiler_command(const Verifier *verifier, const char *flags) {
  GPtrArray *command = command_new();
  command_add(command, "env", "LC_ALL=C", NULL);  // its messages are read
  command_add_line(command, verifier->cxx, NULL);
  command_add_line(command, flags, NULL);
  return command;
}

static bool write_sources(const char *folder, GError **error) {
  for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
    if (!tree_write_file(folder, FILES[i][0], text_of(FILES[i][1]), error)) return false;
  }
  for (size_t i = 0; i < G_N_ELEMENTS(STAND_INS); i++) {
    g_auto(GStrv) names = g_strsplit(STAND_INS[i][0], " ", -1);
    for (char **name = names; *name; name++) {
      if (!tree_write_file(folder, *name, text_of(STAND_INS[i][1]), error)) return false;
    }
  }
  return tree_write_file(
      folder, "core.c",
      text_of("#include \"scheduler.c\"\n#include \"hooks.c\"\n#include \"memory.c\"\n"), error);
}

char *emulator_prepare(const Verifier *verifier) {
  g_autofree char *folder = g_build_filename(verifier->folder, "emulator", NULL);
  g_autoptr(GError) error = NULL;
  if (!write_sources(folder, &error)) return g_strdup(error->message);
  // The last flag is only there to refuse a compiler that lacks it. A fortified _longjmp() would
  // refuse to switch stacks.
  g_autoptr(GPtrArray) command =
      compiler_command(verifier,
                       "-x c -O2 -D_GNU_SOURCE -U_FORTIFY_SOURCE -fcf-protection=none -c core.c "
                       "-Werror --param=tsan-distinguish-volatile=1");
  g_auto(Process) process = {.folder = folder};
  g_autofree char *problem = run_compiler(&process, command);
  return problem
             ? g_strdup_printf("the emulator needs g++ 11 or later (or GPUGUARD_CXX): %s", problem)
             : NULL;
}

typedef struct {
  const Verifier *verifier;
  char *tree, *emulator;  // folders
  bool is_hip;
  int lanes;
} Build;

static char *preprocess(const Build *build, const PortFile *file, const char *name,
                        const char *output) {
  g_autoptr(GPtrArray) command =
      compiler_command(build->verifier, "-E -x c++ -std=c++17 -include prelude.hpp");
  g_autofree char *stand_ins =
      g_build_filename(build->emulator, build->is_hip ? "hip" : "cuda", NULL);
  g_autofree char *source = g_strconcat("./", name, NULL);
  command_add(command, "-I", stand_ins, "-idirafter", build->emulator,
              build->is_hip ? "-DEMU_HIP=1" : "-DEMU_HIP=0",
              build->lanes == 64 ? "-DEMU_WIDTH=64" : "-DEMU_WIDTH=32", source, NULL);
  add_project_flags(build->verifier, file, command);
  g_auto(Process) process = {.folder = build->tree};
  char *problem = run_compiler(&process, command);
  g_autoptr(GString) rewritten =
      problem ? NULL : rewrite_for_emulator(text_of_string(process.out), build->is_hip, &problem);
  g_autoptr(GError) error = NULL;
  if (rewritten && !file_write(output, rewritten->str, rewritten->len, &error))
    problem = g_strdup(error->message);
  return problem;
}

static char *compile(const Build *build, const PortFile *file, const char *name, bool is_plain_c,
                     const char *object) {
  g_autofree char *input =
      is_plain_c ? g_strconcat("./", name, NULL) : g_strconcat(object, ".ii", NULL);
  char *problem = is_plain_c ? NULL : preprocess(build, file, name, input);
  if (problem) return problem;
  g_autoptr(GPtrArray) command =
      compiler_command(build->verifier, is_plain_c ? "-x c -w" : INSTRUMENTATION);
  command_add(command, "-c", input, "-o", object, is_plain_c ? NULL : "-std=c++17", NULL);
  if (is_plain_c) add_project_flags(build->verifier, file, command);
  g_auto(Process) process = {.folder = build->tree};
  return run_compiler(&process, command);
}

static bool defines(const PortFile *file, const char *name) {
  for (int i = 0; i < file->tokens->count; i++) {
    if (!token_is(file->tokens, i, name)) continue;
    const Symbol *symbol = symbol_at(file, i);
    bool is_method = token_is(file->tokens, i - 1, "::") &&
                     token_in(file->tokens, token_skip(file->tokens, i + 1), "{ : const");
    if (is_method || (symbol && symbol->file == file && symbol->scope_end == INT_MAX &&
                      !symbol_declared_with(symbol, "extern static")))
      return true;
  }
  return false;
}

// The nearest unit with no main() that defines a name which the linker missed.
static PortFile *find_missing_unit(const Verifier *verifier, const Program *program,
                                   const char *messages) {
  g_autoptr(GRegex) missing = g_regex_new(
      "undefined reference to `(?:[\\w *]+ )?(?:\\w+::)*~?(\\w+)", G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  PortFile *best = NULL;
  for (g_regex_match(missing, messages, 0, &match); !best && g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree char *name = g_match_info_fetch(match, 1);
    FOR_EACH(PortFile, file, verifier->sources->files) {
      if (file->is_header || file->has_main || file == program->file ||
          g_ptr_array_find(program->linked, file, NULL) ||
          g_ptr_array_find(program->file->includes, file, NULL) || !defines(file, name)) {
        continue;
      }
      if (file_is_nearer(file, best, program->file)) best = file;
    }
  }
  return best;
}

static char *compile_and_link(const Build *build, Program *program, const char *executable) {
  g_autoptr(GPtrArray) link = compiler_command(build->verifier, "-pthread");
  g_autofree char *core = g_build_filename(build->emulator, "core.o", NULL);
  for (unsigned i = 0; i < MOST_LINKED_UNITS; i++) {
    const PortFile *unit = i ? program->linked->pdata[i - 1] : NULL;
    g_autofree char *object = g_strdup_printf("%s.%u.o", executable, i);
    bool is_plain_c =
        unit && g_str_has_suffix(unit->name, ".c") && !unit->changes->len && !unit->is_hip;
    char *problem = compile(build, unit ?: program->file, unit ? unit->name : program->main,
                            is_plain_c, object);
    if (problem) return problem;
    command_add(link, object, NULL);
    if (i < program->linked->len) continue;

    g_autoptr(GPtrArray) command = compiler_command(build->verifier, NULL);
    for (unsigned word = command->len; word < link->len; word++)
      command_add(command, link->pdata[word], NULL);
    command_add(command, core, "-o", executable, NULL);
    add_project_flags(build->verifier, program->file, command);
    g_auto(Process) process = {.folder = build->tree};
    problem = run_compiler(&process, command);
    PortFile *missing =
        problem ? find_missing_unit(build->verifier, program, process.err->str) : NULL;
    if (!missing) return problem;
    g_free(problem);
    g_ptr_array_add(program->linked, missing);
  }
  return g_strdup("a program of more than 256 units");
}

char *emulator_build(const Verifier *verifier, Program *program, const char *tree, int lanes,
                     const char *executable) {
  g_autofree char *folder = g_build_filename(verifier->folder, tree, NULL);
  g_autofree char *emulator = g_build_filename(verifier->folder, "emulator", NULL);
  Build build = {verifier, folder, emulator, program->file->is_hip || strcmp(tree, "original") != 0,
                 lanes};
  return compile_and_link(&build, program, executable);
}
