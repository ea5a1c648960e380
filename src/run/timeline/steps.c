// Chooses the steady state. Marked regions are taken as they are. Otherwise the phases that
// repetition.c finds are sorted into loops that matter, and loading, warm-up and shutdown.
#include "run/timeline/steps.h"

#include "run/symbols/known_code.h"
#include "run/symbols/stacks.h"
#include "run/timeline/anchor.h"
#include "run/timeline/asides.h"
#include "run/timeline/compiling.h"
#include "run/timeline/repetition.h"
#include "run/timeline/rollouts.h"
#include "run/timeline/source_loops.h"
#include "run/timeline/step_times.h"

enum { SOME_STEPS = 8 };

typedef struct {
  const Phase *phase;
  uint64_t work;  // how many launches and the like it makes
  bool fills;     // it allocates or uploads, to new memory each time, and does little else
  bool recycles;  // some transfer, allocation or wait is about the same thing each time
  bool downloads;
  bool eligible;
} Candidate;

// Scratch memory is not loading, even where the driver gives out a new address each time.
static bool frees_what_it_allocates(const Phase *phase) {
  uint64_t counts[2] = {0};
  for (guint i = 0; i < phase->uses->len; i++) {
    const SiteUse *use = phase->uses->pdata[i];
    if (use->effect == EFFECT_ALLOCATION) counts[use->frees] += use->count;
  }
  return counts[false] > 0 && counts[true] >= counts[false];
}

static Candidate describe_phase(const Phase *phase) {
  enum { WORK_PER_FILL = 16 };  // at most, to convert or initialise what is loaded
  Candidate candidate = {.phase = phase};
  uint64_t fills = 0;
  bool refills = false, is_scratch = frees_what_it_allocates(phase);
  for (guint i = 0; i < phase->uses->len; i++) {
    const SiteUse *use = phase->uses->pdata[i];
    Effect effect = use->effect;
    bool fresh =
        4ULL * use->fresh > 3ULL * use->count && !(is_scratch && effect == EFFECT_ALLOCATION);
    bool download = effect_is_download(effect);
    candidate.work += effect == EFFECT_WORK ? use->count : 0;
    candidate.downloads |= download;
    if (effect == EFFECT_WORK || effect == EFFECT_WAIT) continue;
    fills += fresh && !download ? use->count : 0;
    refills |= !fresh;
  }
  const SiteUse *any = phase->uses->pdata[0];
  bool only_waits = !fills && !candidate.downloads && !refills;
  candidate.recycles = refills || (only_waits && 4ULL * any->fresh <= 3ULL * any->count);
  // A loop that loads weights also passes them through one staging buffer.
  candidate.fills = fills && !candidate.downloads && candidate.work <= WORK_PER_FILL * fills;
  return candidate;
}

// Without launches, a loop over ever new things is loading or saving. With them, it is loading only
// if a real loop follows, with more than a hundredth as much work.
static void find_eligible(Candidate *candidates, guint count) {
  uint64_t later_work = 0;
  bool any = false;
  for (guint i = count; i-- > 0;) {
    Candidate *candidate = &candidates[i];
    bool loop_follows = 100 * later_work > candidate->work;
    candidate->eligible = candidate->work ? !(candidate->fills && loop_follows)
                                          : candidate->recycles && !candidate->fills;
    candidate->eligible |= candidate->phase->wanted;
    later_work += candidate->eligible && !candidate->fills ? candidate->work : 0;
    any |= candidate->eligible;
  }
  for (guint i = 0; i < count && !any; i++) candidates[i].eligible = candidates[i].downloads;
}

// Whether most of the work of `early` is done again by `late`: at the same lines, or the same
// kernels.
static bool shares_work(const Process *process, const Phase *early, const Phase *late,
                        bool by_kernel) {
  g_autoptr(GHashTable) later = g_hash_table_new(NULL, NULL);
  unsigned work = 0, shared = 0;
  for (guint i = 0; i < late->uses->len + early->uses->len; i++) {
    bool is_late = i < late->uses->len;
    const SiteUse *use = is_late ? late->uses->pdata[i] : early->uses->pdata[i - late->uses->len];
    if (use->effect != EFFECT_WORK) continue;
    void *key =
        by_kernel ? GSIZE_TO_POINTER(use->kernel) : (void *)site_place_key(process, use->id);
    if (is_late) {
      g_hash_table_add(later, key);
    } else {
      work++;
      shared += g_hash_table_contains(later, key);
    }
  }
  return 2 * shared > work;
}

