// Nodes with the same count belong to the same level of nesting: layers, steps, epochs. A node that
// is entered less often than its caller, or that a branch of its loop skips, belongs to none.
#include "run/timeline/levels.h"

#include "run/symbols/known_code.h"
#include "run/timeline/loop_lines.h"
#include "run/timeline/rivals.h"
#include "run/timeline/source_loops.h"
#include "run/timeline/step_line.h"

// The first step often takes other paths.
static bool about_as_often(uint32_t fewer, uint32_t more) {
  return more <= fewer + 1 + fewer / 50;
}

// A burst, such as the batches of an evaluation between epochs, is not spread over its phase.
static bool is_regular(const CallNode *node) {
  return node->count >= MIN_STEPS && 5ULL * node->spaced >= 3ULL * (node->count - 1);
}

static bool runs_with_its_caller(const CallNode *node) {
  return about_as_often(node->count, node->most_above);
}

static int by_count(const void *a, const void *b, void *tree) {
  uint32_t first = call_node(tree, *(const uint32_t *)a)->count;
  uint32_t second = call_node(tree, *(const uint32_t *)b)->count;
  return (first > second) - (first < second);
}

static void join_level(const CallTree *tree, Level *level, uint32_t id) {
  enum { CERTAIN = 1 << 20 };
  const CallNode *node = call_node(tree, id);
  if (!level->support) *level = (Level){id, id, id, node->count, .highest = node->count};
  if (node->first < call_node(tree, level->earliest)->first) level->earliest = id;
  if (node->first > call_node(tree, level->latest)->first) level->latest = id;
  if (node->depth < call_node(tree, level->top)->depth) level->top = id;
  level->support += node->ends_call ? CERTAIN : 1;
}

// Of counts that are about the same, the one with most nodes is the level's.
static void add_level(GArray *levels, Level level) {
  Level *last = levels->len ? &g_array_index(levels, Level, levels->len - 1) : NULL;
  if (!last || !about_as_often(last->highest, level.count)) {
    g_array_append_val(levels, level);
    return;
  }
  if (level.support >= last->support) *last = level;
  last->highest = level.count;
}

static Level *level_with(const GArray *levels, uint32_t count) {
  for (guint i = 0; i < levels->len; i++) {
    Level *level = &g_array_index(levels, Level, i);
    if (level->highest >= count) return about_as_often(count, level->count) ? level : NULL;
  }
  return NULL;
}

// Kernels that stand in for each other count as one, at the level of their caller.
static void weigh_levels(const CallTree *tree, const GArray *levels) {
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *node = call_node(tree, call_tree_counted(tree, i));
    uint32_t turns = MAX(node->count, node->most_above);
    Level *level = node->weight ? level_with(levels, turns) : NULL;
    if (level && (node->count < turns || is_regular(node)))
      level->work += (double)node->weight * node->count / turns;
  }
}

// From the outermost level inwards; never none.
static GArray *find_levels(const CallTree *tree, const GArray *ids) {
  g_autoptr(GArray) sorted = g_array_copy((GArray *)ids);
  g_array_sort_with_data(sorted, by_count, (void *)tree);
  GArray *levels = g_array_new(FALSE, TRUE, sizeof(Level));
  Level level = {0};
  for (guint i = 0; i < sorted->len; i++) {
    uint32_t id = g_array_index(sorted, uint32_t, i);
    const CallNode *node = call_node(tree, id);
    bool last_chance = !level.support && i + 1 == sorted->len;
    if (!last_chance && !(is_regular(node) && runs_with_its_caller(node))) continue;
    if (level.support && level.count != node->count) {
      add_level(levels, level);
      level.support = 0;
    }
    join_level(tree, &level, id);
  }
  add_level(levels, level);
  weigh_levels(tree, levels);
  return levels;
}

static bool shares_loop_with_busier(const CallTree *tree, uint32_t id, int header) {
  const CallNode *node = call_node(tree, id);
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *other = call_node(tree, call_tree_counted(tree, i));
    if (other->parent != node->parent || about_as_often(node->count, other->count)) continue;
    Frame frame = call_node_frame(tree, call_tree_counted(tree, i));
    if (source_loop_around(&frame).header == header) return true;
  }
  return false;
}

