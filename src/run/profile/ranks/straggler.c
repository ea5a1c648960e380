// A rank is late if most others have slack and it has none. Its cause is the line at which it
// spends most time beyond what a rank that waits for it spends there.
#include <string.h>

#include "report/escape.h"
#include "report/writers.h"
#include "run/profile/ranks/ranks.h"

enum { MAX_STRAGGLERS = 3, NAMED_RANGES = 4 };

// Shares of a step. Hosts differ a little in speed, so without a line that stands out it takes
// more.
static const double least_lateness = 0.05, least_without_cause = 0.15;

// Its times are shares of the rank's time.
typedef struct {
  const char *key, *name;
  const Finding *finding;  // NULL for the GPU's work
  const Frame *place;      // of that
  double own, typical;
} Cause;

static double excess(const Cause *cause) {
  return cause->own - cause->typical;
}

// Ranks may count their steps differently, and be seen for different times, so shares are compared.
static double share_of(const RankRow *row, double total_us) {
  const Profile *profile = row->loop->profile;
  return total_us / MAX(profile->all.us + profile->phase_us[PHASE_EVALUATION] +
                            profile->phase_us[PHASE_SAVING],
                        1);
}

static Cause host_cause(const RankRow *late, const RankRow *typical) {
  const GArray *own = late->loop->peers->host, *others = typical->loop->peers->host;
  Cause best = {0};
  for (guint i = 0; i < own->len; i++) {
    const HostTotals *line = &g_array_index(own, HostTotals, i);
    Cause cause = {line->key, line->cause, line->finding, .own = share_of(late, line->us)};
    for (guint j = 0; j < others->len; j++) {
      const HostTotals *other = &g_array_index(others, HostTotals, j);
      if (other->key == line->key) cause.typical += share_of(typical, other->us);
    }
    if (excess(&cause) > excess(&best)) best = cause;
  }
  return best;
}

static Cause device_cause(const RankRow *late, const RankRow *typical) {
  const GArray *own = late->loop->by_line, *others = typical->loop->by_line;
  Cause best = {0};
  for (guint i = 0; i < own->len; i++) {
    const GpuTime *line = &g_array_index(own, GpuTime, i);
    Cause cause = {line->name, GPU_WORK_CAUSE, .place = line->place, share_of(late, line->us)};
    for (guint j = 0; j < others->len; j++) {
      const GpuTime *other = &g_array_index(others, GpuTime, j);
      if (other->name == line->name) cause.typical += share_of(typical, other->us);
    }
    if (line->place && excess(&cause) > excess(&best)) best = cause;
  }
  return best;
}

static double busy_share(const RankRow *row) {
  return share_of(row, (row->busy_us - row->transfer_us) * row->loop->profile->all.steps);
}

// A host that waits for its slower GPU spends more time too, so the GPU is asked first.
static Cause cause_of(const RankRow *late, const RankRow *typical) {
  double lateness = typical->level.slack - late->level.slack;
  Cause device = device_cause(late, typical), host = host_cause(late, typical);
  bool busier = busy_share(late) - busy_share(typical) > lateness / 2;
  return device.key && (busier || !host.key) ? device : host;
}

static bool stands_out(const Cause *cause, double lateness) {
  return excess(cause) > MAX(lateness / 2, least_lateness) && cause->own > 3 * cause->typical &&
         strcmp(cause->name, "launch-bound") != 0;
}

static void append_ranks(GString *out, const GPtrArray *rows) {
  g_string_append(out, rows->len == 1 ? "rank " : "ranks ");
  append_rank_list(out, rows, NAMED_RANGES);
}

static char *message_for(const Straggler *straggler, const Cause *cause, const RankRow *typical,
                         guint waiting) {
  GString *text = g_string_new("");
  if (waiting == 1)
    g_string_append_printf(text, "rank %d waits ", typical->place->rank);
  else
    g_string_append_printf(text, "%u ranks wait ", waiting);
  append_duration(text, typical->wait_us * straggler->share);
  append_ranks(g_string_append(text, " a step for "), straggler->rows);
  const char *host = straggler->latest->place->host;
  for (guint i = 0; i < straggler->rows->len; i++)
    if (((RankRow *)straggler->rows->pdata[i])->place->host != host) host = NULL;
  if (host && host != typical->place->host) g_string_append_printf(text, " on %s", host);
  g_string_append_printf(text, ". There, %s: ",
                         cause->finding ? cause->finding->message : "the GPU works for this line");
  append_duration(text, cause->own * typical->step_us);
  g_string_append(text, " a step, against ");
  if (cause->typical > 0)
    append_duration(text, cause->typical * typical->step_us);
  else
    g_string_append(text, "next to none");
  g_string_append_printf(text, " on rank %d", typical->place->rank);
  if (excess(cause) < (typical->level.slack - straggler->latest->level.slack) / 2)
    g_string_append(text, "; the rest is spread over other lines");
  return g_string_free(text, FALSE);
}

