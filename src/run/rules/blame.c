#include "run/rules/blame.h"

#include <string.h>

#include "report/writers.h"
#include "run/rules/advice.h"
#include "run/symbols/frame_names.h"
#include "run/symbols/known_code.h"

static const struct {
  const char *rule, *phrase, *message, *hint;
} CAUSES[] = {
#define IDLE(name, rule, phrase, message, hint) {rule, phrase, message, hint},
#include "run/rules/idle_causes.def"
#undef IDLE
};

static const double small_share = 0.01;

// Of two kinds that a line queues equally often, the first speaks for it.
typedef enum { GRAPHS, KERNELS, COPIES, MEMSETS, WORK_KINDS } WorkKind;

typedef struct {
  double count, device_us;
} Work;

typedef struct {
  Stall *stall;
  const char *rule;
  GPtrArray *ways;  // of Way
  Work work[WORK_KINDS];
  double host_us;  // the weight of all its ways, and of the lines that it speaks for
  uint32_t steps_hit, last_step;
  guint other_lines;
  char *phrase;
} Blame;

// One way in which a line spends its time.
typedef struct {
  Blame *blame;
  Activity example;
  double weight;
  unsigned shared_frames;  // of launches: how many below the place all of them go through
} Way;

struct Blames {
  Analysis *analysis;
  const Process *process;
  Samples *samples;
  GPtrArray *all;  // of Blame, from the Stall `first_id` on
  guint first_id;
  GHashTable *by_line, *ways, *by_activity;
  Way **launches;  // by site
};

static void blame_free(void *element) {
  Blame *blame = element;
  g_ptr_array_unref(blame->ways);
  g_free(blame->phrase);
  g_free(blame);
}

Blames *blames_new(Analysis *analysis, const Process *process, Samples *samples) {
  Blames *blames = g_new(Blames, 1);
  *blames = (Blames){analysis,
                     process,
                     samples,
                     g_ptr_array_new_with_free_func(blame_free),
                     analysis->stalls->len,
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                     g_hash_table_new(NULL, NULL),
                     g_new0(Way *, process->sites->len)};
  return blames;
}

void blames_free(Blames *blames) {
  g_ptr_array_unref(blames->all);
  g_hash_table_unref(blames->by_line);
  g_hash_table_unref(blames->ways);
  g_hash_table_unref(blames->by_activity);
  g_free(blames->launches);
  g_free(blames);
}

static char *frame_key(const char *prefix, const Frame *frame) {
  return g_strdup_printf("%s %s:%d", prefix, frame->path ? frame->path : "",
                         frame->line ? frame->line : (int)frame->offset);
}

static unsigned frames_shared(const Process *process, uint32_t site, uint32_t other) {
  const Stack *a = site_outline(process, site), *b = site_outline(process, other);
  unsigned count = 0;
  for (; count < MIN(a->place, b->place); count++) {
    const Frame *first = &a->frames[a->place - 1 - count],
                *second = &b->frames[b->place - 1 - count];
    if (!first->python || first->path != second->path || first->line != second->line) break;
  }
  return count;
}

