#include "run/profile/ranks/ranks.h"

#include <string.h>

#include "run/timeline/collectives.h"

// Of one kind of collective, over the ranks.
typedef struct {
  double quick_us, mean_us, alone_us;  // the least of each, for one call
  guint first_row;
} Quickest;

static const LoopTotals *folded_loop(const Result *result) {
  const LoopTotals *loop = result_main_loop(result);
  return loop && loop->profile && loop->profile->all.us > 0 ? loop : NULL;
}

// A rank's helpers, such as a data loader's workers, inherit its variables.
static int by_rank_and_weight(const void *a, const void *b) {
  const RankRow *first = a, *second = b;
  if (first->place->rank != second->place->rank)
    return first->place->rank > second->place->rank ? 1 : -1;
  int standings[] = {first->loop ? 1 + !!first->loop->peers : 0,
                     second->loop ? 1 + !!second->loop->peers : 0};
  if (standings[0] != standings[1]) return standings[1] - standings[0];
  return (first->result->calls < second->result->calls) -
         (first->result->calls > second->result->calls);
}

// One command may start several jobs, or start one again. The longest is the one.
static const RankPlace *leading_place(const Job *job) {
  const Result *leader = NULL;
  double most = -1;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    const LoopTotals *loop = result_main_loop(result);
    double weight = loop ? (double)loop->ns + 2 : !!result->place.world;
    if (!result_is_rank(result) || weight <= most) continue;
    leader = result;
    most = weight;
  }
  return leader ? &leader->place : NULL;
}

static void find_rows(Ranks *ranks, const Job *job) {
  const RankPlace *leader = leading_place(job);
  if (!leader) return;
  ranks->size = leader->size;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    if (result_is_rank(result) && places_share_job(&result->place, leader))
      g_array_append_vals(ranks->rows,
                          &(RankRow){result, &result->place, .loop = folded_loop(result)}, 1);
  }
  g_array_sort(ranks->rows, by_rank_and_weight);
  guint kept = 1;
  for (guint i = 1; i < ranks->rows->len; i++) {
    if (ranks_row(ranks, i)->place->rank != ranks_row(ranks, kept - 1)->place->rank)
      *ranks_row(ranks, kept++) = *ranks_row(ranks, i);
  }
  g_array_set_size(ranks->rows, kept);
}

static guint kind_count(const RankRow *row) {
  return row->loop && row->loop->peers ? row->loop->peers->collectives->len : 0;
}

static const CollectiveTotals *kind_at(const RankRow *row, guint index) {
  return &g_array_index(row->loop->peers->collectives, CollectiveTotals, index);
}

static Quickest *quickest_of(const Ranks *ranks, const CollectiveTotals *kind) {
  return g_hash_table_lookup(ranks->quickest, GUINT_TO_POINTER(kind->key));
}

// Where their sizes are not known, the longer ones may only be larger.
static double quick_us(const CollectiveTotals *kind) {
  double mean_us = kind->us / kind->calls;
  return collective_has_size(kind->key) ? MIN(kind->quick_us, mean_us) : mean_us;
}

static guint root_of(guint *parents, guint index) {
  while (parents[index] != index) index = parents[index] = parents[parents[index]];
  return index;
}

static void match_collectives(Ranks *ranks) {
  guint count = ranks->rows->len;
  g_autofree guint *parents = g_new(guint, count + 1), *members = g_new0(guint, count + 1);
  for (guint i = 0; i < count; i++) {
    parents[i] = i;
    for (guint j = 0; j < kind_count(ranks_row(ranks, i)); j++) {
      const CollectiveTotals *kind = kind_at(ranks_row(ranks, i), j);
      Quickest *least = quickest_of(ranks, kind);
      if (!least) {
        least = g_memdup2(&(Quickest){G_MAXDOUBLE, G_MAXDOUBLE, G_MAXDOUBLE, i}, sizeof *least);
        g_hash_table_insert(ranks->quickest, GUINT_TO_POINTER(kind->key), least);
      }
      least->quick_us = MIN(least->quick_us, quick_us(kind));
      least->mean_us = MIN(least->mean_us, kind->us / kind->calls);
      least->alone_us = MIN(least->alone_us, kind->alone_us / kind->calls);
      parents[root_of(parents, i)] = root_of(parents, least->first_row);
    }
  }
  for (guint i = 0; i < count; i++) members[root_of(parents, i)]++;
  for (guint i = 0; i < count; i++)
    ranks_row(ranks, i)->circle = members[root_of(parents, i)] > 1 ? root_of(parents, i) + 1 : 0;
}