static bool warms_up(const Process *process, const Phase *phase, const Phase *main) {
  guint steps = phase->steps->len, main_steps = main->steps->len;
  return phase->first_event < main->first_event &&
         ((2 * steps <= main_steps && shares_work(process, phase, main, false)) ||
          (4 * steps <= main_steps && shares_work(process, phase, main, true)));
}

static bool is_one_call(const Process *process, const Phase *phase) {
  const Frame *first = site_place(process, ((SiteUse *)phase->uses->pdata[0])->id);
  for (guint i = 1; i < phase->uses->len; i++) {
    const Frame *place = site_place(process, ((SiteUse *)phase->uses->pdata[i])->id);
    if (place->path != first->path || place->line != first->line ||
        place->end_column != first->end_column || place->offset != first->offset) {
      return false;
    }
  }
  return true;
}

// Beside the main loop, another counts if it has about as many steps, or takes a real share of time
// and is more than a library tuning itself. Nor does one call count that is over in no time, as
// when an optimizer makes its state.
static bool matters(const Process *process, const Phase *phase, const Phase *main) {
  enum { SHARE = 20, NO_SHARE = 100 };
  if (phase == main) return true;
  if (warms_up(process, phase, main)) return false;
  if (phase->steady_ns * NO_SHARE < main->steady_ns && is_one_call(process, phase)) return false;
  if (2 * phase->steps->len > main->steps->len) return true;
  return phase->steps->len >= SOME_STEPS && phase->steady_ns * SHARE >= main->steady_ns &&
         !is_one_call(process, phase);
}

// A slow loop of a few turns is start-up more often than a fast one of many is.
double loop_weight(uint64_t ns, uint64_t steps) {
  enum { ENOUGH_STEPS = 50 };
  double counted = (double)MIN(steps, ENOUGH_STEPS);
  return (double)ns * counted * counted;
}

bool loop_is_named_evaluation(const Frame *loop, const Frame *main) {
  return loop && loop->line && main && main->line && source_names_evaluation(loop) &&
         !source_names_evaluation(main);
}

static double weight(const Phase *phase) {
  return loop_weight(phase->steady_ns, phase->steps->len);
}

static bool runs_model(const Phase *phase, const CallTree *tree) {
  uint64_t counts[2] = {0};
  for (guint i = 0; i < phase->uses->len; i++) {
    const SiteUse *use = phase->uses->pdata[i];
    bool in_model = call_node(tree, tree->site_nodes[use->id])->traits & CODE_MODEL;
    if (use->effect == EFFECT_WORK) counts[in_model] += use->count;
  }
  return counts[true] && counts[true] >= counts[false];
}

// An evaluation can take longer than the training before it.
static bool outranks(const Phase *phase, const Phase *other, const CallTree *tree) {
  if (phase->wanted != other->wanted) return phase->wanted;
  const Phase *training = phase->choice.trains ? phase : other;
  if (phase->choice.trains != other->choice.trains && training->steps->len >= SOME_STEPS &&
      runs_model(training == phase ? other : phase, tree))
    return phase->choice.trains;
  return weight(phase) > weight(other);
}

static const Phase *find_main(const Candidate *candidates, const Repetition *repetition) {
  const Phase *main = NULL;
  for (guint i = 0; i < repetition->phases->len; i++) {
    const Phase *phase = candidates[i].phase;
    if (candidates[i].eligible && (!main || outranks(phase, main, repetition->tree))) main = phase;
  }
  return main;
}

static Candidate *candidates_of(const Repetition *repetition) {
  Candidate *candidates = g_new(Candidate, repetition->phases->len + 1);
  for (guint i = 0; i < repetition->phases->len; i++) {
    candidates[i] = describe_phase(&g_array_index(repetition->phases, Phase, i));
  }
  find_eligible(candidates, repetition->phases->len);
  return candidates;
}

