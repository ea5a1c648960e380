// Builds programs for the emulator, whose sources are in src/port/emulator.
#include <string.h>

#include "port/sources/names.h"
#include "port/sources/symbols.h"
#include "port/translate/translate.h"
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
     "cuda/vector_functions.h cuda/driver_types.h cuda/builtin_types.h cuda/math_functions.h "
     "cuda/device_atomic_functions.h cuda/host_defines.h cuda/library_types.h "
     "hip/hip/library_types.h "
     "hip/hip/hip_runtime.h hip/hip/hip_runtime_api.h",
     ""},
    {"cuda/cooperative_groups.h cuda/cooperative_groups/reduce.h "
     "cuda/cooperative_groups/scan.h hip/hip/hip_cooperative_groups.h",
     "#include <groups.hpp>\n"},
    {"cuda/cuda_fp16.h cuda/cuda_fp16.hpp hip/hip/hip_fp16.h", "#include <half.hpp>\n"},
    {"cuda/cuda_bf16.h hip/hip/hip_bf16.h", "#include <bfloat16.hpp>\n"},
    {"cuda/cuComplex.h hip/hip/hip_complex.h", "#include <complex.hpp>\n"},
    {"cuda/cublas_v2.h hip/hipblas/hipblas.h", "#include <blas.hpp>\n"},
    {"cuda/cublasLt.h hip/hipblaslt/hipblaslt.h", "#include <blaslt.hpp>\n"},
    {"cuda/math_constants.h hip/hip/hip_math_constants.h", "#include <constants.hpp>\n"},
    {"hip/hipcub/hipcub.hpp", "#include <cub.hpp>\n"},
    {"cuda/cuda/barrier", "#include <gpuguard_barrier.h>\n"},
    {"cuda/nvml.h", "#include <gpuguard_nvml.h>\n"},
};

// Libraries of many headers: each that the project includes gets a stand-in.
static const char *const LIBRARIES[][2] = {
    {"cub/", "#include <cub.hpp>\n"},
    {"thrust/", "#include <thrust.hpp>\n"},
    {"sm_", ""},
    {"nvtx3/", "#include <gpuguard_nvtx.h>\n"},
    {"nvToolsExt", "#include <gpuguard_nvtx.h>\n"},
};

// With the sanitizer's flag, a function that forgets its `return` still returns.
static const char LENIENT[] =
    "-w -fpermissive -ffp-contract=off -fwrapv -fno-stack-protector -fno-math-errno "
    "-fsanitize=unreachable -fsanitize-undefined-trap-on-error";
// The hooks of emulator/hooks.c, and code whose order is the source's.
static const char INSTRUMENTED[] =
    "-O0 -fsanitize=thread --param=tsan-distinguish-volatile=1 -fsanitize-coverage=trace-pc";
// Two barriers stay two calls, and one stays one.
static const char OPTIMIZED[] =
    "-O2 -fno-strict-aliasing -fno-aggressive-loop-optimizations -fno-finite-loops -fno-ipa-icf "
    "-fno-crossjumping -fno-tree-tail-merge -fno-optimize-sibling-calls -fno-thread-jumps";

enum { MOST_LINKED_UNITS = 256 };

// Returns NULL, or why it failed. What the compiler printed goes to `process`.
static char *run_compiler(Process *process, const GPtrArray *command) {
  process->seconds = COMPILE_SECONDS;
  process_run(process, COMMAND_WORDS(command));
  return process_succeeded(process) ? NULL : process_describe(process, "its build");
}

static GPtrArray *compiler_command(const char *cxx, const char *flags) {
  GPtrArray *command = command_new();
  command_add(command, "env", "LC_ALL=C", NULL);  // its messages are read
  command_add_line(command, cxx, NULL);
  command_add_line(command, flags, NULL);
  return command;
}

