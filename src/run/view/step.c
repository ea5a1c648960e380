// Draws the step of median length as lanes of boxes: [start, end, kind, label, count]. Boxes too
// thin to see are merged, so that the page stays small whatever the step holds.
#include <math.h>

#include "report/escape.h"
#include "run/symbols/stacks.h"
#include "run/timeline/streams.h"
#include "run/view/view.h"

enum { RESOLUTION = 2000 };  // boxes across a lane, at most
typedef enum { BOX_CALL, BOX_WAIT, BOX_STALL, BOX_WORK, BOX_COPY, BOX_IDLE, BOX_BLAMED } BoxKind;

typedef struct {
  const Scene *scene;
  json_t *labels, *label_ids;
  uint32_t first, end;  // the step's tasks
  // Of the view being drawn.
  const Times *times;
  bool fixed;
  double origin, lag, length;
} Painter;

const char *task_name(const Scene *scene, const Task *task) {
  const char *kernel = kernels_name(scene->kernels, task->kernel);
  return kernel ? kernel : process_site(scene->replay->process, task->site)->call;
}

const Finding *task_finding(const Scene *scene, const Task *task) {
  const Stall *stall = scene->analysis->stalls->pdata[task->stall ? task->stall : task->waste];
  return stall ? stall->finding : NULL;
}

static const Task *task_at(const Painter *painter, uint32_t index) {
  return timeline_task(painter->scene->replay->timeline, index);
}

// A label is a name, a line with its text, and the index of a finding or -1.
static json_int_t label_of(Painter *painter, uint32_t index, bool on_host) {
  const Scene *scene = painter->scene;
  const Task *task = task_at(painter, index);
  g_autofree char *key =
      g_strdup_printf("%u %u %u %d", task->site, task->kernel, task->stall, on_host);
  const json_t *known = json_object_get(painter->label_ids, key);
  if (known) return json_integer_value(known);
  const Finding *cause = task_finding(scene, task);
  const Frame *frame = site_place(scene->replay->process, task->site);
  Frame at_finding = {.path = cause ? g_intern_string(cause->path) : NULL,
                      .line = cause ? cause->line : 0};
  if (at_finding.line) frame = &at_finding;
  g_autofree char *place = frame_describe(frame);
  guint finding;
  bool found = g_ptr_array_find(scene->analysis->report->findings, cause, &finding);
  const char *name =
      on_host ? process_site(scene->replay->process, task->site)->call : task_name(scene, task);
  json_array_append_new(painter->labels, json_pack("[o,o,o,i]", json_text(name), json_text(place),
                                                   json_text(source_line(frame->path, frame->line)),
                                                   found ? (int)finding : -1));
  json_int_t id = (json_int_t)json_array_size(painter->labels) - 1;
  json_object_set_new(painter->label_ids, key, json_integer(id));
  return id;
}

static void add_box(Painter *painter, json_t *lane, double start, double end, BoxKind kind,
                    uint32_t task) {
  start = MAX(start - painter->origin, 0);
  end = MIN(end - painter->origin, painter->length);
  if (end <= start) return;
  json_t *last = json_array_get(lane, json_array_size(lane) - 1);
  double grain = painter->length / RESOLUTION;
  bool thin = last && end - json_number_value(json_array_get(last, 0)) < grain;
  if (thin && (kind != BOX_STALL || json_integer_value(json_array_get(last, 2)) == BOX_STALL)) {
    json_real_set(json_array_get(last, 1), round(end * 100) / 100);
    json_integer_set(json_array_get(last, 4), json_integer_value(json_array_get(last, 4)) + 1);
    return;
  }
  bool on_host = kind <= BOX_STALL || kind == BOX_BLAMED;
  json_array_append_new(
      lane, json_pack("[f,f,i,I,i]", round(start * 100) / 100, round(end * 100) / 100, kind,
                      label_of(painter, task, on_host), 1));
}

static json_t *add_lane(json_t *lanes, const char *name) {
  json_t *boxes = json_array();
  json_array_append_new(lanes, json_pack("{s:o,s:o}", "name", json_text(name), "boxes", boxes));
  return boxes;
}

static bool stalls_here(const Painter *painter, uint32_t index) {
  return !painter->fixed && task_finding(painter->scene, task_at(painter, index));
}

static void draw_host(Painter *painter, json_t *lanes) {
  json_t *lane = add_lane(lanes, "host");
  for (uint32_t i = painter->first; i < painter->end; i++) {
    bool waits =
        task_waits(task_at(painter, i)) && !task_finding(painter->scene, task_at(painter, i));
    BoxKind kind = stalls_here(painter, i) ? BOX_STALL : waits ? BOX_WAIT : BOX_CALL;
    add_box(painter, lane, painter->times[i].call_start, painter->times[i].call_end, kind, i);
  }
}

