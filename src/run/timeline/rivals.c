#include "run/timeline/rivals.h"

#include "run/symbols/known_code.h"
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
  if (levels->len > 1 || (levels->len && g_array_index(levels, Level, 0).top != own->top))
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

typedef struct {
  uint32_t tops[2];
  Cursor cursor;
  int side;        // whose turn is running
  unsigned turns;  // of that side, since the other's last
  uint64_t since_ns, first_ns, ns[2];
} Race;

// A loop that runs ahead of the device is waited for in the next one's first turn, so what that has
// over the second goes back to it. The time between two loops is nobody's.
static void time_turn(void *data, uint32_t node, uint32_t event) {
  Race *race = data;
  if (node != race->tops[0] && node != race->tops[1]) return;
  while (race->cursor.event.index != event && cursor_next(&race->cursor)) continue;
  int side = node == race->tops[1];
  uint64_t now = MAX(race->cursor.event.start_ns, race->since_ns), ns = now - race->since_ns;
  race->turns = side == race->side ? race->turns + 1 : 0;
  if (race->turns == 1) race->first_ns = ns;
  if (race->turns == 2) {
    race->ns[side] += MIN(race->first_ns, ns);
    race->ns[!side] += race->first_ns - MIN(race->first_ns, ns);
  }
  if (race->turns >= 2) race->ns[side] += ns;
  race->side = side;
  race->since_ns = now;
}

static bool outranks(const CallTree *tree, uint32_t rival, uint32_t own) {
  enum { HANDICAP = 10 };
  Race race = {{own, rival}, cursor_start(tree->process), .side = -1};
  call_tree_walk(tree, tree->first, tree->first + tree->length, time_turn, &race);
  return race.ns[1] * (branch_evaluates(tree, own, rival) ? HANDICAP : 1) >
         race.ns[0] * (branch_evaluates(tree, rival, own) ? HANDICAP : 1);
}

// A model's layers are no rival to a loop outside it.
Level rivals_best(const CallTree *tree, const GArray *levels, Level own) {
  g_autofree Meetings *by_node = meetings_with(tree, levels, &own);
  for (guint i = 0; i < levels->len; i++) {
    const Level *level = &g_array_index(levels, Level, i);
    bool is_layer =
        call_node(tree, level->top)->traits & ~call_node(tree, own.top)->traits & CODE_MODEL;
    if (!is_layer && is_beside(level, &own, by_node))
      return outranks(tree, level->top, own.top) ? *level : own;
  }
  return own;
}