static void take_phase(Loop *loop, const Phase *phase, CallTree *tree, bool is_main) {
  loop->steps = g_array_ref(phase->steps);
  loop->source = phase->choice.source;
  loop->wanted = phase->wanted;
  loop->trains = phase->choice.trains;
  loop->runs_model = runs_model(phase, tree);
  if (!is_main) return;
  call_tree_count(tree, phase->first_event, phase->end_event);
  loop->asides = asides_find(tree, loop->steps, phase->end_event);
  if (rollouts_take(loop, tree, phase->choice.optimizer)) {
    g_array_unref(loop->asides);
    loop->asides = asides_find(tree, loop->steps, phase->end_event);
  } else if (!phase->sampled) {
    loop->anchor = phase->anchor ?: anchor_learn(tree, loop->steps, phase->end_event);
  }
}

static void find_rival(Loop *loop, const Candidate *candidates, guint count, const Phase *main) {
  for (const Candidate *other = candidates; other < candidates + count; other++) {
    if (!other->eligible || other->phase->steady_ns <= MAX(main->steady_ns, loop->rival_ns))
      continue;
    loop->rival = other->phase->choice.source.loop;
    loop->rival_ns = other->phase->steady_ns;
  }
}

static bool is_at_same_loop(const Phase *a, const Phase *b) {
  const Frame *first = &a->choice.source.loop, *second = &b->choice.source.loop;
  return first->line && first->line == second->line && first->path == second->path &&
         a->wanted == b->wanted;
}

static bool does_same_work(const Process *process, const Phase *a, const Phase *b) {
  return a->choice.trains == b->choice.trains && shares_work(process, a, b, false) &&
         shares_work(process, b, a, false) && shares_work(process, a, b, true) &&
         shares_work(process, b, a, true);
}

// The loop's function may also be called for other work, which would pass for the main loop's
// wherever it outweighs the call beside it.
static uint32_t first_run_end(const Process *process, const Candidate *candidates, guint count,
                              const Phase *main) {
  uint32_t end = main->end_event, runs = 0;
  double lightest = weight(main), other = 0;
  for (const Candidate *one = candidates; one < candidates + count; one++) {
    const Phase *phase = one->phase;
    if (!one->eligible || !is_at_same_loop(phase, main) || !matters(process, phase, main)) continue;
    if (does_same_work(process, phase, main)) {
      runs++;
      end = MIN(end, phase->end_event);
      lightest = MIN(lightest, weight(phase));
    } else {
      other = MAX(other, weight(phase));
    }
  }
  return runs > 1 && other < lightest ? end : 0;
}

static bool infer_loops(Process *process, const StepLine *wanted) {
  g_auto(Repetition) repetition = repetition_find(process, 0, process->event_count, wanted);
  g_autofree Candidate *candidates = candidates_of(&repetition);
  const Phase *main = find_main(candidates, &repetition);
  for (guint i = 0; i < repetition.phases->len; i++) {
    const Phase *phase = candidates[i].phase;
    if (!candidates[i].eligible || !matters(process, phase, main)) continue;
    if (phase == main) process->main_loop = (int)process->loops->len;
    Loop loop = {phase->first_event, .end_event = phase->end_event, .fills = candidates[i].fills};
    loop.last_resort = !candidates[i].work && (!candidates[i].recycles || candidates[i].fills);
    take_phase(&loop, phase, repetition.tree, phase == main);
    if (phase == main) {
      find_rival(&loop, candidates, repetition.phases->len, main);
      loop.first_run_end = first_run_end(process, candidates, repetition.phases->len, main);
    }
    g_array_append_val(process->loops, loop);
  }
  return main && main->wanted;
}

// For a region around a whole loop, or one in which the user names the step.
static bool infer_steps(const Process *process, Loop *loop, const StepLine *wanted) {
  g_auto(Repetition) repetition =
      repetition_find(process, loop->first_event, loop->end_event, wanted);
  g_autofree Candidate *candidates = candidates_of(&repetition);
  const Phase *main = find_main(candidates, &repetition);
  if (!main) return false;
  g_array_unref(loop->steps);
  take_phase(loop, main, repetition.tree, true);
  return main->wanted;
}