static void draw_streams(Painter *painter, json_t *lanes) {
  const Timeline *timeline = painter->scene->replay->timeline;
  g_autofree json_t **boxes = g_new0(json_t *, timeline->streams->len);
  for (uint32_t i = 0; i < timeline->tasks->len; i++) {
    const Task *task = task_at(painter, i);
    double start = painter->times[i].start - painter->lag,
           end = painter->times[i].end - painter->lag;
    if (end <= MAX(start, painter->origin) || start >= painter->origin + painter->length) continue;
    if (!boxes[task->lane]) {
      g_autofree char *name = stream_describe(
          painter->scene->replay->process, g_array_index(timeline->streams, uint32_t, task->lane));
      boxes[task->lane] = add_lane(lanes, name);
    }
    add_box(painter, boxes[task->lane], start, end, task->op == OP_COPY ? BOX_COPY : BOX_WORK, i);
  }
}

// A stall costs the host its lead, and the GPU the gaps that follow. Those are blamed on it until
// they add up to all the time blocked since the last step began; other gaps are the host's
// slowness.
static void draw_idle(Painter *painter, json_t *lanes, double end) {
  const Timeline *timeline = painter->scene->replay->timeline;
  g_autoptr(GArray) gaps = timeline_idle(timeline, painter->times, end);
  json_t *lane = add_lane(lanes, "GPU idle");
  uint32_t seen = painter->first - MIN(painter->first, painter->end - painter->first), culprit = 0;
  double lost_lead = 0;
  for (guint i = 0; i < gaps->len; i++) {
    Idle gap = g_array_index(gaps, Idle, i);
    if (gap.next < seen || gap.next >= timeline->tasks->len) continue;
    for (; seen < gap.next; seen++) {
      if (!stalls_here(painter, seen)) continue;
      lost_lead += painter->times[seen].call_end - painter->times[seen].call_start;
      culprit = seen;
    }
    bool blamed = lost_lead > 0;
    lost_lead = MAX(lost_lead - (gap.end - gap.start), 0);
    add_box(painter, lane, gap.start - painter->lag, gap.end - painter->lag,
            blamed ? BOX_BLAMED : BOX_IDLE, blamed ? culprit : gap.next);
  }
}

static double queue_end(const Painter *painter, uint32_t before) {
  double end = 0;
  for (uint32_t i = 0; i < before; i++) end = MAX(end, painter->times[i].end);
  return end;
}

// A host that never waits runs steps ahead of the device. Then each is drawn from its own start of
// the step.
static json_t *draw_view(Painter *painter, const Times *times, double total, bool fixed) {
  const Timeline *timeline = painter->scene->replay->timeline;
  painter->times = times;
  painter->fixed = fixed;
  painter->origin = times[painter->first].call_start;
  painter->length = (painter->end < timeline->tasks->len ? times[painter->end].call_start : total) -
                    painter->origin;
  bool waits = false;
  for (uint32_t i = painter->first; i < painter->end; i++)
    waits |= task_waits(task_at(painter, i)) &&
             !(fixed && task_finding(painter->scene, task_at(painter, i)));
  painter->lag = waits ? 0 : MAX(queue_end(painter, painter->first) - painter->origin, 0);
  if (painter->lag > 0)
    painter->length =
        MAX(painter->length, queue_end(painter, painter->end) - painter->origin - painter->lag);
  json_t *lanes = json_array();
  draw_host(painter, lanes);
  draw_streams(painter, lanes);
  draw_idle(painter, lanes, total);
  return json_pack("{s:f,s:b,s:o}", "length", painter->length, "ahead", painter->lag > 0, "lanes",
                   lanes);
}

typedef struct {
  double length;
  uint32_t first, end;
} Step;

static int shortest_first(const void *a, const void *b) {
  double first = ((const Step *)a)->length, second = ((const Step *)b)->length;
  return (first > second) - (first < second);
}

// The window's first and last steps have no neighbour on one side, so they are the last choice.
static Step median_step(const Replay *replay) {
  const GArray *starts = replay->timeline->steps;
  g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
  for (guint i = starts->len > 2; i + 1 < starts->len; i++) {
    Step step = {0, g_array_index(starts, uint32_t, i), g_array_index(starts, uint32_t, i + 1)};
    step.length = replay->now[step.end].call_start - replay->now[step.first].call_start;
    if (step.length > 0) g_array_append_val(steps, step);
  }
  g_array_sort(steps, shortest_first);
  return steps->len ? g_array_index(steps, Step, steps->len / 2)
                    : (Step){0, 0, replay->timeline->tasks->len};
}

json_t *typical_step_json(const Scene *scene) {
  const Replay *replay = scene->replay;
  if (!replay || !replay->timeline->tasks->len) return json_null();
  Step step = median_step(replay);
  Painter painter = {.scene = scene,
                     .labels = json_array(),
                     .label_ids = json_object(),
                     .first = step.first,
                     .end = step.end};
  json_t *now = draw_view(&painter, replay->now, replay->now_us, false);
  json_t *fixed = replay->fixed_us < replay->now_us
                      ? draw_view(&painter, replay->fixed, replay->fixed_us, true)
                      : json_null();
  json_decref(painter.label_ids);
  return json_pack("{s:o,s:o,s:o}", "labels", painter.labels, "now", now, "fixed", fixed);
}
