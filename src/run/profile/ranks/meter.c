#include "run/profile/ranks/meter.h"

#include "run/profile/ranks/swings.h"
#include "run/timeline/collectives.h"

enum { MAX_KINDS = 256, OTHER_KINDS = 2, QUICK_SHARE = 10 };

static const double kept_share = 0.005;

// Work on a rank that is no part of its steps still keeps the others waiting.
static const struct {
  PhaseKind phase;
  const char *cause, *message, *hint;
} ASIDES[] = {
    {PHASE_SAVING, "saving", "the host saves a checkpoint",
     "save from a copy, in the background, or let each rank write its share"},
    {PHASE_EVALUATION, "evaluation", "the model is evaluated", "share the evaluation out"},
};

typedef struct {
  double us, longest_us;
  uint32_t site, node;  // of the longest part
} AsideTotals;

struct PeerMeter {
  Analysis *analysis;
  const Measurements *measured;
  Kernels *kernels;
  Stall *stall;
  PeerTotals *totals;
  GHashTable *kinds;  // collective_key() → index, plus 1
  GArray *host_us;    // of double, by Stall id
  AsideTotals asides[PHASE_COUNT];
  Swings swings;

  const Timeline *timeline;
  double *alone_us;  // by task
  guint devices;
};

PeerMeter *peer_meter_new(Analysis *analysis, const Measurements *measured, Kernels *kernels) {
  PeerMeter meter = {analysis,
                     measured,
                     kernels,
                     analysis_add_stall(analysis, NULL),
                     g_new0(PeerTotals, 1),
                     g_hash_table_new(NULL, NULL),
                     .host_us = g_array_new(FALSE, TRUE, sizeof(double)),
                     .swings = swings_new()};
  shape_init(&PEER_SHAPE, meter.totals);
  return g_memdup2(&meter, sizeof meter);
}

static CollectiveTotals *kind_of(PeerMeter *meter, const Task *task) {
  GArray *all = meter->totals->collectives;
  uint32_t key = task->collective;
  if (all->len >= MAX_KINDS && !g_hash_table_contains(meter->kinds, GUINT_TO_POINTER(key)))
    key = OTHER_KINDS;
  guint index = GPOINTER_TO_UINT(g_hash_table_lookup(meter->kinds, GUINT_TO_POINTER(key)));
  if (index) return &g_array_index(all, CollectiveTotals, index - 1);
  CollectiveTotals *kind = shape_append(&COLLECTIVE_SHAPE, all);
  kind->key = key;
  kind->kernel = g_intern_string(kernels_name(meter->kernels, task->kernel));
  kind->place = frame_keep(site_place(meter->measured->process, task->site));
  g_hash_table_insert(meter->kinds, GUINT_TO_POINTER(key), GUINT_TO_POINTER(all->len));
  return kind;
}

static int by_kind_and_length(const void *a, const void *b) {
  const Task *first = *(Task *const *)a, *second = *(Task *const *)b;
  if (first->collective != second->collective)
    return first->collective > second->collective ? 1 : -1;
  return (first->device > second->device) - (first->device < second->device);
}

static void add_lengths(PeerMeter *meter, GPtrArray *tasks) {
  g_ptr_array_sort(tasks, by_kind_and_length);
  const Task **all = (const Task **)tasks->pdata;
  for (guint first = 0, end = 0; first < tasks->len; first = end) {
    double us = 0;
    for (; end < tasks->len && all[end]->collective == all[first]->collective; end++)
      us += all[end]->device;
    CollectiveTotals *kind = kind_of(meter, all[first]);
    double quick_us = all[first + (end - first) / QUICK_SHARE]->device;
    kind->quick_us = kind->calls ? MIN(kind->quick_us, quick_us) : quick_us;
    kind->calls += end - first;
    kind->us += us;
  }
}

static void add_if_alone(void *data, const Stretch *stretch) {
  PeerMeter *meter = data;
  if (stretch->fix != meter->stall->id || stretch->phase != PHASE_STEPS) return;
  kind_of(meter, timeline_task(meter->timeline, stretch->task))->alone_us +=
      (stretch->end - stretch->start) / meter->devices;
  meter->alone_us[stretch->task] += stretch->end - stretch->start;
}

