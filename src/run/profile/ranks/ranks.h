// A job's ranks side by side. A collective ends at one time in all its ranks, so it is shortest in
// the one that came last, and what it takes longer in the others is waiting. That needs no common
// clock.
#pragma once

#include "run/profile/job.h"

typedef struct Straggler Straggler;

// What shorter collectives would do for a rank.
typedef struct {
  double slack;   // the share of its time that it would save
  double cap_us;  // the longest that one would take then
} Relief;

// Times are those of a mean step.
typedef struct {
  const Result *result;
  const RankPlace *place;
  const LoopTotals *loop;  // NULL without a steady state that was folded; then the times are 0
  double step_us;
  double busy_us;        // with the time in which collectives move data
  double wait_us;        // in collectives, for peers
  double idle_us;        // for causes of its own
  double transfer_us;    // the part of `busy_us` in which only collectives run
  const Finding *cause;  // that with most of `idle_us`, or NULL
  double cause_us;
  Relief level;       // if its collectives were as short on average as in any rank
  Relief unhindered;  // if all were as short as the quick ones
  guint circle;       // equal in ranks that collectives connect; 0 if it has no peer here
  // It works in step with a rank that is a server, and this much of its time in a step, which the
  // others leave out, was that rank's between requests.
  bool follows_server;
  double between_us;
  bool late;
  const Straggler *straggler;  // that speaks for it, or NULL
} RankRow;

// Late ranks with one cause.
struct Straggler {
  GPtrArray *rows;  // of RankRow, by rank
  const RankRow *latest;
  Finding *finding;
  const char *cause, *phrase;
  bool in_turns;           // each is late in some steps, and waits in the others
  double share;            // of the others' waiting
  double alone, together;  // the shares of a step that it saves to mend this, and all
};

typedef struct {
  GArray *rows;          // of RankRow, by rank; empty if the job has no ranks
  int size;              // with those that have no row
  GHashTable *quickest;  // collective_key() → Quickest
  // A rank that waits for the stragglers as most do. Without any, the one that sets the pace, or
  // serves. NULL if no two ranks share a collective.
  const RankRow *typical;
  GPtrArray *stragglers;  // of Straggler, the latest first
} Ranks;

// The job must outlive it.
Ranks *ranks_compare(const Job *job);
void ranks_free(Ranks *ranks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ranks, ranks_free)

// NULL for a process that is no rank.
const RankRow *ranks_row_of(const Ranks *ranks, const Result *result);
// The time in which collectives of this kind move data, of those of the totals.
double ranks_transfer_us(const Ranks *ranks, const CollectiveTotals *kind);
// That part of it in which the device runs nothing else, over all of a loop's steps.
double ranks_transfer_alone_us(const Ranks *ranks, const LoopTotals *loop);
// The id of the result's COLLECTIVES_ENTRY, or 0.
uint32_t result_collectives_id(const Result *result);

static inline RankRow *ranks_row(const Ranks *ranks, guint index) {
  return &g_array_index(ranks->rows, RankRow, index);
}

static inline bool ranks_are_whole(const Ranks *ranks) {
  for (guint i = 0; i < ranks->rows->len; i++)
    if (!ranks_row(ranks, i)->result->timed) return false;
  return (int)ranks->rows->len == ranks->size;
}

static inline bool result_is_rank(const Result *result) {
  return result->place.size > 1 && result->place.rank >= 0 &&
         result->place.rank < result->place.size;
}

// "0-3, 7": the ranks of the rows, which are in order, cut short after `most` ranges.
void append_rank_list(GString *out, const GPtrArray *rows, guint most);

// The cap on a collective with which the row's ledger is replayed once the stragglers are mended.
double ranks_mended_cap_us(const Ranks *ranks, const RankRow *row);

// straggler.c: sets `typical`, `stragglers` and each row's `late`.
void stragglers_find(Ranks *ranks);
void straggler_free(Straggler *straggler);
// Makes its finding from that of its cause. Takes `finding` and `message` over.
void straggler_word(Straggler *straggler, Finding *finding, char *message, const char *cause,
                    double cause_us);

// turns.c. The ranks of the circle that take turns at being late, or NULL.
Straggler *turns_find(const Ranks *ranks, const GPtrArray *circle, const RankRow *typical);

// settle.c. A copy of a result that has collectives, in which their transfers are busy time, and
// their waits idle time, charged to the stragglers if it waits for any. NULL for any other.
Result *ranks_settle(const Ranks *ranks, const Result *result);
