// The replayed segment as two processes, the run and its prediction, each with the host and the
// streams as threads. A long run has a further process for its first, latest and slowest steps.
#include "report/escape.h"
#include "run/symbols/stacks.h"
#include "run/view/view.h"

enum { FIRST_HOST_THREAD = 1, STEP_THREAD = FIRST_HOST_THREAD + MAX_HOSTS, FIRST_LANE_THREAD };

static void append_name(GString *out, int process, int thread, const char *name) {
  g_string_append_printf(
      out,
      ",\n{\"ph\":\"M\",\"pid\":%d,\"tid\":%d,\"name\":\"%s_name\",\"args\":{\"name\":", process,
      thread, thread ? "thread" : "process");
  append_json_string(out, name);
  g_string_append(out, "}}");
}

// Whole nanoseconds, so that rounding never makes neighbours overlap.
static void append_slice(GString *out, int process, int thread, double start, double end,
                         const char *name, const char *place, const char *category) {
  int64_t from = (int64_t)(start * 1e3), length = (int64_t)(end * 1e3) - from;
  g_string_append_printf(
      out,
      ",\n{\"ph\":\"X\",\"pid\":%d,\"tid\":%d,\"cat\":\"%s\",\"ts\":%" G_GINT64_FORMAT
      ".%03d,\"dur\":%" G_GINT64_FORMAT ".%03d,\"name\":",
      process, thread, category, from / 1000, (int)(from % 1000), length / 1000,
      (int)(length % 1000));
  append_json_string(out, name);
  if (place) {
    g_string_append(out, ",\"args\":{\"at\":");
    append_json_string(out, place);
    g_string_append_c(out, '}');
  }
  g_string_append_c(out, '}');
}

static void append_steps(GString *out, int process, const Timeline *timeline, const Times *times) {
  for (guint step = 0; step + 1 < timeline->steps->len; step++) {
    const uint32_t *starts = &g_array_index(timeline->steps, uint32_t, step);
    if (starts[1] < timeline->tasks->len &&
        timeline_task(timeline, starts[0])->host == timeline_task(timeline, starts[1])->host)
      append_slice(out, process, STEP_THREAD, times[starts[0]].call_start,
                   times[starts[1]].call_start, "step", NULL, "step");
  }
}

static void append_gap(GString *out, const Scene *scene, int process, const Task *task,
                       double call_start) {
  double at = call_start - task->gap;
  for (uint32_t i = 0; i < task->piece_count; i++) {
    const Piece *piece = task_piece(scene->replay->timeline, task, i);
    const LedgerRow *row = ledger_row_of(scene->ledger, piece->fix);
    // Lengths are rounded, so a piece keeps clear of its neighbours by a little.
    double start = at + 0.01, end = MIN(at + piece->length, call_start);
    at += piece->length;
    if (row && end > start)
      append_slice(out, process, FIRST_HOST_THREAD + task->host, start, end, row->phrase,
                   row->place, row->rule);
  }
}

static void append_process(GString *out, const Scene *scene, int process, const Times *times) {
  const Timeline *timeline = scene->replay->timeline;
  const Detail *detail = scene->replay->detail;
  for (unsigned host = 0; host < timeline->hosts.count; host++) {
    g_autofree char *name = host_name(timeline, host);
    append_name(out, process, FIRST_HOST_THREAD + (int)host, name);
  }
  append_name(out, process, STEP_THREAD, "steps");
  for (guint lane = 0; lane < timeline->lanes->len; lane++) {
    const char *name = detail_label(detail->lanes, lane)->name;
    append_name(out, process, FIRST_LANE_THREAD + (int)lane, name);
  }
  append_steps(out, process, timeline, times);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    const Task *task = timeline_task(timeline, i);
    const LedgerRow *stall = task->stall || task->waste ? task_stall_row(scene, task) : NULL;
    if (times == scene->replay->now) append_gap(out, scene, process, task, times[i].call_start);
    const Label *site = detail_label(detail->sites, task->site);
    g_autofree char *place = frame_describe(site->place);
    if (times[i].call_end > times[i].call_start)
      append_slice(out, process, FIRST_HOST_THREAD + task->host, times[i].call_start,
                   times[i].call_end, site->name, place, stall ? stall->rule : "call");
    if (times[i].end > times[i].start)
      append_slice(out, process, FIRST_LANE_THREAD + task->lane, times[i].start, times[i].end,
                   detail_work_name(detail, task), place, "work");
  }
}

void view_trace(GString *out, const Scene *scene) {
  g_string_append(
      out,
      "{\"otherData\":{\"schema\":1,\"tool\":\"gpuguard run\"},\"traceEvents\":[\n"
      "{\"ph\":\"M\",\"pid\":1,\"name\":\"process_sort_index\",\"args\":{\"sort_index\":0}}");
  append_name(out, 1, 0, "now (device times are estimated from samples)");
  if (scene->replay) {
    append_process(out, scene, 1, scene->replay->now);
    append_name(out, 2, 0, "predicted, with every fix");
    append_process(out, scene, 2, scene->replay->fixed);
  }
  for (int kind = 0; kind < DETAIL_KINDS; kind++) {
    if (!scene->landmarks[kind]) continue;
    Scene own = *scene;
    own.replay = scene->landmarks[kind];
    g_autofree char *title = landmark_title(scene, kind);
    append_name(out, 2 + kind, 0, title);
    append_process(out, &own, 2 + kind, own.replay->now);
  }
  g_string_append(out, "\n]}\n");
}
