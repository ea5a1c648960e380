#include "port/results.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char *name, *advice;
} STATUSES[] = {
    [STATUS_NONE] = {"", NULL},
    [STATUS_VERIFIED] = {"verified", NULL},
    [STATUS_SAMPLED] =
        {"sampled",
         "To compare all of it, give it a smaller input with --args, or more time with --timeout."},
    [STATUS_MISMATCH] = {"mismatch", NULL},
    [STATUS_CRASHED] = {"crashed", NULL},
    [STATUS_HUNG] = {"hung",
                     "Look for lanes that wait for each other, or allow more time with --timeout."},
    [STATUS_NOT_COMPILED] = {"not-compiled", NULL},
    [STATUS_UNSUPPORTED] =
        {"unsupported",
         "Give the original's real output with --expect FILE, or run the port on an AMD GPU."},
    [STATUS_ORIGINAL_FAILS] = {"original-fails",
                               "Give it a smaller input with --args, more time with --timeout, or "
                               "its real output with --expect."},
    [STATUS_UNSTABLE] = {"unstable",
                         "Leave out the lines that change with --ignore PATTERN, or give it a "
                         "smaller input with --args."},
    [STATUS_NO_OUTPUT] = {"no-output",
                          "Make the program print its results, or a checksum of them."},
    [STATUS_NOT_RUN] =
        {"not-run",
         "Describe a call with --driver 'kernel<<<grid, block>>>(in float[N], out float[N], N)'."},
    [STATUS_NO_TOOLCHAIN] = {"no-toolchain", "Install hipcc and g++."},
};

const char *status_name(Status status) {
  return STATUSES[status].name;
}

const char *status_advice(Status status) {
  return STATUSES[status].advice ?: "Start from this file's other findings, or hand it to --fixer.";
}

bool status_is_wrong_result(Status status) {
  return status == STATUS_MISMATCH || status == STATUS_CRASHED || status == STATUS_HUNG;
}

bool status_is_failure(Status status) {
  return status_is_wrong_result(status) || status == STATUS_NOT_COMPILED;
}

const char *evidence_name(Evidence evidence) {
  static const char *const names[] = {"estimated", "compiled", "emulated", "amd-gpu"};
  return names[evidence];
}

const char *bound_name(Bound bound) {
  static const char *const names[] = {"unknown", "memory", "compute"};
  return names[bound];
}

int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool outcome_ran_kernel(const Outcome *outcome, const char *name) {
  const GPtrArray *names = outcome ? outcome->kernels_run : NULL;
  return names && names->len &&
         bsearch(&name, names->pdata, names->len, sizeof name, compare_names);
}

bool verdict_compiled(const Verdict *verdict) {
  return verdict->compilation && verdict->compilation->compiled;
}

// Not GLib's, which leaks as it grows, and whose lock ThreadSanitizer cannot see.
const char *intern(const char *text) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static GStringChunk *texts;
  if (!text) return NULL;
  pthread_mutex_lock(&lock);
  if (!texts) texts = g_string_chunk_new(4096);
  const char *interned = g_string_chunk_insert_const(texts, text);
  pthread_mutex_unlock(&lock);
  return interned;
}

const char *intern_taken(char *text) {
  const char *interned = intern(text);
  g_free(text);
  return interned;
}
