// A program that is too large for the emulator is compared on a sample: see emulator/sample.c.
#include <string.h>

#include "port/verify/workshop.h"

enum { MOST_LAUNCHES = 48 };

// The original's record of the launch after which two samples first differ, or NULL.
static const char *first_difference(const Run *original, const Run *other) {
  for (unsigned i = 0; i < original->samples->len; i++) {
    const char *record = original->samples->pdata[i];
    if (i >= other->samples->len || record != other->samples->pdata[i]) return record;
  }
  return NULL;
}

static bool is_repeatable(const Verifier *verifier, Program *program, const Run *original) {
  g_auto(Run) again = {0};
  program_emulate(verifier, program, "original", 32, false, &again);
  return again.samples && !first_difference(original, &again);
}

static bool agrees(const Verifier *verifier, Program *program, Outcome *outcome,
                   const Run *original, const Run *port, int lanes) {
  RunRecord *record = outcome_record(outcome, port, true, lanes);
  if (port->status == STATUS_UNSUPPORTED ||
      (port->status && port->samples->len < original->samples->len)) {
    outcome_conclude(outcome, port->status, port->reason);
    return false;
  }
  const char *launch = first_difference(original, port);
  record->compared = true;
  if (!launch) return record->matched = true;
  bool unordered = strstr(launch, " unordered ");
  g_autofree char *reason = g_strdup_printf(
      "on a sample of blocks, the port at %d lanes leaves other bytes than the original after %s%s",
      lanes, strrchr(launch, ' ') + 1,
      unordered ? ", which the order of its atomics may explain" : "");
  if (!is_repeatable(verifier, program, original)) {
    outcome_conclude(outcome, STATUS_UNSTABLE, "the original's results change from run to run");
  }
  outcome_conclude(outcome, unordered ? STATUS_UNSTABLE : STATUS_MISMATCH, reason);
  return false;
}

// Returns whether the original got as far as the end of a launch.
static bool compare(const Verifier *verifier, Program *program, Outcome *outcome) {
  g_auto(Run) original = {0}, wide = {0}, narrow = {0};
  program->sample = MOST_LAUNCHES;
  program_emulate(verifier, program, "original", 32, false, &original);
  if (!original.samples || !original.samples->len) return false;
  // What the program does later, with results that are mostly missing, tells nothing.
  program->sample = original.samples->len;
  program_emulate(verifier, program, "port", 64, true, &wide);
  if (!agrees(verifier, program, outcome, &original, &wide, 64)) return true;
  program_emulate(verifier, program, "port", 32, program_compiles_width_in(verifier, program),
                  &narrow);
  if (!agrees(verifier, program, outcome, &original, &narrow, 32)) return true;
  outcome->kernels_run = g_ptr_array_ref(wide.kernels);
  g_autofree char *reason = g_strdup_printf(
      "it is too large to emulate within %g s; on a sample of the blocks of %u launch%s, the port "
      "leaves the same bytes in device memory at 32 and 64 lanes",
      verifier->options->timeout, program->sample, program->sample == 1 ? "" : "es");
  outcome_conclude(outcome, STATUS_SAMPLED, reason);
  return true;
}

bool program_check_sample(const Verifier *verifier, Program *program, Outcome *outcome) {
  bool compared = compare(verifier, program, outcome);
  program->sample = 0;
  return compared;
}
