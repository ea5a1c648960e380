#include "run/timeline/rivals.h"

#include "run/timeline/loop_lines.h"

typedef struct {
  uint32_t turn;      // of the own level, when this one was last entered
  uint32_t meetings;  // in how many of those turns it was
} Meetings;

typedef struct {
  uint32_t own, turn;
  Meetings *by_node;
} Survey;

static void note_entry(void *data, uint32_t node, G_GNUC_UNUSED uint32_t event) {
  Survey *survey = data;
  Meetings *seen = &survey->by_node[node];
  survey->turn += node == survey->own;
  seen->meetings += seen->turn != survey->turn;
  seen->turn = survey->turn;
}

static Meetings *meetings_with(const CallTree *tree, const GArray *levels, const Level *own) {
  Survey survey = {own->top, 1, g_new0(Meetings, tree->nodes->len)};
  if (levels->len > 1 || g_array_index(levels, Level, 0).top != own->top)
    call_tree_walk(tree, tree->first, tree->first + tree->length, note_entry, &survey);
  return survey.by_node;
}

// Of two nested loops, each turn of the outer one meets the inner.
static bool is_beside(const Level *level, const Level *own, const Meetings *by_node) {
  return level->top != own->top &&
         2ULL * by_node[level->top].meetings <= MIN(level->count, own->count);
}

void rivals_remove(const CallTree *tree, GArray *levels, Level own) {
  g_autofree Meetings *by_node = meetings_with(tree, levels, &own);
  for (guint i = levels->len; i-- > 0;)
    if (is_beside(&g_array_index(levels, Level, i), &own, by_node)) g_array_remove_index(levels, i);
}

Level rivals_best(const CallTree *tree, const GArray *levels, Level own) {
  g_autofree Meetings *by_node = meetings_with(tree, levels, &own);
  const Level *rival = NULL;
  double launches[2] = {0};
  for (guint i = 0; i < levels->len; i++) {
    const Level *level = &g_array_index(levels, Level, i);
    bool beside = is_beside(level, &own, by_node);
    launches[beside] += level->work * level->count;
    if (beside && !rival) rival = level;
  }
  if (!launches[true]) return own;
  bool evaluates = branch_evaluates(tree, own.top, rival->top);
  if (evaluates != branch_evaluates(tree, rival->top, own.top)) return evaluates ? *rival : own;
  return launches[true] > launches[false] ? *rival : own;
}