double ranks_transfer_us(const Ranks *ranks, const CollectiveTotals *kind) {
  const Quickest *least = quickest_of(ranks, kind);
  return MIN(least ? least->quick_us : G_MAXDOUBLE, quick_us(kind)) * kind->calls;
}

// A wait may push a transfer out from behind other work. What a replay gains is still waiting.
double ranks_transfer_alone_us(const Ranks *ranks, const LoopTotals *loop) {
  double us = 0, alone_us = 0;
  for (guint i = 0; loop->peers && i < loop->peers->collectives->len; i++) {
    const CollectiveTotals *kind = &g_array_index(loop->peers->collectives, CollectiveTotals, i);
    us += MIN(kind->alone_us, ranks_transfer_us(ranks, kind));
    alone_us += kind->alone_us;
  }
  for (guint i = 0; us > 0 && i < ranks->rows->len; i++) {
    const RankRow *row = ranks_row(ranks, i);
    if (row->loop == loop)
      return CLAMP(alone_us - row->unhindered.slack * loop->profile->all.us, 0, us);
  }
  return us;
}

uint32_t result_collectives_id(const Result *result) {
  for (guint i = 0; i < result->entries->len; i++)
    if (strcmp(result_entry(result, i)->key, COLLECTIVES_ENTRY) == 0) return i + 1;
  return 0;
}

// Reads a curve of replays where the collectives take `us`.
static Relief relief_at(const double *played_us, const double *capped_us, double us) {
  int upper = 1;
  while (upper < CAP_COUNT - 1 && capped_us[upper] < us) upper++;
  double width = capped_us[upper] - capped_us[upper - 1];
  double part = width > 0 ? CLAMP((us - capped_us[upper - 1]) / width, 0, 1) : 1;
  double played = played_us[upper] * part + played_us[upper - 1] * (1 - part);
  double now = played_us[CAP_COUNT - 1];
  const double *caps = COLLECTIVE_CAPS_US;
  return (Relief){now > 0 ? CLAMP(1 - played / now, 0, 1) : 0,
                  caps[upper - 1] + part * (caps[MIN(upper, CAP_COUNT - 2)] - caps[upper - 1])};
}

// A rank that runs ahead hides its own host time behind its waits, so it would gain less than it
// waits. The replays know how much. A cap on whole collectives cuts the longest first, which may be
// transfers that other work hides. So the time that they run alone is cut too, but no lower than
// another rank has it.
static Relief find_relief(const Ranks *ranks, const RankRow *row, bool to_quick) {
  const PeerTotals *peers = row->loop->peers;
  double us = 0, alone_us = 0;
  for (guint i = 0; i < kind_count(row); i++) {
    const CollectiveTotals *kind = kind_at(row, i);
    const Quickest *least = quickest_of(ranks, kind);
    double wanted_us = (to_quick ? least->quick_us : least->mean_us) * kind->calls;
    double least_alone_us = MIN(least->alone_us * kind->calls, wanted_us);
    us += wanted_us;
    alone_us += MAX(least_alone_us, kind->alone_us - (kind->us - wanted_us));
  }
  Relief relief = relief_at(peers->played_us, peers->capped_us, us);
  Relief exposed = relief_at(peers->alone_played_us, peers->alone_capped_us,
                             alone_us * row->loop->profile->devices->len);
  relief.slack = MAX(relief.slack, exposed.slack);
  return relief;
}

double ranks_mended_cap_us(const Ranks *ranks, const RankRow *row) {
  const Straggler *first = ranks->stragglers->len ? ranks->stragglers->pdata[0] : NULL;
  return first && first->in_turns ? row->unhindered.cap_us : row->level.cap_us;
}