// Whether the source shows that the level is a branch of an inner one's loop, and no loop itself.
// The calls that such a branch interrupts are on its level too, so any node will do.
static bool is_branch(const CallTree *tree, const Level *level) {
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *node = call_node(tree, call_tree_counted(tree, i));
    bool outermost = !about_as_often(node->most_above, node->count);
    if (!outermost || node->count > level->highest || !about_as_often(node->count, level->count))
      continue;
    Frame frame = call_node_frame(tree, call_tree_counted(tree, i));
    SourceLoop loop = frame.owner != OWNER_RUNTIME ? source_loop_around(&frame) : (SourceLoop){0};
    if (loop.periodic) return true;
    if (loop.header && loop.conditional &&
        shares_loop_with_busier(tree, call_tree_counted(tree, i), loop.header))
      return true;
  }
  return false;
}

// Such as an allocation on every twentieth turn, when a cache runs out.
static bool only_interrupts(const CallTree *tree, const Level *outer, const Level *inner) {
  Frame header;
  bool allocates = false;
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *node = call_node(tree, call_tree_counted(tree, i));
    bool on_level = node->count <= outer->highest && about_as_often(node->count, outer->count);
    if (on_level && node->kind == NODE_LEAF && !node->allocates) return false;
    allocates |= on_level && node->allocates;
  }
  if (!allocates || !loop_around(tree, inner->top, &header)) return false;
  Frame own = level_place(tree, outer);
  return own.path == header.path && own.line == header.line;
}

// Whether `outer` is the step and `busiest` its layers, rather than an epoch and its steps.
static bool is_step(const CallTree *tree, const Level *outer, const Level *busiest,
                    uint64_t phase_ns) {
  enum { SHORT_STEP_NS = 2000000, MANY_STEPS = 10, FEW_KERNELS = 4, NEAR = 8 };
  uint64_t steps = outer->count, repeats = busiest->count / steps;
  bool thin = busiest->work <= FEW_KERNELS;
  bool substantial = outer->work * NEAR >= busiest->work &&
                     (steps * NEAR >= repeats || (thin && steps >= MANY_STEPS));
  bool brief = thin && steps >= MANY_STEPS && phase_ns / steps < SHORT_STEP_NS;
  if (steps < MANY_STEPS / 2 || !(steps >= repeats || substantial || brief)) return false;
  Frame header = level_place(tree, outer);
  return !is_branch(tree, outer) && !only_interrupts(tree, outer, busiest) &&
         !source_loop_around(&header).over_epochs;
}

// A loop inside a model is over its layers. Returns how often the model of the commonest kernel is
// called, or 0.
static uint32_t model_calls(const CallTree *tree) {
  const CallNode *commonest = call_node(tree, 0);
  for (guint i = 0; i < tree->counted->len; i++) {
    const CallNode *node = call_node(tree, call_tree_counted(tree, i));
    if (node->weight && node->count > commonest->count) commonest = node;
  }
  uint32_t calls = 0;
  for (const CallNode *node = commonest; node->traits & CODE_MODEL;
       node = call_node(tree, node->parent))
    if (is_regular(node)) calls = node->count;
  return calls;
}

static const Level *busiest_level(const CallTree *tree, const GArray *levels) {
  const Level *outermost = &g_array_index(levels, Level, 0), *busiest = outermost;
  for (const Level *level = outermost + 1; level < outermost + levels->len; level++) {
    if (level->work > busiest->work || (level->work > 0 && is_branch(tree, busiest)))
      busiest = level;
  }
  uint32_t calls = model_calls(tree);
  const Level *model = calls ? level_with(levels, calls) : NULL;
  return model && model < busiest ? model : busiest;
}

// Whether a branch such as `if step % 16 == 0` leads to the node.
static bool is_periodic(const CallTree *tree, uint32_t id) {
  for (; id; id = call_node(tree, id)->parent) {
    Frame frame = call_node_frame(tree, id);
    SourceLoop loop = frame.owner != OWNER_RUNTIME ? source_loop_around(&frame) : (SourceLoop){0};
    if (loop.periodic || loop.header) return loop.periodic;
  }
  return false;
}

// Evaluation may make far more calls than training, and push the optimizer's steps into bursts.
static bool comes_back(const CallTree *tree, const CallNode *node) {
  enum { SOME_STEPS = 8, SHARE = 3 };
  return node->count >= SOME_STEPS && (uint64_t)SHARE * (node->last - node->first) >= tree->length;
}

