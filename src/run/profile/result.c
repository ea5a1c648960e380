#include "run/profile/result.h"

Result *result_new(void) {
  Result *result = g_new0(Result, 1);
  shape_init(&RESULT_SHAPE, result);
  return result;
}

void result_drop_details(Result *result) {
  for (guint i = 0; i < result->loops->len; i++) {
    for (int kind = 0; kind < DETAIL_KINDS; kind++)
      g_clear_pointer(&result_loop_at(result, i)->details[kind], detail_unref);
  }
}

void result_free(Result *result) {
  result_drop_details(result);
  shape_clear(&RESULT_SHAPE, result);
  if (result->retired) {
    g_array_unref(result->retired->processes);
    g_array_unref(result->retired->verdicts);
    g_free(result->retired);
  }
  g_free(result);
}

static void forget_memory(Result *result) {
  for (guint i = 0; i < result->entries->len; i++) {
    Entry *entry = result_entry(result, i);
    if (entry->kind == ENTRY_MEMORY) g_clear_pointer(&entry->finding, finding_free);
  }
  g_clear_pointer(&result->out_of_memory, json_decref);
  result->out_of_memory_text = NULL;
  result->went_on = false;
}

// The typical steps are renewed each time that the loop's length has doubled.
static bool takes_place(DetailKind kind, const Detail *old, const Detail *new) {
  if (!old || !new) return new;
  if (kind == DETAIL_TYPICAL) return new->first_step > 2 * old->first_step;
  return kind == DETAIL_LATEST || (kind == DETAIL_SLOWEST && new->step_us > old->step_us);
}

static void add_details(LoopTotals *to, const LoopTotals *later) {
  for (DetailKind kind = 0; kind < DETAIL_KINDS; kind++) {
    if (!takes_place(kind, to->details[kind], later->details[kind])) continue;
    g_clear_pointer(&to->details[kind], detail_unref);
    to->details[kind] = detail_ref(later->details[kind]);
  }
}

void result_add(Result *to, const Result *later) {
  if (later->knows_memory) forget_memory(to);
  for (guint i = 0; later->withdrawn->len && i < to->entries->len; i++) {
    Entry *entry = result_entry(to, i);
    if (name_counts_get(later->withdrawn, entry->key))
      g_clear_pointer(&entry->finding, finding_free);
  }
  // By the later part's ids of entries, the ids that they have now.
  g_autoptr(GArray) ids = g_array_new(FALSE, TRUE, sizeof(guint));
  guint *id = (guint *)(void *)g_array_set_size(ids, later->entries->len + 1)->data;
  shape_add_list(&ENTRY_SHAPE, to->entries, later->entries, id + 1, NULL);
  for (guint i = 1; i < ids->len; i++) id[i]++;
  shape_add(&RESULT_SHAPE, to, later, !to->stretches, ids);
  for (guint i = 0; i < later->loops->len; i++) {
    const LoopTotals *added = result_loop_at(later, i);
    LoopTotals *loop = (LoopTotals *)result_loop(to, added->key);
    add_details(loop, added);
    if (loop->profile) profile_fill_devices(loop->profile);
  }
}

const LoopTotals *result_loop(const Result *result, uint64_t key) {
  for (guint i = 0; i < result->loops->len; i++)
    if (result_loop_at(result, i)->key == key) return result_loop_at(result, i);
  return NULL;
}

static int standing(const LoopTotals *loop) {
  return 2 * !!loop->region + loop->wanted;
}

bool loop_outranks(const LoopTotals *loop, const LoopTotals *other) {
  if (standing(loop) != standing(other)) return standing(loop) > standing(other);
  // An evaluation can take longer than the training around it.
  if (loop->trains != other->trains && (loop->trains ? other : loop)->runs_model)
    return loop->trains;
  return loop_weight(loop->ns, loop->steps) > loop_weight(other->ns, other->steps);
}

static double launches_of(const LoopTotals *loop) {
  return loop->counts[LAUNCHES] + loop->counts[GRAPH_LAUNCHES];
}

// As within a stretch, filling is loading if a loop with a hundredth as much work follows.
static bool loads(const Result *result, const LoopTotals *loop) {
  const LoopTotals *end = result_loop_at(result, result->loops->len);
  for (const LoopTotals *later = loop + 1; loop->fills && !standing(loop) && later < end; later++)
    if (later->led && !later->fills && 100 * launches_of(later) > launches_of(loop)) return true;
  return false;
}

static bool shares_kernels(const LoopTotals *early, const LoopTotals *late) {
  guint shared = 0;
  for (guint i = 0; i < early->by_kernel->len; i++) {
    for (guint j = 0; j < late->by_kernel->len; j++)
      shared += g_array_index(early->by_kernel, GpuTime, i).name ==
                g_array_index(late->by_kernel, GpuTime, j).name;
  }
  return 2 * shared > early->by_kernel->len;
}

// A loop that did not lead has been held against the main one of its stretch.
bool result_loop_is_start_up(const Result *result, const LoopTotals *loop) {
  enum { SHARE = 20 };
  const LoopTotals *main = result_main_loop(result);
  if (!main || loop >= main || !loop->led || (!main->region && result_loop_is_aside(result, loop)))
    return false;
  if (loads(result, loop) || (main->region && !loop->region)) return true;
  if (loop->region || 2 * loop->steps > main->steps) return false;
  return loop->ns < main->ns / SHARE ||
         (4 * loop->steps <= main->steps && shares_kernels(loop, main) &&
          !(main->trains && !loop->trains));
}

bool result_loop_is_aside(const Result *result, const LoopTotals *loop) {
  const LoopTotals *main = result_main_loop(result);
  return main && loop != main && loop->first_ns < main->last_ns && main->first_ns < loop->last_ns;
}

const LoopTotals *result_main_loop(const Result *result) {
  const LoopTotals *main = NULL;
  for (guint i = 0; i < result->loops->len; i++) {
    const LoopTotals *loop = result_loop_at(result, i);
    if (loop->led && !loads(result, loop) && (!main || loop_outranks(loop, main))) main = loop;
  }
  return main;
}

double result_saving_scale(const Result *result) {
  const LoopTotals *loop = result_main_loop(result);
  return loop && loop->folded_steps ? (double)loop->led_steps / (double)loop->folded_steps : 1;
}

// The steps of a loop that led for a while count as another loop's.
void result_phases(const Result *result, double phase_us[PHASE_COUNT]) {
  const LoopTotals *main = result_main_loop(result);
  for (int phase = 0; phase < PHASE_COUNT; phase++) phase_us[phase] = result->phase_us[phase];
  for (guint i = 0; main && i < result->loops->len; i++) {
    const LoopTotals *loop = result_loop_at(result, i);
    if (!loop->profile) continue;
    bool evaluates = !loop->trains && ((main->trains && loop->runs_model) ||
                                       loop_is_named_evaluation(loop->loop, main->loop));
    int counted_as = evaluates ? PHASE_EVALUATION : PHASE_OTHER_LOOPS;
    if (result_loop_is_start_up(result, loop)) counted_as = PHASE_START_UP;
    for (int phase = 0; phase < PHASE_COUNT; phase++) {
      bool moved = loop != main && (phase == PHASE_STEPS || phase == PHASE_WARM_UP);
      phase_us[moved ? counted_as : phase] += loop->profile->phase_us[phase];
    }
  }
}
