#include "run/profile/detail.h"

#include "run/timeline/streams.h"

static Timeline *timeline_part(const Timeline *whole, guint first, guint end) {
  Timeline *part = timeline_new(), arrays = *part;
  *part = *whole;
  part->tasks = g_array_append_vals(arrays.tasks, timeline_task(whole, first), end - first);
  part->lanes = g_array_append_vals(arrays.lanes, whole->lanes->data, whole->lanes->len);
  part->pieces = arrays.pieces;
  part->steps = arrays.steps;
  for (guint i = 0; i < part->tasks->len; i++) {
    Task *task = &g_array_index(part->tasks, Task, i);
    guint first_piece = part->pieces->len;
    if (task->piece_count)
      g_array_append_vals(part->pieces, task_piece(whole, task, 0), task->piece_count);
    task->first_piece = first_piece;
  }
  for (guint i = 0; i < whole->steps->len; i++) {
    uint32_t start = g_array_index(whole->steps, uint32_t, i);
    if (start >= first && (start < end || end == whole->tasks->len))
      g_array_append_vals(part->steps, &(uint32_t){start - first}, 1);
  }
  if (!first) return part;
  // What the tasks before leave for the device to do.
  Timeline before = *whole;
  before.tasks = &(GArray){whole->tasks->data, first};
  g_autofree Times *times = g_new(Times, first);
  timeline_recall(&before, times, &part->backlog);
  return part;
}

Detail *detail_new_empty(void) {
  Detail *detail = g_rc_box_new0(Detail);
  detail->timeline = timeline_new();
  GArray **lists[] = {&detail->sites, &detail->kernels, &detail->lanes, &detail->fixes};
  for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
    *lists[i] = g_array_new(FALSE, TRUE, sizeof(Label));
  return detail;
}

// Changes an id of the log into an index of `labels`, and returns the label if it is new.
static Label *renumber(GHashTable *known, GArray *labels, uint32_t *id) {
  void *index = NULL;
  bool is_new = !g_hash_table_lookup_extended(known, GUINT_TO_POINTER(*id), NULL, &index);
  if (is_new) g_hash_table_insert(known, GUINT_TO_POINTER(*id), GUINT_TO_POINTER(labels->len));
  *id = is_new ? labels->len : GPOINTER_TO_UINT(index);
  return is_new ? &g_array_index(g_array_set_size(labels, *id + 1), Label, *id) : NULL;
}

Detail *detail_new(const Timeline *timeline, guint first, guint end, const Process *process,
                   Kernels *kernels) {
  Detail *detail = detail_new_empty();
  timeline_free(detail->timeline);
  detail->timeline = timeline_part(timeline, first, end);
  g_autoptr(GHashTable) sites = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) launched = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < detail->timeline->tasks->len; i++) {
    Task *task = &g_array_index(detail->timeline->tasks, Task, i);
    uint32_t site = task->site, kernel = task->kernel;
    Label *label = renumber(sites, detail->sites, &task->site);
    if (label) {
      *label = (Label){g_intern_string(process_site(process, site)->call),
                       frame_keep(site_place(process, site))};
    }
    label = renumber(launched, detail->kernels, &task->kernel);
    if (label) label->name = g_intern_string(kernels_name(kernels, kernel));
  }
  for (guint lane = 0; lane < timeline->lanes->len; lane++) {
    // Names are kept for good, and a program may make a stream for each request.
    enum { NAMED_STREAMS = 1024 };
    const Lane *own = timeline_lane(timeline, lane);
    g_autofree char *name = own->stream <= NAMED_STREAMS || own->kind == LANE_LEGACY
                                ? stream_describe(process, own->stream)
                                : g_strdup_printf("new stream %u of GPU %d", lane + 1, own->device);
    g_array_append_vals(detail->lanes, &(Label){g_intern_string(name), NULL}, 1);
  }
  return detail;
}

Detail *detail_ref(Detail *detail) {
  return g_rc_box_acquire(detail);
}

static void detail_clear(void *box) {
  Detail *detail = box;
  timeline_free(detail->timeline);
  g_array_unref(detail->sites);
  g_array_unref(detail->kernels);
  g_array_unref(detail->lanes);
  g_array_unref(detail->fixes);
}

void detail_unref(Detail *detail) {
  g_rc_box_release_full(detail, detail_clear);
}

static void rename_fix(uint32_t *fix, const uint32_t *ids, guint count) {
  *fix = *fix < count ? ids[*fix] : 0;
}

Timeline *detail_timeline_for(const Detail *detail, const Analysis *analysis) {
  g_autoptr(GHashTable) by_key = g_hash_table_new(NULL, NULL);
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Stall *stall = analysis->stalls->pdata[id];
    g_hash_table_insert(by_key, (void *)stall->key, GUINT_TO_POINTER(id));
  }
  guint count = detail->fixes->len;
  g_autofree uint32_t *ids = g_new0(uint32_t, count + 1);
  for (guint i = 0; i < count; i++) {
    const char *key = detail_label(detail->fixes, i)->name;
    if (key) ids[i] = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, key));
  }
  Timeline *timeline = timeline_part(detail->timeline, 0, detail->timeline->tasks->len);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    Task *task = &g_array_index(timeline->tasks, Task, i);
    uint32_t *fixes[] = {&task->stall, &task->waste, &task->serves, &task->cause};
    for (size_t j = 0; j < G_N_ELEMENTS(fixes); j++) rename_fix(fixes[j], ids, count);
  }
  for (guint i = 0; i < timeline->pieces->len; i++)
    rename_fix(&g_array_index(timeline->pieces, Piece, i).fix, ids, count);
  return timeline;
}
