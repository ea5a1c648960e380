// What the files of the verifier share.
#pragma once

#include "port/verify/process.h"
#include "port/verify/verify.h"

enum { COMPILE_SECONDS = 600 };

// The scratch folder holds the trees "original", "port" and, for an AMD GPU, "plain".
struct Verifier {
  Sources *sources;
  const PortOptions *options;
  char *folder;
  GPtrArray *programs;                 // of Program
  GHashTable *compiled;                // PortFile to its Compilation
  GPtrArray *compilations, *outcomes;  // all that were ever made: verdicts point into them
  GRegex *ignored;
  GBytes *expected;
  const char *hipcc, *arch, *cxx;
  char *hipcc_path;  // of the first word of `hipcc`, since it is run from another folder
  char *no_hipcc, *no_emulator;  // why, or NULL
  bool has_amd_gpu;
};

// How one run ended. It has no `status` if it ran to its end.
typedef struct {
  Status status;
  const char *reason;
  GString *output;
  int exit_code;
  double seconds;
  // What the emulator or the timer wrote:
  GPtrArray *kernels;  // interned
  GPtrArray *samples;  // interned: a line for each sampled launch
  GPtrArray *built;
  const char *lacks;
  const char *results;  // a checksum of what it copied back, or else of its device memory
  bool reads_clock, shares_memory, has_atomics, needs_lockstep;
  bool crashed, too_slow;
  Performance performance;
} Run;

typedef struct {
  PortFile *file;  // NULL for the project's own test
  char *main;      // the file's name, or its driver's
  unsigned number;
  GPtrArray *linked;        // of PortFile: other units that it needs
  bool lockstep;            // see EmulatorBuild
  unsigned sample;          // while a sample runs, after how many launches it ends; otherwise 0
  double original_seconds;  // of its last run
  bool mirrored;            // while the threads of a block run last to first
  Run reference;            // the original's
  const Outcome *outcome;
} Program;

void run_clear(Run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)
// Runs a built program in its file's folder of a tree. `lanes` is for the emulator.
void run_program(const Verifier *verifier, const Program *program, const char *tree,
                 const char *executable, int lanes, const char *who, Run *run);
// The flags with which the project builds the file, and the user's own.
void add_project_flags(const Verifier *verifier, const PortFile *file, GPtrArray *command);

bool write_in_tree(const Verifier *verifier, const char *tree, const char *name,
                   const GString *text, GError **error);

typedef struct {
  const char *scratch;  // the verifier's folder
  const char *folder;   // where the compiler runs, or NULL for here
  const char *cxx;
  const GPtrArray *flags;
  bool is_hip;
  int lanes;
  bool lockstep;  // instrumented so that wavefronts can move together; otherwise optimized
} EmulatorBuild;

// emulate.c. Each returns NULL, or why it failed.
char *emulator_prepare(const Verifier *verifier);
char *emulator_compile(const EmulatorBuild *build, const char *source, const char *object);
// `messages` may be NULL.
char *emulator_link(const EmulatorBuild *build, const GPtrArray *inputs, const char *executable,
                    char **messages);
char *emulator_build(const Verifier *verifier, Program *program, const char *tree, int lanes,
                     const char *executable);
// Whether a thread of the program, as far as it is linked, could tell who shares its wavefront.
bool program_sees_lanes(const Program *program);
// rewrite.c: preprocessed CUDA to plain C++. Sets `problem` instead for what the emulator lacks.
GString *rewrite_for_emulator(Text preprocessed, const EmulatorBuild *build, char **problem);

// hip.c
Compilation *hip_compile(const Verifier *verifier, const PortFile *file);
// Builds a tree's program for this machine's GPU, with a timer linked in, and runs it.
void hip_run(const Verifier *verifier, const Program *program, const char *tree, Run *run);
void compilation_free(Compilation *compilation);

// own_test.c: also adds the files that the test builds to `linked`.
void own_test_run(const Verifier *verifier, Program *program, const char *tree, int lanes,
                  Run *run);

// program.c
Outcome *program_check(const Verifier *verifier, Program *program);
// Runs the tree's program on the emulator; unless it `builds`, as it was last built.
void program_emulate(const Verifier *verifier, Program *program, const char *tree, int lanes,
                     bool builds, Run *run);
// Whether each width needs a build of its own.
bool program_compiles_width_in(const Verifier *verifier, const Program *program);
// The first thing that goes wrong is the verdict.
void outcome_conclude(Outcome *outcome, Status status, const char *reason);
RunRecord *outcome_record(Outcome *outcome, const Run *run, bool of_port, int lanes);
void outcome_free(Outcome *outcome);
// sample.c: for an original that has been built, and was too slow. False if nothing was compared.
bool program_check_sample(const Verifier *verifier, Program *program, Outcome *outcome);
// Reads and removes what the emulator or the timer wrote.
void run_take_report(Run *run, const char *path);
// compare.c. NULL if they agree; `how` then says by what.
char *compare_runs(const Verifier *verifier, const Run *expected, const Run *actual,
                   Comparison *how);
uint64_t output_checksum(const GString *output);

// driver.c: appends a main() that makes the described calls. `prefix` is "cuda" or "hip".
bool driver_write(GString *out, const char *file_name, const GPtrArray *descriptions,
                  const char *prefix, GError **error);
// Those of the file's comments, and those of --driver that name one of its kernels.
GPtrArray *driver_descriptions(const PortFile *file, char **given);