// With a closure, as in Lightning, the whole step may be inside the optimizer, which is then left
// only now and then. The closure's rarest caller still runs once a step.
static uint32_t closure_or(const CallTree *tree, uint32_t optimizer) {
  uint32_t found = 0, entries = call_node(tree, optimizer)->count;
  for (guint i = 0; optimizer && i < tree->counted->len; i++) {
    uint32_t id = call_tree_counted(tree, i), caller = optimizer;
    const CallNode *node = call_node(tree, id);
    if (!(node->traits & ~call_node(tree, node->parent)->traits & CODE_BACKWARD) ||
        node->count < MIN_STEPS || !call_node_is_under(tree, id, optimizer))
      continue;
    for (; id != optimizer; id = call_node(tree, id)->parent)
      if (!about_as_often(entries, call_node(tree, id)->count)) caller = id;
    if (!found || call_node(tree, caller)->count < call_node(tree, found)->count) found = caller;
  }
  return found ?: optimizer;
}

// The optimizer that runs least often, or 0. One that runs on every turn comes before one that runs
// now and then, and those in backward() have a parameter each.
static uint32_t find_optimizer(const CallTree *tree, bool *any) {
  enum { EVERY_TURN, PERIODIC, IN_BURSTS, KINDS };
  uint32_t found[KINDS] = {0};
  for (guint i = 0; i < tree->counted->len; i++) {
    uint32_t id = call_tree_counted(tree, i);
    const CallNode *node = call_node(tree, id), *up = call_node(tree, node->parent);
    if (!(node->traits & CODE_OPTIMIZER) || !(is_regular(node) || comes_back(tree, node))) continue;
    *any = true;
    bool inner = (up->traits & CODE_OPTIMIZER) && node->most_above >= MIN_STEPS;
    if (inner || (node->traits & CODE_BACKWARD)) continue;
    uint32_t *best = &found[!is_regular(node)       ? IN_BURSTS
                            : is_periodic(tree, id) ? PERIODIC
                                                    : EVERY_TURN];
    if (!*best || node->count < call_node(tree, *best)->count) *best = id;
  }
  return closure_or(tree, found[EVERY_TURN] ?: found[PERIODIC] ?: found[IN_BURSTS]);
}

// A level that most turns of another reach is no loop around that one. With loss scaling, for
// example, a few steps skip the optimizer.
static Level with_skipped_turns(const GArray *levels, Level chosen) {
  uint32_t count = chosen.count;
  for (guint i = 0; i < levels->len; i++) {
    const Level *level = &g_array_index(levels, Level, i);
    if (level->highest >= count && 2ULL * level->count < 3ULL * count &&
        level->support >= chosen.support)
      chosen = *level;
  }
  return chosen;
}

// Where a loop's body is one call, its turns show only further in.
static Level wanted_level(const CallTree *tree, const StepLine *wanted) {
  g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_autofree bool *inside = g_new0(bool, tree->nodes->len);
  g_autoptr(GArray) tops = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0; i < tree->counted->len; i++) {
    uint32_t id = call_tree_counted(tree, i);
    bool below = inside[call_node(tree, id)->parent];
    inside[id] = below || step_line_holds(tree, id, wanted);
    if (inside[id] && call_node(tree, id)->count >= MIN_STEPS) g_array_append_val(ids, id);
    if (inside[id] && !below) g_array_append_val(tops, id);
  }
  if (!ids->len || step_line_is_hidden(tree, tops, wanted->line)) return (Level){0};
  uint32_t top = g_array_index(tops, uint32_t, 0);
  Frame file = call_node_frame(tree, top);
  uint32_t entries =
      tops->len == 1 && source_loop_end(&file, wanted->line) ? call_node(tree, top)->count : 0;
  g_autoptr(GArray) levels = find_levels(tree, ids);
  for (guint i = 0; i + 1 < levels->len; i++) {
    const Level *level = &g_array_index(levels, Level, i);
    if (!about_as_often(entries, level->count) && !is_branch(tree, level)) return *level;
  }
  return g_array_index(levels, Level, levels->len - 1);
}

static bool same_line(Frame a, Frame b) {
  return a.path == b.path && a.line == b.line;
}

