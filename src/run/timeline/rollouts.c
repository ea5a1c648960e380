#include "run/timeline/rollouts.h"

#include "run/symbols/known_code.h"
#include "run/timeline/anchor.h"
#include "run/timeline/loop_lines.h"
#include "run/timeline/source_loops.h"

// The aside's first call inside a model, or 0.
static uint32_t model_in(const CallTree *tree, const Aside *aside) {
  for (uint32_t event = aside->first_event; event < aside->end_event; event++)
    if (call_node(tree, tree->leaves[event])->traits & CODE_MODEL) return tree->leaves[event];
  return 0;
}

bool rollouts_take(Loop *loop, const CallTree *tree, uint32_t optimizer) {
  const Aside *all = (const Aside *)(void *)loop->asides->data;
  if (!optimizer || !loop->asides->len || all->end_event > call_node(tree, optimizer)->first)
    return false;
  uint32_t model = model_in(tree, all), branch = model ? branch_to(tree, model, optimizer) : 0;
  if (!model || branch_evaluates(tree, model, optimizer)) return false;
  g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  uint64_t anchor = anchor_of(call_node(tree, branch), ANCHOR_AFTER_TRAINING);
  anchor_mark(tree, anchor, loop->end_event, g_array_append_val(steps, loop->first_event));
  if (steps->len < MIN_STEPS) return false;
  Frame outer = call_node_frame(tree, branch);
  outer.line =
      source_loop_holding(outer, call_node_frame(tree, branch_to(tree, optimizer, model)).line);
  loop->source = (StepSource){
      .loop = outer.line ? outer : (Frame){0},
      .inner_loop = loop->source.loop,
      .inner_turns = (double)loop->steps->len / steps->len,
  };
  loop->anchor = anchor;
  g_array_unref(loop->steps);
  loop->steps = g_steal_pointer(&steps);
  return true;
}