// The collector can start anywhere, so all its time is one finding, and its lines are the ways.
static Way *way_for(Blames *blames, Activity activity) {
  const Whereabouts *at = activity.node ? sample_whereabouts(blames->samples, activity.node) : NULL;
  const Frame *place = at ? &at->place : site_place(blames->process, activity.site);
  const Frame *inner = at ? &at->library_line : site_library_line(blames->process, activity.site);
  bool collects = activity.kind == IDLE_COLLECTING;
  const char *rule = CAUSES[activity.kind].rule;
  g_autofree char *line = frame_key(rule, collects ? &(Frame){0} : place);
  Blame *blame = g_hash_table_lookup(blames->by_line, line);
  if (!blame) {
    blame = g_new(Blame, 1);
    *blame = (Blame){analysis_add_stall(blames->analysis, NULL), rule,
                     .ways = g_ptr_array_new_with_free_func(g_free)};
    blame->stall->key = g_intern_string(line);
    g_ptr_array_add(blames->all, blame);
    g_hash_table_insert(blames->by_line, g_strdup(line), blame);
  }
  // Launches are spread over a library's lines, so there the part of the step tells them apart.
  bool launches = activity.kind == IDLE_LAUNCHES;
  unsigned part = launches ? site_python_traits(blames->process, activity.site) &
                                 (CODE_MODEL | CODE_BACKWARD | CODE_OPTIMIZER)
                           : 0;
  g_autofree char *prefix = g_strdup_printf("%s %d %u", line, activity.kind, part);
  g_autofree char *key = frame_key(prefix, collects             ? place
                                           : inner && !launches ? inner
                                                                : &(Frame){0});
  Way *way = g_hash_table_lookup(blames->ways, key);
  if (way && at && at->python_node && way->example.node &&
      !sample_whereabouts(blames->samples, way->example.node)->python_node)
    way->example = activity;
  if (way && launches && place->python)
    way->shared_frames =
        MIN(way->shared_frames, frames_shared(blames->process, way->example.site, activity.site));
  if (way) return way;
  way = g_memdup2(&(Way){blame, activity, 0, G_MAXUINT}, sizeof *way);
  g_ptr_array_add(blame->ways, way);
  g_hash_table_insert(blames->ways, g_steal_pointer(&key), way);
  return way;
}

uint32_t blames_add(Blames *blames, Activity activity, double weight) {
  if (activity.kind == IDLE_UNKNOWN || (!activity.node && !activity.site)) return 0;
  Way *way = NULL;
  if (activity.kind == IDLE_LAUNCHES) {
    Way **known = &blames->launches[activity.site];
    way = *known = *known ? *known : way_for(blames, activity);
  } else {
    uint64_t where =
        activity.node ? (uint64_t)activity.node << 1 : (uint64_t)activity.site << 1 | 1;
    void *key = GSIZE_TO_POINTER(where << 8 | activity.kind);
    way = g_hash_table_lookup(blames->by_activity, key);
    if (!way) g_hash_table_insert(blames->by_activity, key, way = way_for(blames, activity));
  }
  way->weight += weight;
  way->blame->host_us += weight;
  return way->blame->stall->id;
}

static Blame *blame_of(const Blames *blames, uint32_t id) {
  return id - blames->first_id < blames->all->len ? blames->all->pdata[id - blames->first_id]
                                                  : NULL;
}

void blames_count_work(Blames *blames, uint32_t id, Op op, double device_us) {
  Blame *blame = blame_of(blames, id);
  if (!blame) return;
  Work *work = &blame->work[op == OP_LAUNCH         ? KERNELS
                            : op == OP_GRAPH_LAUNCH ? GRAPHS
                            : op == OP_MEMSET       ? MEMSETS
                                                    : COPIES];
  *work = (Work){work->count + 1, work->device_us + device_us};
}

void blames_scale_work(Blames *blames, double scale) {
  for (guint i = 0; i < blames->all->len; i++)
    for (WorkKind kind = GRAPHS; kind < WORK_KINDS; kind++)
      ((Blame *)blames->all->pdata[i])->work[kind].device_us *= scale;
}

void blames_note_step(Blames *blames, uint32_t id, uint32_t step) {
  Blame *blame = blame_of(blames, id);
  if (!blame) return;
  blame->steps_hit += !blame->steps_hit || step != blame->last_step;
  blame->last_step = step;
}

static WorkKind commonest_work(const Blame *blame) {
  WorkKind most = GRAPHS;
  for (WorkKind kind = GRAPHS; kind < WORK_KINDS; kind++)
    if (blame->work[kind].count > blame->work[most].count) most = kind;
  return most;
}