static void measure_row(const Ranks *ranks, RankRow *row) {
  const Profile *profile = row->loop->profile;
  uint32_t collectives = result_collectives_id(row->result);
  double alone_us = collectives ? profile_charged_us(profile, NULL, collectives) : 0;
  if (row->circle) {
    row->level = find_relief(ranks, row, false);
    row->unhindered = find_relief(ranks, row, true);
  }
  double moving = ranks_transfer_alone_us(ranks, row->loop);
  row->step_us = profile_per_step(profile, profile->all.us);
  row->transfer_us = MIN(profile_per_step(profile, moving), alone_us);
  row->wait_us = alone_us - row->transfer_us;
  row->idle_us = MAX(profile_per_step(profile, profile->all.idle_us) - alone_us, 0);
  row->busy_us = MAX(row->step_us - row->wait_us - row->idle_us, 0);
  for (guint id = 1; id <= row->result->entries->len; id++) {
    const Finding *finding = result_entry(row->result, id - 1)->finding;
    double us = finding && id != collectives ? profile_charged_us(profile, NULL, id) : 0;
    if (us <= row->cause_us) continue;
    row->cause = finding;
    row->cause_us = us;
  }
}

// The other ranks of a server get no requests, but wait for its next one, in a collective or a
// queue.
static void follow_server(RankRow *row, const RankRow *server) {
  const Profile *own = row->loop->profile;
  double longer_us = own->all.us - server->loop->profile->all.us;
  row->follows_server = true;
  row->between_us = CLAMP(profile_per_step(own, longer_us), 0, row->wait_us + row->idle_us);
  row->step_us -= row->between_us;
  double waited_us = MIN(row->between_us, row->wait_us);
  row->wait_us -= waited_us;
  row->idle_us -= row->between_us - waited_us;
  if (row->cause_us > row->idle_us) row->cause_us = row->idle_us;
}

// Their waits say nothing of who is late, so the job's ledger is the server's. Returns that.
static const RankRow *find_server(const Ranks *ranks) {
  g_autoptr(GHashTable) servers = g_hash_table_new(NULL, NULL);  // by circle
  const RankRow *first = NULL;
  for (guint i = ranks->rows->len; i-- > 0;) {
    RankRow *row = ranks_row(ranks, i);
    if (row->circle && row->result->serves)
      g_hash_table_insert(servers, GUINT_TO_POINTER(row->circle), row);
  }
  for (guint i = 0; i < ranks->rows->len; i++) {
    RankRow *row = ranks_row(ranks, i);
    const RankRow *server = g_hash_table_lookup(servers, GUINT_TO_POINTER(row->circle));
    if (!server || row->result->serves) continue;
    follow_server(row, server);
    if (!first) first = server;
  }
  return first;
}

Ranks *ranks_compare(const Job *job) {
  Ranks *ranks = g_new(Ranks, 1);
  *ranks = (Ranks){g_array_new(FALSE, TRUE, sizeof(RankRow)),
                   .quickest = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                   .stragglers = g_ptr_array_new_with_free_func((GDestroyNotify)straggler_free)};
  find_rows(ranks, job);
  match_collectives(ranks);
  for (guint i = 0; i < ranks->rows->len; i++)
    if (ranks_row(ranks, i)->loop) measure_row(ranks, ranks_row(ranks, i));
  if (!(ranks->typical = find_server(ranks))) stragglers_find(ranks);
  return ranks;
}

void ranks_free(Ranks *ranks) {
  g_array_unref(ranks->rows);
  g_hash_table_unref(ranks->quickest);
  g_ptr_array_unref(ranks->stragglers);
  g_free(ranks);
}

const RankRow *ranks_row_of(const Ranks *ranks, const Result *result) {
  for (guint i = 0; i < ranks->rows->len; i++)
    if (ranks_row(ranks, i)->result == result) return ranks_row(ranks, i);
  return NULL;
}

static int rank_at(const GPtrArray *rows, guint index) {
  return ((const RankRow *)rows->pdata[index])->place->rank;
}

void append_rank_list(GString *out, const GPtrArray *rows, guint most) {
  guint first = 0;
  for (guint shown = 0, last; first < rows->len && shown < most; shown++, first = last + 1) {
    for (last = first; last + 1 < rows->len && rank_at(rows, last + 1) == rank_at(rows, last) + 1;)
      last++;
    g_string_append_printf(out, "%s%d", shown ? ", " : "", rank_at(rows, first));
    if (last > first) g_string_append_printf(out, "-%d", rank_at(rows, last));
  }
  if (first < rows->len) g_string_append_printf(out, " and %u more", rows->len - first);
}
