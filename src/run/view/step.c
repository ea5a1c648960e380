// Draws the step of median length as lanes of boxes: [start, end, kind, label, count]. Boxes too
// thin to see are merged, so that the page stays small whatever the step holds.
#include <math.h>

#include "report/escape.h"
#include "run/view/view.h"

enum { RESOLUTION = 2000 };  // boxes across a lane, at most

typedef struct {
  const Scene *scene;
  json_t *labels, *label_ids;
  uint32_t first, end;  // the step's tasks
  uint8_t host;         // whose step it is; the others drift away from it once they are fixed
  // Of the view being drawn.
  const Times *times;
  bool fixed;
  double origin, lag, length;
  json_t *idle_lane;
} Painter;

// A box's class on the page, and its label.
typedef struct {
  const char *kind;
  json_int_t label;
} Paint;

const LedgerRow *task_stall_row(const Scene *scene, const Task *task) {
  const LedgerRow *row = ledger_row_of(scene->ledger, task->stall ? task->stall : task->waste);
  return row && row->stall->finding && !rule_is_idle_cause(row->rule) ? row : NULL;
}

static const Task *task_at(const Painter *painter, uint32_t index) {
  return timeline_task(painter->scene->replay->timeline, index);
}

// A label is a name, a line with its text, and the index of a finding or -1.
static json_int_t label_of(Painter *painter, const char *name, const Frame *frame, int finding) {
  g_autofree char *place = frame ? frame_describe(frame) : g_strdup("");
  g_autofree char *words = g_strdup_printf("%s %s %d", name, place, finding);
  g_autofree char *key = g_utf8_make_valid(words, -1);
  const json_t *known = json_object_get(painter->label_ids, key);
  if (known) return json_integer_value(known);
  json_array_append_new(
      painter->labels,
      json_pack("[o,o,o,i]", json_text(name), json_text(place),
                json_text(frame ? source_line(frame->path, frame->line) : ""), finding));
  json_int_t id = (json_int_t)json_array_size(painter->labels) - 1;
  json_object_set_new(painter->label_ids, key, json_integer(id));
  return id;
}

static Paint paint_of_row(Painter *painter, const LedgerRow *row) {
  if (!row) return (Paint){"unexplained", label_of(painter, "unexplained", NULL, -1)};
  g_autofree char *name = g_strdup_printf("%s: %s", row->rule, row->phrase);
  Frame frame = {.path = row->path, .line = row->line, .offset = row->offset};
  return (Paint){rule_is_idle_cause(row->rule) ? row->rule : "stall",
                 label_of(painter, name, &frame, row_finding_index(painter->scene, row))};
}

static Paint paint_of_fix(Painter *painter, uint32_t fix, PhaseKind phase) {
  if (phase == PHASE_BETWEEN_REQUESTS)
    return (Paint){"unexplained", label_of(painter, PHASE_NAMES[phase], NULL, -1)};
  return paint_of_row(painter, ledger_row_of(painter->scene->ledger, fix));
}

static Paint paint_of_task(Painter *painter, const char *kind, const Task *task, bool on_host) {
  const Detail *detail = painter->scene->replay->detail;
  const Label *site = detail_label(detail->sites, task->site);
  const char *name = on_host ? site->name : detail_work_name(detail, task);
  return (Paint){kind, label_of(painter, name, site->place, -1)};
}

// Clips a box to the step. False if nothing is left, or if it joined the box before.
static bool needs_box(const Painter *painter, json_t *lane, double *start, double *end,
                      bool stands_out) {
  *start = MAX(*start - painter->origin, 0);
  *end = MIN(*end - painter->origin, painter->length);
  if (*end <= *start) return false;
  json_t *last = json_array_get(lane, json_array_size(lane) - 1);
  bool thin =
      last && *end - json_number_value(json_array_get(last, 0)) < painter->length / RESOLUTION;
  if (!thin || (stands_out && !g_str_equal(json_string_value(json_array_get(last, 2)), "stall")))
    return true;
  json_real_set(json_array_get(last, 1), round(*end * 100) / 100);
  json_integer_set(json_array_get(last, 4), json_integer_value(json_array_get(last, 4)) + 1);
  return false;
}

static void add_box(json_t *lane, double start, double end, Paint paint) {
  json_array_append_new(lane, json_pack("[f,f,s,I,i]", round(start * 100) / 100,
                                        round(end * 100) / 100, paint.kind, paint.label, 1));
}

static json_t *add_lane(json_t *lanes, const char *name, bool idle) {
  json_t *boxes = json_array();
  json_array_append_new(
      lanes, json_pack("{s:o,s:b,s:o}", "name", json_text(name), "idle", idle, "boxes", boxes));
  return boxes;
}

