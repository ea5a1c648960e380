#include "run/rules/memory/courses.h"

typedef struct {
  int64_t first, now, highest;
  uint64_t rose, fell;  // the last step with a new high, and with half of the gain gone or more
  uint32_t site;
  Stairs stairs;
} Course;

struct Courses {
  const Process *process;
  GHashTable *by_place, *by_site;  // of Course; the first owns them
  uint64_t changes;                // of the store, when it was last read
  BlockCounts blocks;              // likewise
};

Courses *courses_new(const Process *process) {
  Courses courses = {process, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                     .by_site = g_hash_table_new(NULL, NULL)};
  return g_memdup2(&courses, sizeof courses);
}

void courses_free(Courses *courses) {
  g_hash_table_unref(courses->by_site);
  g_hash_table_unref(courses->by_place);
  g_free(courses);
}

static Course *course_of(const Courses *courses, uint32_t site) {
  Course *course = g_hash_table_lookup(courses->by_site, GUINT_TO_POINTER(site));
  if (course) return course;
  void *place = (void *)site_place_key(courses->process, site);
  if (!(course = g_hash_table_lookup(courses->by_place, place))) {
    g_hash_table_insert(courses->by_place, place, course = g_new0(Course, 1));
    course->site = site;
    course->stairs.blocks = courses->blocks;
  }
  g_hash_table_insert(courses->by_site, GUINT_TO_POINTER(site), course);
  return course;
}

void courses_note(Courses *courses, const Store *store, Moment now) {
  if (store->changes == courses->changes) return;
  courses->changes = store->changes;
  GHashTableIter all;
  g_hash_table_iter_init(&all, store->by_site);
  for (void *site, *bytes; g_hash_table_iter_next(&all, &site, &bytes);)
    course_of(courses, GPOINTER_TO_UINT(site))->now += (int64_t)GPOINTER_TO_SIZE(bytes);
  g_hash_table_iter_init(&all, courses->by_place);
  for (void *element; g_hash_table_iter_next(&all, NULL, &element);) {
    Course *course = element;
    if (!now.step) course->first = course->highest = course->now;
    int64_t gain = course->now - course->first, most = course->highest - course->first;
    if (gain > most) course->rose = now.step;
    if (most > 0 && 2 * gain <= most) course->fell = now.step;
    course->highest = MAX(course->highest, course->now);
    stairs_note(&course->stairs, course->now, store, now);
    course->now = 0;
  }
  courses->blocks = store->blocks;
}

static int fastest_first(const void *a, const void *b) {
  const Climber *one = a, *other = b;
  double lead = one->pace.bytes / one->pace.steps - other->pace.bytes / other->pace.steps;
  return lead ? (lead < 0) - (lead > 0) : (one->site > other->site) - (one->site < other->site);
}

GArray *courses_climbing(const Courses *courses, const Store *store, Moment latest) {
  GArray *climbers = g_array_new(FALSE, FALSE, sizeof(Climber));
  GHashTableIter all;
  g_hash_table_iter_init(&all, courses->by_place);
  for (void *element; g_hash_table_iter_next(&all, NULL, &element);) {
    const Course *course = element;
    Climber climber = {course->site, course->first, course->stairs.held,
                       stairs_pace(&course->stairs, store, latest)};
    if (climber.pace.steps) g_array_append_val(climbers, climber);
  }
  g_array_sort(climbers, fastest_first);
  return climbers;
}

static bool is_rising(const Courses *courses, const Holder *holder, uint64_t steps,
                      uint64_t recent) {
  const Course *course = course_of(courses, holder->site);
  return holder->bytes > 0 && course->rose + recent >= steps && course->fell < steps / 2;
}

void courses_keep_rising(const Courses *courses, GArray *holders, uint64_t steps, uint64_t recent) {
  guint kept = 0;
  for (guint i = 0; i < holders->len; i++) {
    Holder holder = g_array_index(holders, Holder, i);
    if (is_rising(courses, &holder, steps, recent)) g_array_index(holders, Holder, kept++) = holder;
  }
  if (kept) g_array_set_size(holders, kept);
}
