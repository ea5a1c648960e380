// A program that is too large for the emulator is compared on a sample: see emulator/sample.c.
#include <string.h>

#include "port/verify/workshop.h"

enum { MOST_LAUNCHES = 48 };

// How many of the program's sampled launches left the same bytes in both.
static unsigned launches_alike(const Program *program, const Run *original, const Run *other) {
  unsigned count = 0, most = other->samples ? MIN(program->sample, other->samples->len) : 0;
  while (count < most && original->samples->pdata[count] == other->samples->pdata[count]) count++;
  return count;
}

// How many leave bytes that no order of the warps changes. Data that the sample never computed can
// make threads collide which otherwise never would.
static unsigned launches_settled(const Verifier *verifier, Program *program, const Run *original) {
  g_auto(Run) mirrored = {0};
  program->mirrored = true;
  program_emulate(verifier, program, "original", 32, false, &mirrored);
  program->mirrored = false;
  return launches_alike(program, original, &mirrored);
}

// Shortens the sample instead of failing, if the original's own results are not settled.
static bool agrees(const Verifier *verifier, Program *program, Outcome *outcome,
                   const Run *original, const Run *port, int lanes) {
  RunRecord *record = outcome_record(outcome, port, true, lanes);
  unsigned alike = launches_alike(program, original, port);
  if (port->status == STATUS_UNSUPPORTED ||
      (port->status && alike == port->samples->len && alike < program->sample)) {
    outcome_conclude(outcome, port->status, port->reason);
    return false;
  }
  record->compared = true;
  if (alike == program->sample) return record->matched = true;
  const char *launch = original->samples->pdata[alike];
  bool unordered =
      strstr(launch, " unordered ") || launches_settled(verifier, program, original) <= alike;
  if (unordered && alike) {
    program->sample = alike;
    return record->matched = true;
  }
  g_autofree char *reason = g_strdup_printf(
      "on a sample of blocks, the port at %d lanes leaves other bytes than the original after %s%s",
      lanes, strrchr(launch, ' ') + 1,
      unordered ? ", which the order of its warps may explain" : "");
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
  outcome->kernels_run = g_ptr_array_ref(narrow.kernels);
  g_autofree char *reason = g_strdup_printf(
      "it is too large to emulate within %g s; on a sample of the blocks of %u launch%s, the port "
      "leaves the same bytes in device memory at 32 and 64 lanes%s",
      verifier->options->timeout, program->sample, program->sample == 1 ? "" : "es",
      program->sample < original.samples->len ? "; the next depends on the order of its warps"
                                              : "");
  outcome_conclude(outcome, STATUS_SAMPLED, reason);
  return true;
}

bool program_check_sample(const Verifier *verifier, Program *program, Outcome *outcome) {
  bool compared = compare(verifier, program, outcome);
  program->sample = 0;
  return compared;
}