static void draw_gap(Painter *painter, json_t *lane, const Task *task, double call_start) {
  double at = call_start - task->gap;
  for (uint32_t i = 0; i < task->piece_count; i++) {
    const Piece *piece = task_piece(painter->scene->replay->timeline, task, i);
    double start = at, end = at += piece->length;
    if (needs_box(painter, lane, &start, &end, false))
      add_box(lane, start, end, paint_of_fix(painter, piece->fix, piece->phase));
  }
}

char *host_name(const Timeline *timeline, unsigned host) {
  return timeline->hosts.count > 1
             ? g_strdup_printf("GPU %d's thread", timeline->hosts.devices[host])
             : g_strdup("host");
}

static void draw_host(Painter *painter, json_t *lanes, unsigned host) {
  const Timeline *timeline = painter->scene->replay->timeline;
  g_autofree char *name = host_name(timeline, host);
  json_t *lane = add_lane(lanes, name, false);
  bool own = host == painter->host;
  for (uint32_t i = own ? painter->first : 0; i < (own ? painter->end : timeline->tasks->len);
       i++) {
    const Task *task = task_at(painter, i);
    if (task->host != host) continue;
    double start = painter->times[i].call_start, end = painter->times[i].call_end;
    if (!painter->fixed) draw_gap(painter, lane, task, start);
    const LedgerRow *stall =
        task->stall || task->waste ? task_stall_row(painter->scene, task) : NULL;
    if (!needs_box(painter, lane, &start, &end, stall && !painter->fixed)) continue;
    add_box(lane, start, end,
            stall && !painter->fixed
                ? paint_of_row(painter, stall)
                : paint_of_task(painter, task_waits(task) && !stall ? "wait" : "call", task, true));
  }
}

static void draw_streams(Painter *painter, json_t *lanes) {
  const Timeline *timeline = painter->scene->replay->timeline;
  g_autofree json_t **boxes = g_new0(json_t *, timeline->lanes->len);
  for (uint32_t i = 0; i < timeline->tasks->len; i++) {
    const Task *task = task_at(painter, i);
    double start = painter->times[i].start - painter->lag,
           end = painter->times[i].end - painter->lag;
    if (end <= MAX(start, painter->origin) || start >= painter->origin + painter->length ||
        task->op == OP_HOST_FUNCTION || (painter->fixed && task->host != painter->host))
      continue;
    if (!boxes[task->lane]) {
      const char *name = detail_label(painter->scene->replay->detail->lanes, task->lane)->name;
      boxes[task->lane] = add_lane(lanes, name, false);
    }
    if (needs_box(painter, boxes[task->lane], &start, &end, false))
      add_box(boxes[task->lane], start, end,
              paint_of_task(painter, task->op == OP_COPY ? "copy" : "work", task, false));
  }
}

// Neighbours with one cause are one gap.
static void draw_stretch(void *data, const Stretch *stretch) {
  Painter *painter = data;
  json_t *lane = painter->idle_lane;
  double start = stretch->start - painter->lag, end = stretch->end - painter->lag;
  if (stretch->busy || !needs_box(painter, lane, &start, &end, false)) return;
  Paint paint = paint_of_fix(painter, stretch->fix, stretch->phase);
  json_t *last = json_array_get(lane, json_array_size(lane) - 1);
  if (last && json_integer_value(json_array_get(last, 3)) == paint.label &&
      start - json_number_value(json_array_get(last, 1)) < 0.02)
    json_real_set(json_array_get(last, 1), round(end * 100) / 100);
  else
    add_box(lane, start, end, paint);
}

static void draw_idle(Painter *painter, json_t *lanes) {
  const Profile *profile = painter->scene->ledger->profile;
  for (guint i = 0; i < profile->devices->len; i++) {
    IdleState state = {.device = profile_device(profile, i)->state.device};
    // The picture can't tell a collective's wait from its transfer, so it goes by the larger.
    const RankRow *rank = painter->scene->rank;
    if (rank && rank->wait_us > rank->transfer_us)
      state.in_collectives = painter->scene->ledger->collectives;
    g_autofree char *name = profile->devices->len > 1 ? g_strdup_printf("GPU %d idle", state.device)
                                                      : g_strdup("GPU idle");
    painter->idle_lane = add_lane(lanes, name, true);
    idle_charge(&state, painter->scene->replay->timeline, painter->times, draw_stretch, painter);
  }
}

static double queue_end(const Painter *painter, uint32_t before) {
  double end = 0;
  for (uint32_t i = 0; i < before; i++)
    if (task_at(painter, i)->host == painter->host) end = MAX(end, painter->times[i].end);
  return end;
}

// A server's step is drawn from when its request came. The rest of the gap may be fixed away.
static double time_before_request(const Timeline *timeline, uint32_t first, bool fixed) {
  const Task *task = first < timeline->tasks->len ? timeline_task(timeline, first) : NULL;
  double at = 0, before = 0;
  for (uint32_t i = 0; task && i < task->piece_count; i++) {
    const Piece *piece = task_piece(timeline, task, i);
    at += piece->length;
    if (piece->phase == PHASE_BETWEEN_REQUESTS) before = fixed ? before + piece->length : at;
  }
  return before;
}