static bool write_library_headers(const PortFile *file, const char *folder, GError **error) {
  for (int i = 0; i < file->tokens->count; i++) {
    g_autofree char *name = included_name(file->tokens, i);
    for (size_t row = 0; name && !strstr(name, "..") && row < G_N_ELEMENTS(LIBRARIES); row++) {
      if (!g_str_has_prefix(name, LIBRARIES[row][0])) continue;
      g_autofree char *cuda = g_build_filename("cuda", name, NULL),
                      *hip = g_build_filename("hip", name, NULL);
      Text text = text_of(LIBRARIES[row][1]);
      if (!tree_write_file(folder, cuda, text, error) ||
          (g_str_has_prefix(name, "thrust/") && !tree_write_file(folder, hip, text, error)))
        return false;
    }
  }
  return true;
}

static bool write_sources(const Sources *sources, const char *folder, GError **error) {
  FOR_EACH(PortFile, file, sources->files) {
    if (!write_library_headers(file, folder, error)) return false;
  }
  for (const SupportFile *support = SUPPORT_FILES; support->name; support++) {
    g_autofree char *name = g_build_filename("cuda", support->name, NULL);
    if (!tree_write_file(folder, name, text_of(support->text), error)) return false;
  }
  for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
    if (!tree_write_file(folder, FILES[i][0], text_of(FILES[i][1]), error)) return false;
  }
  for (size_t i = 0; i < G_N_ELEMENTS(STAND_INS); i++) {
    g_auto(GStrv) names = g_strsplit(STAND_INS[i][0], " ", -1);
    for (char **name = names; *name; name++) {
      if (!tree_write_file(folder, *name, text_of(STAND_INS[i][1]), error)) return false;
    }
  }
  g_autoptr(GString) core = g_string_new("");
  for (size_t i = 0; i < G_N_ELEMENTS(FILES); i++) {
    if (g_str_has_suffix(FILES[i][0], ".c"))
      g_string_append_printf(core, "#include \"%s\"\n", FILES[i][0]);
  }
  return tree_write_file(folder, "core.c", text_of_string(core), error);
}

char *emulator_prepare(const Verifier *verifier) {
  g_autofree char *folder = g_build_filename(verifier->folder, "emulator", NULL);
  g_autoptr(GError) error = NULL;
  if (!write_sources(verifier->sources, folder, &error)) return g_strdup(error->message);
  // The last flag is only there to refuse a compiler that lacks it. A fortified _longjmp() would
  // refuse to switch stacks.
  g_autoptr(GPtrArray) command =
      compiler_command(verifier->cxx,
                       "-x c -O2 -D_GNU_SOURCE -U_FORTIFY_SOURCE -fcf-protection=none -c core.c "
                       "-Werror --param=tsan-distinguish-volatile=1");
  g_auto(Process) process = {.folder = folder};
  g_autofree char *problem = run_compiler(&process, command);
  return problem
             ? g_strdup_printf("the emulator needs g++ 11 or later (or GPUGUARD_CXX): %s", problem)
             : NULL;
}

static void add_flags(const EmulatorBuild *build, GPtrArray *command) {
  FOR_EACH(char, flag, build->flags) command_add(command, flag, NULL);
}

static char *preprocess(const EmulatorBuild *build, const char *source, const char *output) {
  g_autoptr(GPtrArray) command =
      compiler_command(build->cxx, "-E -x c++ -std=c++17 -include prelude.hpp");
  g_autofree char *emulator =
      g_build_filename(build->folder ? ".." : build->scratch, "emulator", NULL);
  g_autofree char *stand_ins = g_build_filename(emulator, build->is_hip ? "hip" : "cuda", NULL);
  command_add(command, "-I", stand_ins, "-idirafter", emulator,
              build->is_hip ? "-DEMU_HIP=1" : "-DEMU_HIP=0",
              build->lanes == 64 ? "-DEMU_WIDTH=64" : "-DEMU_WIDTH=32",
              build->lockstep ? "-DEMU_LOCKSTEP=1" : "-DEMU_LOCKSTEP=0", source, NULL);
  add_flags(build, command);
  g_auto(Process) process = {.folder = build->folder};
  char *problem = run_compiler(&process, command);
  g_autoptr(GString) rewritten =
      problem ? NULL : rewrite_for_emulator(text_of_string(process.out), build, &problem);
  g_autoptr(GError) error = NULL;
  if (rewritten && !file_write(output, rewritten->str, rewritten->len, &error))
    problem = g_strdup(error->message);
  return problem;
}