static void append_work(GString *text, const Blame *blame, double steps) {
  static const char *const NAMES[WORK_KINDS][2] = {
      {"graph", "graphs"}, {"kernel", "kernels"}, {"copy", "copies"}, {"memset", "memsets"}};
  WorkKind kind = commonest_work(blame);
  Work work = blame->work[kind];
  if (!work.count) {
    g_string_append(text, "calls the driver");
    return;
  }
  double count = work.count / steps;
  bool is_rare = count <= 0.5;
  g_string_printf(text, count < 9.5 ? "%.2g" : "%.0f", is_rare ? 1 : count);
  g_string_append_printf(text, " %s of ", NAMES[kind][strcmp(text->str, "1") != 0]);
  append_duration(text, work.device_us / work.count);
  if (count >= 1.5) g_string_append(text, " each");
  if (is_rare) g_string_append_printf(text, " in %.0f steps", 1 / count);
}

static char *phrase_of(const Blame *blame, IdleKind kind, double steps) {
  GString *text = g_string_new(CAUSES[kind].phrase);
  if (kind == IDLE_LAUNCHES) append_work(text, blame, steps);
  if (blame->other_lines) {
    g_string_append(text, ", with ");
    append_count(text, blame->other_lines, "other line");
  }
  return g_string_free(text, FALSE);
}

// The path to one launch among many would pass for the cause of them all.
static Finding *finding_on_way(const Way *way, const Stack *stack) {
  unsigned cut = stack->place - MIN(way->shared_frames, stack->place), count = stack->count - cut;
  g_autofree Stack *shared = g_malloc(sizeof *shared + count * sizeof(Frame));
  *shared = (Stack){count, stack->place - cut};
  memcpy(shared->frames, stack->frames + cut, count * sizeof(Frame));
  for (unsigned i = 0; way->example.kind == IDLE_LAUNCHES && i < shared->place; i++)
    shared->frames[i].minor |= shared->frames[i].owner == OWNER_RUNTIME;
  return finding_on(shared, way->blame->rule, SEVERITY_NOTE);
}

// With so little for each of its line's kernels, host work is only the way to the next launch.
static bool lies_between_launches(const Blames *blames, const Stack *stack, double host_us) {
  static const double most_us = 100;
  g_autofree char *key = frame_key(CAUSES[IDLE_LAUNCHES].rule, &stack->frames[stack->place]);
  const Blame *launches = g_hash_table_lookup(blames->by_line, key);
  return launches && host_us < most_us * launches->work[KERNELS].count;
}

static char *hint_for(const Blames *blames, const Way *main, const Stack *stack, double host_us) {
  const Blame *blame = main->blame;
  IdleKind kind = main->example.kind;
  // A wait for the GIL or a core has nothing to do with the code that it meets.
  if (kind == IDLE_GIL || kind == IDLE_CORE) return g_strdup(CAUSES[kind].hint);
  const char *advice = advice_for(blame->rule, stack, NULL).hint;
  g_autofree char *package = advice || kind != IDLE_WORK ? NULL : package_called(stack);
  if (package && lies_between_launches(blames, stack, host_us))
    return g_strdup_printf(
        "this is `%s`'s own Python between its launches, and you can't turn it off. A CUDA graph "
        "skips it, and a larger batch hides it",
        package);
  if (!advice) advice = CAUSES[kind].hint;
  if (kind != IDLE_COMPILING || blame->steps_hit > 1) return g_strdup(advice);
  return g_strconcat(
      "if this is only the line's first use, it won't come again, and one call in the warm-up "
      "takes it out of the steps. Otherwise, ",
      advice, NULL);
}

