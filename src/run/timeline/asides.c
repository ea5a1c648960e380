// An aside is an unbroken run of calls from code that only a few, scattered steps reach. Logging
// and compiling are such runs too, and stay in their step: what is set aside must save, run a
// model without training it, or do the work of many steps.
#include "run/timeline/asides.h"

#include "run/symbols/known_code.h"
#include "run/timeline/source_loops.h"

typedef struct {
  uint32_t hits, first, last;  // steps
  bool rare, evaluates;
} Visits;

typedef struct {
  const GArray *steps;
  uint32_t step;
  Visits *visits;  // by node
} Survey;

static void note_entry(void *data, uint32_t node, uint32_t event) {
  Survey *survey = data;
  const GArray *steps = survey->steps;
  while (survey->step + 1 < steps->len && event >= g_array_index(steps, uint32_t, survey->step + 1))
    survey->step++;
  Visits *visits = &survey->visits[node];
  if (!visits->hits) visits->first = survey->step;
  visits->hits += !visits->hits || visits->last != survey->step;
  visits->last = survey->step;
}

// A node inherits both marks, so an event's leaf has them.
static void mark_rare(const CallTree *tree, Visits *all, uint32_t steps) {
  enum { RARE = 3 };
  for (guint i = 0; i < tree->counted->len; i++) {
    uint32_t id = call_tree_counted(tree, i);
    const CallNode *node = call_node(tree, id), *parent = call_node(tree, node->parent);
    Visits *visits = &all[id], *above = &all[node->parent];
    // A model's own branches are no asides.
    bool rare = node->kind == NODE_FRAME && !(parent->traits & CODE_MODEL) && visits->last > 0 &&
                (uint64_t)RARE * (visits->hits - 1) <= visits->last - visits->first &&
                (uint64_t)RARE * visits->hits <= steps;
    visits->rare = above->rare || rare;
    visits->evaluates = visits->rare && (above->evaluates || (node->traits & CODE_MODEL));
    if (!visits->rare || visits->evaluates) continue;
    Frame frame = call_node_frame(tree, id);
    visits->evaluates = frame.owner != OWNER_RUNTIME && source_is_in_evaluation(&frame);
  }
}

// A frame is as common as the commonest node under it.
static void rule_out_common(const CallTree *tree, Visits *all) {
  for (guint i = tree->counted->len; i-- > 0;) {
    uint32_t id = call_tree_counted(tree, i);
    Visits *above = &all[call_node(tree, id)->parent];
    above->hits = MAX(above->hits, all[id].hits);
    above->last = MAX(above->last, all[id].last);
  }
}

typedef struct {
  Aside aside;
  uint64_t work, evaluating;
  unsigned traits;
} Run;

static void close_run(Run *run, uint64_t step_work, GArray *asides) {
  enum { LEAST_WORK = 3, LOOP_WORK = 16, LOOP_STEPS = 8 };
  bool evaluates = run->work >= MAX(LEAST_WORK, step_work / 8) && 2 * run->evaluating > run->work;
  if (run->aside.kind == PHASE_EVALUATION && !evaluates) run->aside.kind = PHASE_OTHER_LOOPS;
  bool own_loop = run->work >= MAX(LOOP_WORK, LOOP_STEPS * step_work);
  bool trains = run->traits & (CODE_OPTIMIZER | CODE_BACKWARD | CODE_COMPILES);
  if (run->aside.end_event &&
      (run->aside.kind == PHASE_SAVING || (!trains && (evaluates || own_loop))))
    g_array_append_val(asides, run->aside);
  *run = (Run){0};
}

// Rare code of one kind or another in most steps is the steps' own, as when each picks a model.
static void drop_if_usual(GArray *asides, const GArray *steps) {
  guint hit = 0, step = 0, kept = 0;
  Aside *all = (Aside *)(void *)asides->data;
  for (guint i = 0; i < asides->len; i++) {
    for (; all[i].kind != PHASE_SAVING && step < steps->len &&
           g_array_index(steps, uint32_t, step) < all[i].end_event;
         step++)
      hit +=
          step + 1 == steps->len || g_array_index(steps, uint32_t, step + 1) > all[i].first_event;
  }
  if (3ULL * hit <= 2ULL * steps->len) return;
  for (guint i = 0; i < asides->len; i++)
    if (all[i].kind == PHASE_SAVING) all[kept++] = all[i];
  asides->len = kept;
}

GArray *asides_find(const CallTree *tree, const GArray *steps, uint32_t end_event) {
  uint32_t first_event = g_array_index(steps, uint32_t, 0);
  g_autofree Visits *visits = g_new0(Visits, tree->nodes->len);
  call_tree_walk(tree, first_event, end_event, note_entry, &(Survey){steps, 0, visits});
  rule_out_common(tree, visits);
  mark_rare(tree, visits, steps->len);
  visits[0].rare = false;

  uint64_t work = 0;
  for (uint32_t event = first_event; event < end_event; event++)
    work += !visits[tree->leaves[event]].rare && call_node(tree, tree->leaves[event])->weight;
  GArray *asides = g_array_new(FALSE, FALSE, sizeof(Aside));
  Run run = {0};
  for (uint32_t event = first_event; event < end_event; event++) {
    uint32_t leaf = tree->leaves[event];
    if (!leaf) continue;
    const CallNode *node = call_node(tree, leaf);
    PhaseKind kind = node->traits & CODE_SAVES ? PHASE_SAVING : PHASE_EVALUATION;
    bool aside = visits[leaf].rare || kind == PHASE_SAVING;
    if (!aside || kind != run.aside.kind) close_run(&run, work / steps->len, asides);
    if (!aside) continue;
    if (!run.aside.end_event) run.aside = (Aside){event, 0, kind};
    run.aside.end_event = event + 1;
    run.work += node->weight > 0;
    run.evaluating += node->weight && visits[leaf].evaluates;
    run.traits |= node->traits;
  }
  close_run(&run, work / steps->len, asides);
  drop_if_usual(asides, steps);
  return asides;
}