void straggler_word(Straggler *straggler, Finding *finding, char *message, const char *cause,
                    double cause_us) {
  json_t *numbers = json_array();
  for (guint i = 0; i < straggler->rows->len; i++)
    json_array_append_new(numbers,
                          json_integer(((RankRow *)straggler->rows->pdata[i])->place->rank));
  const RankPlace *place = straggler->latest->place;
  json_auto_t *old = finding->extra;
  finding->extra =
      json_pack("{s:i,s:o,s:o*,s:b,s:o,s:f,s:O*}", "rank", place->rank, "ranks", numbers, "host",
                place->host ? json_text(place->host) : NULL, "in_turns", straggler->in_turns,
                "cause", json_text(cause), "cause_us", (double)(int64_t)CLAMP(cause_us, 0, 1e18),
                "library_line", json_object_get(old, "library_line"));
  finding->rule = COLLECTIVES_ENTRY;
  finding->severity = SEVERITY_NOTE;
  finding->cost = (Cost){.measured = true};
  g_free(finding->message);
  finding->message = message;
  if (!finding->hint)
    finding->hint = g_strdup(
        straggler->in_turns
            ? "give the ranks batches of equal cost in each step, as by grouping samples by length"
            : "give the ranks batches of equal cost; if they have, check this card's clocks and "
              "who "
              "else uses it");
  straggler->finding = finding;
  straggler->cause = cause;
}

static void word(Straggler *straggler, const Cause *cause, const RankRow *typical, guint waiting) {
  g_assert(cause->finding || cause->place);
  Finding *finding = cause->finding ? finding_copy(cause->finding)
                                    : finding_new(COLLECTIVES_ENTRY, SEVERITY_NOTE,
                                                  cause->place->path, cause->place->line);
  straggler_word(straggler, finding, message_for(straggler, cause, typical, waiting), cause->name,
                 excess(cause) * typical->step_us);
  g_autoptr(GString) phrase = g_string_new("waits for ");
  append_ranks(phrase, straggler->rows);
  g_string_append_printf(phrase, " (%s there)", cause->name);
  straggler->phrase = g_intern_string(phrase->str);
}

static int least_slack_first(const void *a, const void *b) {
  const RankRow *first = *(RankRow *const *)a, *second = *(RankRow *const *)b;
  if (first->level.slack != second->level.slack)
    return first->level.slack > second->level.slack ? 1 : -1;
  return first > second ? 1 : -1;
}

static int by_rank(const void *a, const void *b) {
  return *(RankRow *const *)a > *(RankRow *const *)b ? 1 : -1;
}

// Once these ranks are mended, the next one sets the pace.
static double gain_alone(const Straggler *straggler, const GPtrArray *circle) {
  g_autoptr(GHashTable) own = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < straggler->rows->len; i++) g_hash_table_add(own, straggler->rows->pdata[i]);
  guint next = 0;
  while (g_hash_table_contains(own, circle->pdata[next])) next++;
  return MAX(((RankRow *)circle->pdata[next])->level.slack - straggler->latest->level.slack, 0);
}

static double hidden_share(const RankRow *row) {
  double us = 0;
  for (guint i = 0; i < row->loop->peers->collectives->len; i++) {
    const CollectiveTotals *kind =
        &g_array_index(row->loop->peers->collectives, CollectiveTotals, i);
    us += MAX(kind->us - kind->alone_us, 0);
  }
  return share_of(row, us);
}

// The shortest collectives of each kind may be of different ranks, as a broadcast is in its root.
// But the job gets no faster than the late rank's own GPU, with its work and what it can't hide of
// its collectives. If it is late `alone`, those have no waits that would go with its lateness.
static double most_gain(const RankRow *late, const RankRow *typical, bool alone) {
  double us = (late->transfer_us + alone * late->wait_us) * late->loop->profile->all.steps;
  double exposed = MAX(share_of(late, us) - hidden_share(typical), 0);
  return MAX(1 - MIN(busy_share(late), busy_share(typical)) - exposed, 0);
}

// The lowest of the ranks with about as much slack as that one, so that noise doesn't choose.
static const RankRow *first_like(const GPtrArray *circle, guint index) {
  static const double noise = 0.02;
  const RankRow *chosen = circle->pdata[index];
  double slack = chosen->level.slack;
  for (guint i = 0; i < circle->len; i++) {
    const RankRow *row = circle->pdata[i];
    if (row < chosen && ABS(row->level.slack - slack) < noise) chosen = row;
  }
  return chosen;
}

