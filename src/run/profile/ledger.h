// A mean step's idle time, row by row, and what the findings are worth.
#pragma once

#include "run/profile/ranks/ranks.h"
#include "run/profile/savings.h"

typedef struct {
  const Stall *stall;       // its finding goes once it is accepted; the row stays
  const char *rule, *path;  // interned
  int line;
  uint32_t offset;  // in the module, without a line
  char *place, *phrase;
  double idle_us;
  double *device_idle_us;  // as the profile's devices
} LedgerRow;

typedef struct {
  const Profile *profile;
  const Job *job;
  const Result *result;
  const LoopTotals *loop;
  double step_us, idle_us;
  GArray *rows;                // of LedgerRow, most idle time first
  const Result *idlest_other;  // of the other processes with a loop of some length; may be NULL
  double other_idle_percent;
  const GPtrArray *stalls;  // the analysis's
  double doubtful_us;       // of the busy time: in collectives with ranks that are not here
  uint32_t collectives;     // the Stall of the waits for other ranks, or 0
  double phase_us[PHASE_COUNT];
  // After ledger_value().
  double predicted_us;
  GPtrArray *together;                // of LedgerRow: those that mask each other
  double together_us, one_by_one_us;  // in a step
} Ledger;

// The ids of the result's entries are those of the analysis's first Stalls. NULL if it has no
// steady state that was folded.
Ledger *ledger_new(Analysis *analysis, const Job *job, const Ranks *ranks, const Result *result);
void ledger_free(Ledger *ledger);
// Gives the findings their savings, and ranks them. `ledger` may be NULL.
void ledger_value(Ledger *ledger, Analysis *analysis, const Savings *savings);

// The row that speaks for a Stall, or NULL.
const LedgerRow *ledger_row_of(const Ledger *ledger, uint32_t stall);
// What no row has, on one of the profile's devices; with -1, as their mean.
double ledger_unexplained_us(const Ledger *ledger, int device);

// The part of that in which it waits for other ranks, none of which is always late.
double ledger_even_wait_us(const Ledger *ledger, int device);

static inline const LedgerRow *ledger_row(const Ledger *ledger, guint index) {
  return &g_array_index(ledger->rows, LedgerRow, index);
}

// Less than this share of a step is not worth the reader's time.
static const double folded_share = 0.01;
