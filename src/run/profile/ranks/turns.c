// Where each rank is late in some steps, all of them wait, and none has less slack than the others.
// A network that is slow now and then looks the same, so a line must account for the waits.
#include <string.h>

#include "report/escape.h"
#include "report/writers.h"
#include "run/profile/ranks/ranks.h"

// Of a step. Below it, this is the noise that any hosts have.
static const double least_gain = 0.1;

typedef struct {
  const HostTotals *line;
  double late_us, against_us;  // over the ranks: those for which it is positive, and the rest
  double most_us;
} Suspect;

// What the line takes in a mean step while the rank is the late one, beyond what it always takes.
// That is its covariance with the rank's waiting, over the mean of that.
static double late_us(const Ranks *ranks, const RankRow *row, const HostTotals *line) {
  const PeerTotals *peers = row->loop->peers;
  if (peers->rounds < MIN_STEPS) return 0;
  double mean_us = peers->rounds_us / peers->rounds, total_us = 0, moving_us = 0;
  for (guint i = 0; i < peers->collectives->len; i++) {
    const CollectiveTotals *kind = &g_array_index(peers->collectives, CollectiveTotals, i);
    total_us += kind->us;
    moving_us += ranks_transfer_us(ranks, kind);
  }
  double waiting_us = total_us > 0 ? mean_us * (1 - moving_us / total_us) : 0;
  if (waiting_us < 1) return 0;
  double us = (line->swing.us * mean_us - line->swing.by_collectives) / waiting_us;
  return CLAMP(us, -line->swing.us, line->swing.us) / peers->rounds;
}

static Suspect chief_suspect(const Ranks *ranks, const GPtrArray *circle) {
  g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);  // → index, plus 1
  g_autoptr(GArray) all = g_array_new(FALSE, TRUE, sizeof(Suspect));
  for (guint i = 0; i < circle->len; i++) {
    const RankRow *row = circle->pdata[i];
    for (guint j = 0; j < row->loop->peers->host->len; j++) {
      const HostTotals *line = &g_array_index(row->loop->peers->host, HostTotals, j);
      // A host's speed varies, and that shows in all its launches.
      if (strcmp(line->cause, "launch-bound") == 0) continue;
      guint index = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, line->key));
      if (!index) index = g_array_set_size(all, all->len + 1)->len;
      g_hash_table_insert(by_key, (void *)line->key, GUINT_TO_POINTER(index));
      Suspect *suspect = &g_array_index(all, Suspect, index - 1);
      double us = late_us(ranks, row, line);
      *(us > 0 ? &suspect->late_us : &suspect->against_us) += ABS(us);
      if (us > suspect->most_us) suspect->line = line;
      suspect->most_us = MAX(suspect->most_us, us);
    }
  }
  enum { CLEARLY = 4 };
  Suspect chief = {0};
  for (guint i = 0; i < all->len; i++) {
    const Suspect *one = &g_array_index(all, Suspect, i);
    if (one->late_us > MAX(chief.late_us, CLEARLY * one->against_us)) chief = *one;
  }
  return chief;
}

static double late_us_at(const Ranks *ranks, const RankRow *row, const char *key) {
  for (guint i = 0; i < row->loop->peers->host->len; i++) {
    const HostTotals *line = &g_array_index(row->loop->peers->host, HostTotals, i);
    if (line->key == key) return late_us(ranks, row, line);
  }
  return 0;
}

static void word(Straggler *turns, const Suspect *suspect, const RankRow *typical) {
  enum { NAMED_RANGES = 4 };
  const HostTotals *line = suspect->line;
  double each_us = suspect->late_us / turns->rows->len;
  GString *text = g_string_new("ranks ");
  append_rank_list(text, turns->rows, NAMED_RANGES);
  g_string_append_printf(text, " take turns at being late, so rank %d waits ",
                         typical->place->rank);
  append_duration(text, typical->wait_us);
  g_string_append_printf(text, " a step. In the late one, %s; on average that delays each by ",
                         line->finding->message);
  append_duration(text, each_us);
  g_string_append(text, " a step");
  straggler_word(turns, finding_copy(line->finding), g_string_free(text, FALSE), line->cause,
                 each_us);
  g_autofree char *phrase = g_strdup_printf("waits for each rank in turn (%s there)", line->cause);
  turns->phrase = g_intern_string(phrase);
}

Straggler *turns_find(const Ranks *ranks, const GPtrArray *circle, const RankRow *typical) {
  enum { SHARE = 4 };
  double gain = typical->unhindered.slack;
  // A rank that hardly ever waits is late all the time.
  for (guint i = 0; i < circle->len; i++)
    if (((RankRow *)circle->pdata[i])->unhindered.slack * SHARE < gain) return NULL;
  Suspect suspect = gain >= least_gain / 2 ? chief_suspect(ranks, circle) : (Suspect){0};
  if (!suspect.line || suspect.late_us < gain * typical->step_us / 2) return NULL;
  Straggler turns = {g_ptr_array_new(), .in_turns = true, .share = 1, .together = gain};
  for (guint i = 0; i < ranks->rows->len; i++) {
    RankRow *row = ranks_row(ranks, i);
    double us = row->circle == typical->circle ? late_us_at(ranks, row, suspect.line->key) : 0;
    if (us * SHARE < suspect.most_us) continue;
    g_ptr_array_add(turns.rows, row);
    if (!turns.latest || us >= suspect.most_us) turns.latest = row;
  }
  // Mending the line also spares this rank its own turns, as far as they held its GPU up.
  double own_us = MAX(late_us_at(ranks, typical, suspect.line->key), 0);
  if (strcmp(suspect.line->cause, GPU_WORK_CAUSE) != 0) own_us = MIN(own_us, typical->idle_us);
  turns.alone = MIN(gain + own_us / typical->step_us, 1);
  if (turns.rows->len < 2 || turns.alone < least_gain) {
    g_ptr_array_unref(turns.rows);
    return NULL;
  }
  word(&turns, &suspect, typical);
  return g_memdup2(&turns, sizeof turns);
}
