#include "run/profile/bookmark.h"

#include "log/samples.h"

// clang-format off
static const Shape NAME_SHAPE = SHAPE(uint32_t, NULL, {"name", 0, TYPE_U32, BY_JOIN, NULL, 0});

static const Shape CLOCK_SHAPE = SHAPE(LogFinish, NULL,
    FIELD(LogFinish, clock, BY_JOIN),
    FIELD(LogFinish, marked_ns, BY_JOIN),
    {"start_ns", offsetof(LogFinish, start_ns), TYPE_U64, BY_JOIN, NULL, 0});

const Shape BOOKMARK_SHAPE = SHAPE(Bookmark, NULL,
    FIELD(Bookmark, offset, BY_JOIN),
    FIELD(Bookmark, lasting, BY_JOIN),
    FIELD(Bookmark, open_loop, BY_JOIN),
    FIELD(Bookmark, threads, BY_JOIN),
    FIELD(Bookmark, has_regions, BY_JOIN),
    LIST(Bookmark, open_regions, BY_JOIN, NAME_SHAPE),
    LIST(Bookmark, clock_marks, BY_JOIN, CLOCK_SHAPE));
// clang-format on

static void assign(GArray *to, const GArray *from) {
  g_array_append_vals(g_array_set_size(to, 0), from->data, from->len);
}

void bookmark_set(Bookmark *bookmark, const Process *process) {
  bookmark->threads = process->thread_count;
  bookmark->has_regions = process->has_regions;
  assign(bookmark->open_regions, process->open_regions);
  assign(bookmark->clock_marks, process->clock_marks);
}

void bookmark_apply(const Bookmark *bookmark, Process *process) {
  process->thread_count = MIN(bookmark->threads, UINT16_MAX);
  process->has_regions = bookmark->has_regions;
  assign(process->clock_marks, bookmark->clock_marks);
  for (guint i = 0; i < bookmark->open_regions->len; i++) {
    uint32_t name = g_array_index(bookmark->open_regions, uint32_t, i);
    if (name < process->strings->len) g_array_append_val(process->open_regions, name);
  }
}
