// A timeline's arrays are saved as they lie in memory, compressed. So only a gpuguard with the same
// layout reads them back, and it checks every index.
#include <lz4.h>
#include <math.h>

#include "run/profile/detail.h"
#include "run/profile/shape.h"

enum { MOST_BYTES = 64 << 20 };

// clang-format off
static const Shape LABEL_SHAPE = SHAPE(Label, NULL,
    FIELD(Label, name, FIRST),
    FIELD(Label, place, FIRST));

static const Shape DETAIL_SHAPE = SHAPE(Detail, NULL,
    LIST(Detail, sites, FIRST, LABEL_SHAPE),
    LIST(Detail, kernels, FIRST, LABEL_SHAPE),
    LIST(Detail, lanes, FIRST, LABEL_SHAPE),
    LIST(Detail, fixes, FIRST, LABEL_SHAPE),
    FIELD(Detail, first_step, FIRST),
    FIELD(Detail, step, FIRST),
    FIELD(Detail, step_us, FIRST));

static const Shape INT_SHAPE = SHAPE(int, NULL, {"is", 0, TYPE_INT, FIRST, NULL, 0});

static const Shape TIMELINE_SHAPE = SHAPE(Timeline, NULL,
    FIELD(Timeline, slot_count, FIRST),
    FIELD(Timeline, hosts.count, FIRST),
    STRUCTS(Timeline, hosts.devices, FIRST, INT_SHAPE, MAX_HOSTS),
    REALS(Timeline, host_starts, FIRST),
    REALS(Timeline, backlog, FIRST));
// clang-format on

static json_t *array_json(GArray *array) {
  guint element = g_array_get_element_size(array);
  int size = (int)(array->len * element), room = LZ4_compressBound(size);
  g_autofree char *packed = g_malloc(room);
  g_autofree char *text = g_base64_encode(
      (guchar *)packed, size ? LZ4_compress_default(array->data, packed, size, room) : 0);
  return json_pack("[iis]", element, array->len, text);
}

static bool array_read(const json_t *json, GArray *array) {
  int element, count;
  const char *text;
  if (json_unpack((json_t *)json, "[iis]", &element, &count, &text) != 0 ||
      element != (int)g_array_get_element_size(array) || count < 0 || count > MOST_BYTES / element)
    return false;
  gsize size = 0;
  g_autofree char *packed = (char *)g_base64_decode(text, &size);
  g_array_set_size(array, count);
  return !count ||
         LZ4_decompress_safe(packed, array->data, (int)size, count * element) == count * element;
}

json_t *detail_to_json(const Detail *detail) {
  const Timeline *timeline = detail->timeline;
  return json_pack("[oooooo]", shape_to_json(&DETAIL_SHAPE, detail),
                   shape_to_json(&TIMELINE_SHAPE, timeline), array_json(timeline->tasks),
                   array_json(timeline->pieces), array_json(timeline->steps),
                   array_json(timeline->lanes));
}

static bool is_time(double us) {
  return fabs(us) < 1e12;
}

static bool task_is_sound(const Detail *detail, const Task *task) {
  const Timeline *timeline = detail->timeline;
  bool has_lane = task->lane < timeline->lanes->len ||
                  (!task->lane && (task->kind == TASK_HOST || task->kind == TASK_WAIT_ALL ||
                                   task->kind == TASK_WAIT_SLOT));
  return has_lane && task->host < timeline->hosts.count && task->kind <= TASK_WAIT_ALL &&
         task->phase < PHASE_COUNT && task->slot < timeline->slot_count &&
         task->site < detail->sites->len && task->kernel < detail->kernels->len &&
         (uint64_t)task->first_piece + task->piece_count <= timeline->pieces->len &&
         is_time(task->gap) && is_time(task->call) && is_time(task->waited) &&
         is_time(task->device) && is_time(task->device_fixed);
}

static bool is_sound(const Detail *detail) {
  const Timeline *timeline = detail->timeline;
  bool sound = timeline->tasks->len && timeline->hosts.count <= MAX_HOSTS &&
               timeline->lanes->len <= MAX_LANES && timeline->lanes->len == detail->lanes->len &&
               timeline->slot_count <= MAX_SLOTS + 1;
  for (guint i = 0; i < detail->sites->len; i++)
    sound &= detail_label(detail->sites, i)->name && detail_label(detail->sites, i)->place;
  for (guint i = 0; i < timeline->tasks->len; i++)
    sound &= task_is_sound(detail, timeline_task(timeline, i));
  for (guint i = 0; i < timeline->pieces->len; i++) {
    const Piece *piece = &g_array_index(timeline->pieces, Piece, i);
    sound &= piece->phase < PHASE_COUNT && is_time(piece->length);
  }
  for (guint i = 0; i < timeline->steps->len; i++)
    sound &= g_array_index(timeline->steps, uint32_t, i) <= timeline->tasks->len;
  return sound;
}

Detail *detail_from_json(const json_t *json) {
  Detail *detail = detail_new_empty();
  Timeline *timeline = detail->timeline;
  if (shape_from_json(&DETAIL_SHAPE, detail, json_array_get(json, 0), NULL) &&
      shape_from_json(&TIMELINE_SHAPE, timeline, json_array_get(json, 1), NULL) &&
      array_read(json_array_get(json, 2), timeline->tasks) &&
      array_read(json_array_get(json, 3), timeline->pieces) &&
      array_read(json_array_get(json, 4), timeline->steps) &&
      array_read(json_array_get(json, 5), timeline->lanes) && is_sound(detail))
    return detail;
  detail_unref(detail);
  return NULL;
}