char *emulator_compile(const EmulatorBuild *build, const char *source, const char *object) {
  g_autofree char *input = g_strconcat(object, ".ii", NULL);
  char *problem = preprocess(build, source, input);
  if (problem) return problem;
  g_autoptr(GPtrArray) command = compiler_command(build->cxx, LENIENT);
  command_add_line(command, build->lockstep ? INSTRUMENTED : OPTIMIZED, NULL);
  command_add(command, "-c", input, "-o", object, "-std=c++17", NULL);
  FOR_EACH(char, flag, build->flags) {
    if (g_str_has_prefix(flag, "-std=")) command_add(command, flag, NULL);
  }
  g_auto(Process) process = {.folder = build->folder};
  problem = run_compiler(&process, command);
  (void)remove(input);
  return problem;
}

// Host code that knows nothing of the GPU may use its names for things of its own.
static bool is_plain(const PortFile *unit) {
  bool plain = !g_str_has_suffix(unit->name, ".cu") && !unit->is_hip && !unit->changes->len;
  FOR_EACH(PortFile, included, unit->includes) plain &= !included->changes->len;
  return plain && !file_mentions(unit, "__global__") && !file_mentions(unit, "__device__") &&
         !file_mentions(unit, "__host__");
}

static char *compile_plain(const EmulatorBuild *build, const char *source, const char *object) {
  g_autoptr(GPtrArray) command = compiler_command(
      build->cxx, g_str_has_suffix(source, ".c") ? "-x c -w" : "-x c++ -std=c++17 -w");
  command_add_line(command, LENIENT, NULL);
  command_add(command, "-O1", "-c", source, "-o", object, NULL);
  add_flags(build, command);
  g_auto(Process) process = {.folder = build->folder};
  return run_compiler(&process, command);
}

char *emulator_link(const EmulatorBuild *build, const GPtrArray *inputs, const char *executable,
                    char **messages) {
  g_autoptr(GPtrArray) command = compiler_command(build->cxx, "-pthread");
  g_autofree char *core = g_build_filename(build->scratch, "emulator", "core.o", NULL);
  FOR_EACH(char, input, inputs) command_add(command, input, NULL);
  command_add(command, core, "-ldl", "-Wl,--as-needed", "-lgomp", "-o", executable, NULL);
  add_flags(build, command);
  g_auto(Process) process = {.folder = build->folder};
  char *problem = run_compiler(&process, command);
  if (messages) *messages = g_strdup(process.err->str);
  return problem;
}

static bool defines(const PortFile *file, const char *name) {
  for (int i = 0; i < file->tokens->count; i++) {
    if (!token_is(file->tokens, i, name)) continue;
    const Symbol *symbol = symbol_at(file, i);
    // A class's table of virtual functions is where its members are.
    int open = i + 1 + 2 * token_is(file->tokens, i + 1, "::") + token_is(file->tokens, i + 2, "~");
    bool has_body = token_is(file->tokens, open, "(") &&
                    token_in(file->tokens, token_skip(file->tokens, open), "{ : const");
    bool is_global = symbol && symbol->file == file && symbol->scope_end == INT_MAX;
    if (!symbol_declared_with(symbol, "static") &&
        (has_body || (is_global && !symbol_declared_with(symbol, "extern"))))
      return true;
  }
  return false;
}

// A .cu file that another includes is compiled as a part of that one.
static bool unit_defines(const PortFile *unit, const char *name) {
  FOR_EACH(PortFile, includer, unit->includers) {
    if (!includer->is_header && !unit->flags) return false;
  }
  FOR_EACH(PortFile, part, unit->includes) {
    if (!part->is_header && defines(part, name)) return true;
  }
  return defines(unit, name);
}