// How far the steps' tasks move the end of all that has been played.
static double steps_us(const Timeline *timeline, const Times *times) {
  double us = 0, reached = 0;
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    double advance = MAX(MAX(times[i].call_end, times[i].end) - reached, 0);
    reached += advance;
    for (uint32_t j = 0; j < task->piece_count; j++) {
      const Piece *piece = task_piece(timeline, task, j);
      if (piece->phase != PHASE_STEPS) advance -= piece->length;
    }
    if (task->phase == PHASE_STEPS) us += MAX(advance, 0);
  }
  return us;
}

// `parts_us` is as for collectives_cap().
static void add_replays(double *played_us, double *capped_us, const Timeline *timeline,
                        const GPtrArray *tasks, const double *parts_us) {
  g_autofree Times *times = g_new(Times, timeline->tasks->len);
  // What earlier steps left is as long as their waits made it.
  g_autofree Timeline *from_rest = g_memdup2(timeline, sizeof *timeline);
  from_rest->backlog = (Backlog){0};
  double played = 0, capped = -1;
  for (int i = 0; i < CAP_COUNT; i++) {
    double before = capped, cap = COLLECTIVE_CAPS_US[i];
    capped = 0;
    for (guint j = 0; j < tasks->len; j++) {
      const Task *task = tasks->pdata[j];
      capped += MIN(parts_us ? parts_us[task - timeline_task(timeline, 0)] : task->device, cap);
    }
    if (capped != before) {
      from_rest->tasks = collectives_cap(timeline->tasks, cap, parts_us);
      timeline_play(from_rest, (Fixes){0}, times);
      g_array_unref(from_rest->tasks);
      played = steps_us(timeline, times);
    }
    played_us[i] += played;
    capped_us[i] += capped;
  }
}

static void spend(PeerMeter *meter, uint32_t stall, double us) {
  if (stall >= meter->host_us->len) g_array_set_size(meter->host_us, stall + 1);
  g_array_index(meter->host_us, double, stall) += us;
}

static void spend_aside(PeerMeter *meter, const Task *task, PhaseKind phase, double from_ns,
                        double us) {
  AsideTotals *aside = &meter->asides[phase];
  aside->us += us;
  if (us <= aside->longest_us) return;
  SampleRange range = samples_between(meter->measured->samples, task->thread, (uint64_t)from_ns,
                                      (uint64_t)(from_ns + us * 1e3));
  *aside =
      (AsideTotals){aside->us, us, task->site,
                    range.count && phase != task->phase ? range.items[range.count / 2]->node : 0};
}

static void add_host_time(PeerMeter *meter, const Timeline *timeline, const Times *times) {
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    double ns = (double)timeline->origin_ns + MAX(times[i].call_start - task->gap, 0) * 1e3;
    double call_us = task->background ? 0 : task->waited;
    if (task->phase != PHASE_STEPS) {
      spend_aside(meter, task, task->phase, ns, task->gap + call_us);
      continue;
    }
    for (uint32_t j = 0; j < task->piece_count; j++) {
      const Piece *piece = task_piece(timeline, task, j);
      if (piece->phase == PHASE_STEPS)
        spend(meter, piece->fix, piece->length);
      else
        spend_aside(meter, task, piece->phase, ns, piece->length);
      ns += piece->length * 1e3;
    }
    spend(meter, task->stall ? task->stall : task->cause,
          call_us + (task->piece_count ? 0 : task->gap));
  }
}

// It keeps the entry's place in the result. Its wording comes when the ranks are compared.
static void make_finding(PeerMeter *meter, const Task *task) {
  Finding *finding = finding_on(site_outline(meter->measured->process, task->site),
                                COLLECTIVES_ENTRY, SEVERITY_NOTE);
  finding->message = g_strdup("the GPU runs only a collective");
  meter->stall->key = g_intern_string(COLLECTIVES_ENTRY);
  meter->stall->finding = finding;
  report_add(meter->analysis->report, finding);
}

void peer_meter_add(PeerMeter *meter, Profile *profile, const Timeline *timeline,
                    const Times *times) {
  g_autoptr(GPtrArray) tasks = g_ptr_array_new();
  for (guint i = 0; i < timeline->tasks->len; i++) {
    if (task_is_steady_collective(timeline_task(timeline, i)))
      g_ptr_array_add(tasks, (void *)timeline_task(timeline, i));
  }
  if (tasks->len && !meter->stall->finding) make_finding(meter, tasks->pdata[0]);
  if (!meter->stall->finding) return;
  g_autofree double *alone_us = g_new0(double, timeline->tasks->len + 1);
  meter->timeline = timeline;
  meter->alone_us = alone_us;
  meter->devices = profile->devices->len;
  add_lengths(meter, tasks);
  for (guint i = 0; i < profile->devices->len; i++) {
    profile_device(profile, i)->state.in_collectives = meter->stall->id;
    IdleState state = profile_device(profile, i)->state;
    idle_charge(&state, timeline, times, add_if_alone, meter);
  }
  meter->alone_us = NULL;
  PeerTotals *totals = meter->totals;
  add_replays(totals->played_us, totals->capped_us, timeline, tasks, NULL);
  add_replays(totals->alone_played_us, totals->alone_capped_us, timeline, tasks, alone_us);
  swings_add(&meter->swings, totals, timeline);
  add_host_time(meter, timeline, times);
}

