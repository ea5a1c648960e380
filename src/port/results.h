// What the stages find out. present/json.c alone knows how the report spells it.
//
// A `const char *` here is static or interned, and a pointer to a result is the verifier's.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

typedef enum { BOUND_UNKNOWN, BOUND_MEMORY, BOUND_COMPUTE } Bound;

typedef struct {
  const char *name, *reason;
  int line;
  Bound bound;
} KernelFacts;

typedef enum {
  STATUS_NONE,  // nothing has gone wrong so far, or nothing was tried
  STATUS_VERIFIED,
  STATUS_SAMPLED,
  STATUS_MISMATCH,
  STATUS_CRASHED,
  STATUS_HUNG,
  STATUS_NOT_COMPILED,
  STATUS_UNSUPPORTED,
  STATUS_ORIGINAL_FAILS,
  STATUS_UNSTABLE,
  STATUS_NO_OUTPUT,
  STATUS_NOT_RUN,
  STATUS_NO_TOOLCHAIN,
} Status;

typedef enum { ORIGIN_ESTIMATED, ORIGIN_COMPILED, ORIGIN_EMULATED, ORIGIN_AMD_GPU } Evidence;
typedef enum { BY_NOTHING, BY_CHECKSUM, BY_RESULTS, BY_TOLERANCE, BY_TEST } Comparison;

typedef enum {
  FIGURE_SGPRS,
  FIGURE_VGPRS,
  FIGURE_SCRATCH,
  FIGURE_OCCUPANCY,
  FIGURE_SPILLS,
  FIGURE_LDS,
  FIGURE_COUNT
} Figure;

// What the compiler says of one kernel. A figure that it does not give is -1.
typedef struct {
  const char *kernel;
  int figures[FIGURE_COUNT];
} Resources;

typedef struct {
  bool compiled;
  const char *reason;
  int error_line;     // in the ported file itself, or 0
  GArray *resources;  // of Resources
} Compilation;

typedef struct {
  bool of_port;
  int lanes;           // 0 on a real GPU
  const char *reason;  // why it did not run to its end, or NULL
  uint64_t checksum;
  int exit_code;
  bool compared, matched;
} RunRecord;

// 0 is "not measured".
typedef struct {
  double kernel_ms, plain_kernel_ms, copy_ms, copy_bytes;
} Performance;

enum { MOST_RUNS = 4 };

// What the runs of one program come to.
typedef struct {
  Status status;
  const char *reason;
  Evidence origin;
  Comparison compared_by;
  bool ran, matched;
  bool copies_differ;  // its kernels give other bytes, though its output is the same
  GString *output;     // the port's at 64 lanes, or NULL
  RunRecord runs[MOST_RUNS];
  int run_count;
  GPtrArray *kernels_run;  // interned and sorted; NULL if the port did not run
  Performance performance;
} Outcome;

typedef struct {
  Status status;
  const char *reason;
  Evidence origin;
  const Compilation *compilation;  // its own, or that of a file which includes it; or NULL
  bool is_unit;                    // that compilation is its own
  const Outcome *outcome;          // or NULL
  const char *part_of;             // the program's path, if that is another file
} Verdict;

typedef enum { LAUNCH_BOUNDS, LDS_PADDING, BLOCK_SIZE, PROPOSAL_KINDS } ProposalKind;

typedef struct {
  ProposalKind kind;
  const char *kernel, *change, *reason;
  int line;
  bool kept;
  Evidence origin;
  const char *outcome;  // NULL until it is tried
  const Resources *before, *after;
} Proposal;

typedef struct {
  GArray *proposals;  // of Proposal; NULL if there is none
  int attempts;
  const Outcome *outcome;  // of the version that was kept
} Optimization;

typedef struct {
  int line;
  char *old, *new;
} FixerEdit;

typedef struct {
  int attempts;  // 0 if the fixer was not asked
  const char *outcome;
  GArray *edits;  // of FixerEdit; NULL unless they were kept
} FixerRecord;

const char *status_name(Status status);
const char *status_advice(Status status);
// The port ran, and gave other output, crashed or hung.
bool status_is_wrong_result(Status status);
// That, or it did not compile.
bool status_is_failure(Status status);
const char *evidence_name(Evidence evidence);
const char *bound_name(Bound bound);
// For sorting an array of strings.
int compare_names(const void *a, const void *b);
bool outcome_ran_kernel(const Outcome *outcome, const char *name);
bool verdict_compiled(const Verdict *verdict);

// One lasting copy for each text, so that equal texts are equal pointers. Safe from any thread.
const char *intern(const char *text);
// The same, and frees the text.
const char *intern_taken(char *text);