// The nearest unit with no main() that defines a name which the linker missed.
static PortFile *find_missing_unit(const Verifier *verifier, const Program *program,
                                   const char *messages) {
  // The last word before the parameters, outside template arguments.
  g_autoptr(GRegex) missing =
      g_regex_new("undefined reference to `(?:(\\w++)|(<(?:[^<>']++|(?2))*+>)|\\[abi:\\w+]|[^('])*",
                  G_REGEX_RAW, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  PortFile *best = NULL;
  for (g_regex_match(missing, messages, 0, &match); !best && g_match_info_matches(match);
       g_match_info_next(match, NULL)) {
    g_autofree char *name = g_match_info_fetch(match, 1);
    FOR_EACH(PortFile, file, verifier->sources->files) {
      if (file->is_header || file->has_main || file == program->file ||
          g_ptr_array_find(program->linked, file, NULL) ||
          g_ptr_array_find(program->file->includes, file, NULL) || !unit_defines(file, name)) {
        continue;
      }
      if (file_is_nearer(file, best, program->file)) best = file;
    }
  }
  return best;
}

// The emulator itself notices warp functions that come from elsewhere, but not volatile memory.
static bool file_sees_lanes(const PortFile *file) {
  FOR_EACH(Risk, risk, file->risks) {
    if (g_str_equal(risk->finding.rule, "wave-sync")) return true;
  }
  const Tokens *tokens = file->tokens;
  for (int i = 0; i < tokens->count; i++) {
    if (!token_is_name(tokens, i)) continue;
    if (warp_function_find(token_text(tokens, i)) ||
        token_in(tokens, i, "WarpReduce WarpScan tiled_partition coalesced_threads") ||
        (token_is(tokens, i, "volatile") && !token_in(tokens, i - 1, "asm __asm__ __asm")))
      return true;
  }
  return false;
}

bool program_sees_lanes(const Program *program) {
  for (unsigned i = 0; i <= program->linked->len; i++) {
    const PortFile *unit = i ? program->linked->pdata[i - 1] : program->file;
    if (is_plain(unit)) continue;
    FOR_EACH(PortFile, included, unit->includes) {
      if (file_sees_lanes(included)) return true;
    }
    if (file_sees_lanes(unit)) return true;
  }
  return false;
}

char *emulator_build(const Verifier *verifier, Program *program, const char *tree, int lanes,
                     const char *executable) {
  g_autofree char *folder = g_build_filename(verifier->folder, tree, NULL);
  g_autoptr(GPtrArray) objects = command_new();
  for (unsigned i = 0; i < MOST_LINKED_UNITS; i++) {
    const PortFile *unit = i ? program->linked->pdata[i - 1] : program->file;
    g_autoptr(GPtrArray) flags = command_new();
    add_project_flags(verifier, unit, flags);
    EmulatorBuild build = {verifier->folder,
                           folder,
                           verifier->cxx,
                           flags,
                           program->file->is_hip || strcmp(tree, "original") != 0,
                           lanes,
                           program->lockstep};
    g_autofree char *source = g_strconcat("./", i ? unit->name : program->main, NULL);
    g_ptr_array_add(objects, g_strdup_printf("%s.%u.o", executable, i));
    char *problem =
        (i && is_plain(unit) ? compile_plain : emulator_compile)(&build, source, objects->pdata[i]);
    if (problem) return problem;
    if (i < program->linked->len) continue;

    g_autofree char *messages = NULL;
    problem = emulator_link(&build, objects, executable, &messages);
    PortFile *missing = problem ? find_missing_unit(verifier, program, messages) : NULL;
    if (!missing) return problem;
    g_free(problem);
    g_ptr_array_add(program->linked, missing);
    if (!program->lockstep && program_sees_lanes(program)) return NULL;
  }
  return g_strdup("a program of more than 256 units");
}