static void note_entry(GArray **entries, uint32_t name, uint32_t event) {
  if (!entries[name]) entries[name] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_array_append_val(entries[name], event);
}

// The step is the outermost region that is entered often enough; failing that, the first.
static GArray *choose_region(const Process *process, GArray **entries, const char **name) {
  GArray *chosen = NULL;
  for (guint id = 0; id < process->strings->len; id++) {
    GArray *these = entries[id];
    if (!these) continue;
    bool often = these->len >= MIN_STEPS, chosen_often = chosen && chosen->len >= MIN_STEPS;
    if (chosen && (chosen_often || !often)) continue;
    chosen = these;
    *name = process_string(process, id);
  }
  return chosen ? g_array_ref(chosen) : NULL;
}

// All marked regions make one loop, from the first entry to the last exit.
static bool take_marked_loop(Process *process, const StepLine *wanted, bool *found) {
  g_autofree GArray **entries = g_new0(GArray *, process->strings->len);
  g_autoptr(GArray) open = g_array_copy(process->open_regions);
  Loop loop = {.first_event = open->len ? 0 : UINT32_MAX};
  for (guint i = 0; process->event_count && i < open->len; i++)
    if (!entries[g_array_index(open, uint32_t, i)])
      note_entry(entries, g_array_index(open, uint32_t, i), 0);
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    if (event->op == OP_HOT_BEGIN) {
      note_entry(entries, event->handle, event->index);
      loop.first_event = MIN(loop.first_event, event->index);
    }
    if (open->len || event->op == OP_HOT_BEGIN) loop.end_event = event->index + 1;
    regions_follow(open, event);
  }
  loop.steps = choose_region(process, entries, &loop.region);
  for (guint id = 0; id < process->strings->len; id++) g_clear_pointer(&entries[id], g_array_unref);
  if (!loop.steps) return false;
  if (wanted || loop.steps->len < MIN_STEPS) *found = infer_steps(process, &loop, wanted);
  g_array_index(loop.steps, uint32_t, 0) = loop.first_event;
  g_array_append_val(process->loops, loop);
  process->main_loop = 0;
  return true;
}

static void loop_clear(void *element) {
  Loop *loop = element;
  g_array_unref(loop->steps);
  g_clear_pointer(&loop->asides, g_array_unref);
}

static void start_loops(Process *process) {
  process_forget_analysis(process);
  process->loops = g_array_new(FALSE, TRUE, sizeof(Loop));
  g_array_set_clear_func(process->loops, loop_clear);
  compiling_find(process);
}

void steps_adopt(Process *process, Loop loop) {
  start_loops(process);
  Cursor cursor = cursor_start(process);
  loop_time(&loop, &cursor);
  g_array_append_val(process->loops, loop);
  process->main_loop = 0;
}

void steps_end_at(Process *process, uint32_t end_event) {
  Loop *loop = &g_array_index(process->loops, Loop, process->main_loop);
  loop->end_event = end_event;
  while (g_array_index(loop->steps, uint32_t, loop->steps->len - 1) >= end_event)
    g_array_set_size(loop->steps, loop->steps->len - 1);
  while (loop->asides && loop->asides->len &&
         g_array_index(loop->asides, Aside, loop->asides->len - 1).end_event > end_event)
    g_array_set_size(loop->asides, loop->asides->len - 1);
  Cursor cursor = cursor_start(process);
  loop_time(loop, &cursor);
}

void steps_start_from(Process *process, uint64_t time_ns) {
  process->start_ns = time_ns;
  process->end_ns = MAX(process->end_ns, time_ns);
  Loop *first =
      process->loops && process->loops->len ? &g_array_index(process->loops, Loop, 0) : NULL;
  if (first && first->continues) first->start_ns = MIN(time_ns, first->end_ns);
}

bool steps_find(Process *process, const StepLine *wanted) {
  start_loops(process);
  bool found = false;
  if (!process->has_regions || !take_marked_loop(process, wanted, &found))
    found = infer_loops(process, wanted);
  Cursor cursor = cursor_start(process);
  for (guint i = 0; i < process->loops->len; i++)
    loop_time(&g_array_index(process->loops, Loop, i), &cursor);
  return found;
}