// `circle` has the least slack first.
static void find_in(Ranks *ranks, const GPtrArray *circle) {
  const RankRow *first = circle->pdata[0], *typical = first_like(circle, circle->len / 2);
  double most = typical->level.slack - first->level.slack, total = 0;
  Cause causes[MAX_STRAGGLERS] = {0};
  guint late = 0;
  for (guint i = 0; i < circle->len / 2 && typical->wait_us > 0; i++) {
    RankRow *row = circle->pdata[i];
    double lateness = typical->level.slack - row->level.slack;
    if (lateness < MAX(most / 2, least_lateness)) break;
    if (most_gain(row, typical, false) < least_lateness) continue;
    Cause cause = cause_of(row, typical);
    if (!cause.key || (lateness < least_without_cause && !stands_out(&cause, lateness))) continue;
    guint at = 0;
    while (at < ranks->stragglers->len && causes[at].key != cause.key) at++;
    row->late = true;
    late++;
    if (at == MAX_STRAGGLERS) continue;
    if (at == ranks->stragglers->len) {
      causes[at] = cause;
      total += lateness;
      Straggler straggler = {g_ptr_array_new(), row, .together = lateness};
      g_ptr_array_add(ranks->stragglers, g_memdup2(&straggler, sizeof straggler));
    }
    row->straggler = ranks->stragglers->pdata[at];
    g_ptr_array_add(row->straggler->rows, row);
  }
  for (guint i = 0; i < ranks->stragglers->len; i++) {
    Straggler *straggler = ranks->stragglers->pdata[i];
    g_ptr_array_sort(straggler->rows, by_rank);
    straggler->share = straggler->together / total;
    double most_possible = most_gain(straggler->latest, typical, late == 1);
    straggler->together = MIN(straggler->together, most_possible);
    straggler->alone = MIN(gain_alone(straggler, circle), most_possible);
    word(straggler, &causes[i], typical, circle->len - late);
  }
  ranks->typical = late ? typical : first;
}

// Where only some ranks take turns, they also seem late, but by less than they cost.
static void find_turns_in(Ranks *ranks, const GPtrArray *circle) {
  const RankRow *typical = first_like(circle, circle->len / 2);
  Straggler *turns = turns_find(ranks, circle, typical);
  if (!turns) return;
  for (guint i = 0; i < ranks->stragglers->len; i++) {
    const Straggler *other = ranks->stragglers->pdata[i];
    if (other->finding->line != turns->finding->line ||
        strcmp(other->finding->path, turns->finding->path) != 0) {
      straggler_free(turns);
      return;
    }
  }
  for (guint i = 0; i < circle->len; i++) {
    ((RankRow *)circle->pdata[i])->late = false;
    ((RankRow *)circle->pdata[i])->straggler = NULL;
  }
  for (guint i = 0; i < turns->rows->len; i++) {
    ((RankRow *)turns->rows->pdata[i])->late = true;
    ((RankRow *)turns->rows->pdata[i])->straggler = turns;
  }
  g_ptr_array_set_size(ranks->stragglers, 0);
  g_ptr_array_add(ranks->stragglers, turns);
  ranks->typical = typical;
}

static double spread_of(const GPtrArray *circle) {
  return ((RankRow *)circle->pdata[circle->len / 2])->level.slack -
         ((RankRow *)circle->pdata[0])->level.slack;
}

// Ranks that no collective connects don't wait for each other. The least even circle is judged.
void stragglers_find(Ranks *ranks) {
  g_autoptr(GHashTable) circles =
      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
  g_autoptr(GPtrArray) in_order = g_ptr_array_new();
  for (guint i = 0; i < ranks->rows->len; i++) {
    void *key = GUINT_TO_POINTER(ranks_row(ranks, i)->circle);
    if (!key) continue;
    if (!g_hash_table_contains(circles, key)) {
      g_ptr_array_add(in_order, g_ptr_array_new());
      g_hash_table_insert(circles, key, in_order->pdata[in_order->len - 1]);
    }
    g_ptr_array_add(g_hash_table_lookup(circles, key), ranks_row(ranks, i));
  }
  const GPtrArray *worst = NULL;
  for (guint i = 0; i < in_order->len; i++) {
    g_ptr_array_sort(in_order->pdata[i], least_slack_first);
    if (!worst || spread_of(in_order->pdata[i]) > spread_of(worst)) worst = in_order->pdata[i];
  }
  if (!worst) return;
  find_in(ranks, worst);
  find_turns_in(ranks, worst);
}

void straggler_free(Straggler *straggler) {
  g_ptr_array_unref(straggler->rows);
  finding_free(straggler->finding);
  g_free(straggler);
}