// A library's loops have no place but the line that calls it, so of the levels at one place the
// outermost is the loop that is written there.
static void name_inner_loop(const CallTree *tree, const GArray *levels, const Level *busiest,
                            StepChoice *choice) {
  Frame place = level_place(tree, busiest);
  for (const Level *level = &g_array_index(levels, Level, 0); level <= busiest; level++) {
    if (2ULL * level->count < 3ULL * choice->level.count ||
        !same_line(level_place(tree, level), place))
      continue;
    if (same_line(place, choice->source.loop) &&
        call_node_frame(tree, level->top).owner == OWNER_RUNTIME)
      continue;
    choice->source.inner_loop = place;
    choice->source.inner_turns = (double)level->count / choice->level.count;
    choice->source.by_optimizer = choice->optimizer;
    return;
  }
}

static Level outermost_step(const CallTree *tree, const GArray *levels, uint64_t phase_ns) {
  const Level *busiest = busiest_level(tree, levels), *level = &g_array_index(levels, Level, 0);
  while (level < busiest && !is_step(tree, level, busiest, phase_ns)) level++;
  return *level;
}

// The loops that an evaluation with most of the calls has pushed into bursts, the rarest first.
static GArray *bursts_beside(const CallTree *tree, const Level *evaluation) {
  g_autoptr(GArray) ids = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0; i < tree->counted->len; i++) {
    uint32_t id = call_tree_counted(tree, i);
    const CallNode *node = call_node(tree, id);
    if (!is_regular(node) && comes_back(tree, node) && node->most_above < node->count &&
        branch_evaluates(tree, evaluation->top, id) && !branch_evaluates(tree, id, evaluation->top))
      g_array_append_val(ids, id);
  }
  g_array_sort_with_data(ids, by_count, (void *)tree);
  GArray *levels = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(Level)), ids->len);
  for (guint i = 0; i < ids->len; i++)
    join_level(tree, &g_array_index(levels, Level, i), g_array_index(ids, uint32_t, i));
  return levels;
}

static Level main_level(const CallTree *tree, GArray *levels, uint64_t phase_ns) {
  Level level = outermost_step(tree, levels, phase_ns), best = rivals_best(tree, levels, level);
  g_autoptr(GArray) bursts = best.top == level.top ? bursts_beside(tree, &level) : NULL;
  Level burst = bursts ? rivals_best(tree, bursts, level) : level;
  rivals_remove(tree, levels, burst.top != level.top ? burst : best);
  if (burst.top != level.top) return burst;
  if (best.top != level.top) level = outermost_step(tree, levels, phase_ns);
  return with_skipped_turns(levels, level);
}

static uint32_t count_around(const GArray *levels, const Level *inner) {
  uint32_t count = 0;
  for (guint i = 0; i < levels->len && g_array_index(levels, Level, i).count < inner->count; i++)
    count = g_array_index(levels, Level, i).count;
  return count;
}

StepChoice levels_choose(const CallTree *tree, const StepLine *wanted, uint64_t phase_ns) {
  g_autoptr(GArray) levels = find_levels(tree, tree->counted);
  StepChoice choice = {0};
  uint32_t optimizer = find_optimizer(tree, &choice.trains);
  if (wanted) {
    StepLine line = step_line_with_calls(tree, *wanted);
    choice.level = wanted_level(tree, &line);
    if (!choice.level.count) return choice;
    rivals_remove(tree, levels, choice.level);
  } else if (optimizer) {
    choice.optimizer = optimizer;
    choice.source.by_optimizer = is_periodic(tree, optimizer);
    choice.level =
        (Level){optimizer, optimizer, optimizer, .count = call_node(tree, optimizer)->count};
    if (!is_regular(call_node(tree, optimizer))) {
      choice.source.loop = level_place(tree, &choice.level);
      return choice;
    }
    rivals_remove(tree, levels, choice.level);
    choice.level = with_skipped_turns(levels, choice.level);
  } else {
    choice.level = main_level(tree, levels, phase_ns);
  }
  choice.source.loop = level_place(tree, &choice.level);
  if (!levels->len) return choice;
  const Level *busiest = busiest_level(tree, levels);
  choice.outer_count = count_around(levels, &choice.level);
  choice.busiest_count = busiest->count;
  name_inner_loop(tree, levels, busiest, &choice);
  return choice;
}