static void keep_host_time(PeerTotals *totals, const char *key, const char *cause, Finding *finding,
                           double us, Swing swing) {
  *(HostTotals *)shape_append(&HOST_SHAPE, totals->host) =
      (HostTotals){g_intern_string(key), g_intern_string(cause), finding, us, swing};
}

static void keep_asides(const PeerMeter *meter, double least_us) {
  for (size_t i = 0; i < G_N_ELEMENTS(ASIDES); i++) {
    const AsideTotals *aside = &meter->asides[ASIDES[i].phase];
    if (aside->us <= least_us) continue;
    g_autofree Stack *sampled =
        aside->node ? sample_stack(meter->measured->samples, aside->node) : NULL;
    Finding *finding =
        finding_on(sampled ? sampled : site_stack(meter->measured->process, aside->site),
                   COLLECTIVES_ENTRY, SEVERITY_NOTE);
    finding->message = g_strdup(ASIDES[i].message);
    finding->hint = g_strdup(ASIDES[i].hint);
    keep_host_time(meter->totals, ASIDES[i].cause, ASIDES[i].cause, finding, aside->us,
                   meter->swings.asides[ASIDES[i].phase]);
  }
}

static void keep_lines(const PeerMeter *meter, Blames *blames, double least_us, double steps) {
  for (guint id = 1; id < meter->host_us->len; id++) {
    const Stall *stall = meter->analysis->stalls->pdata[id];
    double us = g_array_index(meter->host_us, double, id);
    if (us <= least_us || !stall->key) continue;
    Finding *finding =
        stall->finding ? finding_copy(stall->finding) : blames_describe(blames, id, steps);
    if (!finding) continue;
    keep_host_time(meter->totals, stall->key, finding->rule, finding, us,
                   *swing_at(meter->swings.host, id));
  }
}

static void keep_device_lines(const PeerMeter *meter, double least_us) {
  const Process *process = meter->measured->process;
  GArray *sites = meter->swings.device;
  g_autoptr(GHashTable) firsts = g_hash_table_new(NULL, NULL);  // a line → its first site
  for (guint site = 1; site < sites->len; site++) {
    Swing *own = swing_at(sites, site);
    if (own->us <= 0) continue;
    void *line = (void *)site_place_key(process, site);
    guint first = GPOINTER_TO_UINT(g_hash_table_lookup(firsts, line));
    if (!first) {
      g_hash_table_insert(firsts, line, GUINT_TO_POINTER(site));
      continue;
    }
    swing_at(sites, first)->us += own->us;
    swing_at(sites, first)->by_collectives += own->by_collectives;
    *own = (Swing){0};
  }
  for (guint site = 1; site < sites->len; site++) {
    if (swing_at(sites, site)->us <= least_us) continue;
    Finding *finding = finding_on(site_outline(process, site), COLLECTIVES_ENTRY, SEVERITY_NOTE);
    finding->message = g_strdup("the GPU has more to do for this line");
    g_autofree char *key = g_strconcat(GPU_WORK_CAUSE, site_place_key(process, site), NULL);
    keep_host_time(meter->totals, key, GPU_WORK_CAUSE, finding, 0, *swing_at(sites, site));
  }
}

PeerTotals *peer_meter_finish(PeerMeter *meter, Blames *blames, const Profile *profile) {
  PeerTotals *totals = meter->totals;
  if (totals->collectives->len) {
    keep_lines(meter, blames, kept_share * profile->all.us, profile->all.steps);
    keep_asides(meter, kept_share * profile->all.us);
    keep_device_lines(meter, kept_share * profile->all.us);
  } else {
    shape_clear(&PEER_SHAPE, totals);
    g_clear_pointer(&totals, g_free);
  }
  g_hash_table_unref(meter->kinds);
  g_array_unref(meter->host_us);
  swings_clear(&meter->swings);
  g_free(meter);
  return totals;
}