static Finding *finding_for(const Blames *blames, Blame *blame, double steps) {
  const Way *main = blame->ways->pdata[0];
  double total = 0;
  for (guint i = 0; i < blame->ways->len; i++) {
    const Way *way = blame->ways->pdata[i];
    total += way->weight;
    if (way->weight > main->weight) main = way;
  }
  Activity example = main->example;
  g_autofree Stack *sampled = example.node ? sample_stack(blames->samples, example.node) : NULL;
  const Stack *stack = sampled ? sampled : site_stack(blames->process, example.site);
  Finding *finding = finding_on_way(main, stack);
  g_free(blame->phrase);
  blame->phrase = phrase_of(blame, example.kind, steps);
  GString *message = g_string_new("");
  const char *inner = json_string_value(json_object_get(finding->extra, "library_line"));
  if (inner && example.kind != IDLE_LAUNCHES && 2 * main->weight > total) {
    const char *file = file_label(inner);
    g_string_printf(message, "in %s, ", file);
    g_autofree char *plain = example.kind == IDLE_WORK ? blame->phrase : NULL;
    if (plain) blame->phrase = g_strdup_printf("%s, in %s", plain, file);
  } else {
    json_object_del(finding->extra, "library_line");
  }
  Work work = blame->work[commonest_work(blame)];
  bool keeps_up = 2 * blame->host_us < work.device_us;
  g_string_append(message, CAUSES[keeps_up ? IDLE_LATE_LAUNCHES : example.kind].message);
  if (example.kind == IDLE_LAUNCHES) {
    g_string_append_printf(message, " (%s)", blame->phrase);
  } else if (blame->other_lines) {
    append_count(g_string_append(message, ", here and on "), blame->other_lines, "other line");
  }
  finding->message = g_string_free(message, FALSE);
  finding->hint =
      keeps_up ? g_strdup(CAUSES[IDLE_LATE_LAUNCHES].hint) : hint_for(blames, main, stack, total);
  finding->cost.measured = true;
  finding->cost.count = (int64_t)work.count;
  return finding;
}

Finding *blames_describe(const Blames *blames, uint32_t id, double steps) {
  return blame_of(blames, id) ? finding_for(blames, blame_of(blames, id), steps) : NULL;
}

static void make_finding(Blames *blames, Blame *blame, double steps) {
  Finding *finding = blame->stall->finding = finding_for(blames, blame, steps);
  blame->stall->phrase = g_intern_string(blame->phrase);
  report_add(blames->analysis->report, finding);
}

static int most_idle_first(const void *a, const void *b, void *idle_us) {
  double first = ((double *)idle_us)[(*(Blame *const *)a)->stall->id];
  double second = ((double *)idle_us)[(*(Blame *const *)b)->stall->id];
  return (first < second) - (first > second);
}

static void absorb(Blame *rest, const Blame *blame) {
  blame->stall->part_of = rest->stall->id;
  for (WorkKind kind = GRAPHS; kind < WORK_KINDS; kind++) {
    rest->work[kind].count += blame->work[kind].count;
    rest->work[kind].device_us += blame->work[kind].device_us;
  }
  rest->steps_hit += blame->steps_hit;
  rest->host_us += blame->host_us;
  rest->other_lines++;
}

void blames_report(Blames *blames, const double *idle_us, double step_us, double steps) {
  g_autoptr(GPtrArray) sorted = g_ptr_array_copy(blames->all, NULL, NULL);
  g_ptr_array_set_free_func(sorted, NULL);
  g_ptr_array_sort_with_data(sorted, most_idle_first, (void *)idle_us);
  for (guint i = 0; i < sorted->len; i++) {
    Blame *blame = sorted->pdata[i];
    double total = idle_us[blame->stall->id];
    if (blame->stall->part_of) continue;
    if (total < small_share * step_us && blame->rule != CAUSES[IDLE_COLLECTING].rule)
      blame->stall->key = g_intern_string(blame->rule);
    // The first small line of its rule speaks for the others, which all follow it.
    for (guint j = i + 1; idle_us[blame->stall->id] < small_share * step_us && j < sorted->len;
         j++) {
      const Blame *other = sorted->pdata[j];
      if (strcmp(other->rule, blame->rule) != 0) continue;
      total += idle_us[other->stall->id];
      absorb(blame, other);
    }
    if (total > negligible_share * step_us) make_finding(blames, blame, steps);
  }
}

bool rule_is_idle_cause(const char *rule) {
  for (size_t i = 0; i < G_N_ELEMENTS(CAUSES); i++)
    if (strcmp(CAUSES[i].rule, rule) == 0) return true;
  return strcmp(rule, "straggler") == 0;
}