// A host that never waits runs steps ahead of the device. Then each is drawn from its own start of
// the step.
static json_t *draw_view(Painter *painter, const Times *times, bool fixed) {
  painter->times = times;
  painter->fixed = fixed;
  const Timeline *timeline = painter->scene->replay->timeline;
  painter->origin = timeline_host_end(timeline, times, painter->host, painter->first) +
                    time_before_request(timeline, painter->first, fixed);
  painter->length =
      timeline_host_end(timeline, times, painter->host, painter->end) - painter->origin;
  double backlog = queue_end(painter, painter->first) - painter->origin;
  painter->lag = backlog > painter->length ? backlog : 0;
  if (painter->lag > 0)
    painter->length =
        MAX(painter->length, queue_end(painter, painter->end) - painter->origin - painter->lag);
  json_t *lanes = json_array();
  for (unsigned host = 0; host < timeline->hosts.count; host++)
    if (!fixed || host == painter->host) draw_host(painter, lanes, host);
  draw_streams(painter, lanes);
  if (!fixed) draw_idle(painter, lanes);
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

// The segment's first and last steps have no neighbour on one side, so they are the last choice.
static Step median_step(const Replay *replay) {
  const GArray *starts = replay->timeline->steps;
  g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
  for (guint i = starts->len > 2; i + 1 < starts->len; i++) {
    Step step = {0, g_array_index(starts, uint32_t, i), g_array_index(starts, uint32_t, i + 1)};
    if (step.first >= step.end) continue;
    uint8_t host = timeline_task(replay->timeline, step.first)->host;
    step.length = timeline_host_end(replay->timeline, replay->now, host, step.end) -
                  timeline_host_end(replay->timeline, replay->now, host, step.first) -
                  time_before_request(replay->timeline, step.first, false);
    if (step.length > 0) g_array_append_val(steps, step);
  }
  g_array_sort(steps, shortest_first);
  return steps->len ? g_array_index(steps, Step, steps->len / 2)
                    : (Step){0, 0, replay->timeline->tasks->len};
}

char *landmark_title(const Scene *scene, DetailKind kind) {
  static const char *const WORDS[DETAIL_KINDS] = {
      [DETAIL_FIRST] = "first steady", [DETAIL_LATEST] = "latest", [DETAIL_SLOWEST] = "slowest"};
  return g_strdup_printf("the %s step: %lu", WORDS[kind], scene->landmarks[kind]->detail->step + 1);
}

static Step landmark_step(const Replay *replay) {
  const Timeline *timeline = replay->timeline;
  uint64_t wanted =
      timeline_task(timeline, 0)->step + replay->detail->step - replay->detail->first_step;
  Step step = {0};
  while (step.first + 1 < timeline->tasks->len &&
         timeline_task(timeline, step.first)->step < wanted)
    step.first++;
  for (step.end = step.first + 1;
       step.end < timeline->tasks->len && timeline_task(timeline, step.end)->step == wanted;)
    step.end++;
  return step;
}

// They share the typical step's labels.
static json_t *landmarks_json(Painter painter) {
  const Scene *scene = painter.scene;
  json_t *list = json_array();
  for (int kind = 0; kind < DETAIL_KINDS; kind++) {
    if (!scene->landmarks[kind]) continue;
    Scene own = *scene;
    own.replay = scene->landmarks[kind];
    Step step = landmark_step(own.replay);
    painter.scene = &own;
    painter.host = timeline_task(own.replay->timeline, step.first)->host;
    painter.first = step.first;
    painter.end = step.end;
    g_autofree char *title = landmark_title(scene, kind);
    json_array_append_new(list, json_pack("{s:s,s:o}", "title", title, "now",
                                          draw_view(&painter, own.replay->now, false)));
  }
  return list;
}

json_t *typical_step_json(const Scene *scene) {
  const Replay *replay = scene->replay;
  if (!replay) return json_null();
  Step step = median_step(replay);
  Painter painter = {.scene = scene,
                     .labels = json_array(),
                     .label_ids = json_object(),
                     .host = timeline_task(replay->timeline, step.first)->host,
                     .first = step.first,
                     .end = step.end};
  json_t *now = draw_view(&painter, replay->now, false);
  json_t *fixed =
      replay->fixed_us < replay->now_us ? draw_view(&painter, replay->fixed, true) : json_null();
  json_t *landmarks = landmarks_json(painter);
  json_decref(painter.label_ids);
  return json_pack("{s:o,s:o,s:o,s:o}", "labels", painter.labels, "now", now, "fixed", fixed,
                   "landmarks", landmarks);
}
