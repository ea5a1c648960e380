// A sample or call that is in the outer loop and not in the inner one lies between two of the
// outer's turns. Where those come after equally many inner turns, that number is all that is needed
// later.
#include "run/timeline/sampled_loops.h"

#include "log/samples.h"
#include "run/symbols/known_code.h"
#include "run/timeline/loop_lines.h"
#include "run/timeline/source_loops.h"

typedef struct {
  Frame header;
  int last;
} Lines;

typedef struct {
  const Process *process;
  Lines inner, outer;
  uint16_t thread;  // that runs the outer loop
  bool hands_over;  // to others, who make the calls
  uint64_t from_ns, to_ns;
} Nest;

static Lines lines_of_loop(Frame header) {
  return (Lines){header, header.line ? source_loop_end(&header, header.line) : 0};
}

static bool holds(const Lines *lines, const Frame *frame) {
  return frame->path == lines->header.path && frame->line >= lines->header.line &&
         frame->line <= lines->last;
}

static const LogSampleNode *node_at(const Process *process, uint32_t id) {
  return process->nodes->pdata[id];
}

static Frame frame_at(const Process *process, uint32_t id) {
  const LogSampleNode *node = node_at(process, id);
  return frame_outermost(process, &node->native, node->is_python ? &node->python : NULL);
}

static bool awaits_thread(const Process *process, uint32_t id) {
  while (id && !node_at(process, id)->is_python) id = node_at(process, id)->caller;
  return id && (python_frame_traits(process, &node_at(process, id)->python) & CODE_AWAITS_THREAD);
}

static bool is_in_time(const Nest *nest, const LogSample *sample) {
  return sample->time_ns > nest->from_ns && sample->time_ns < nest->to_ns;
}

// The user's innermost loop on the stack, but for one that only starts or joins threads.
static const Frame *loop_at(const Process *process, uint32_t id, Frame *header) {
  for (; id; id = node_at(process, id)->caller) {
    *header = frame_at(process, id);
    if (header->owner != OWNER_USER) continue;
    header->line = source_loop_around(header).header;
    if (source_loop_only_joins(header)) header->line = source_loop_outside(header);
    if (header->line) return frame_keep(header);
  }
  return NULL;
}

// Where the thread waits for others is where it hands its turns over. If it doesn't, any line does.
static Frame loop_of_thread(const Nest *nest) {
  static const double awaiting_weight = 1e6;
  const Process *process = nest->process;
  g_autofree uint32_t *hits = g_new0(uint32_t, process->nodes->len);
  for (guint i = 0; i < process->samples->len; i++) {
    const LogSample *sample = process->samples->pdata[i];
    hits[sample->node] += sample->thread == nest->thread && is_in_time(nest, sample);
  }
  g_autoptr(GHashTable) votes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  Frame best = {0}, header;
  double most = 0;
  for (uint32_t id = 1; id < process->nodes->len; id++) {
    const Frame *loop = hits[id] ? loop_at(process, id, &header) : NULL;
    if (!loop) continue;
    double *sum = g_hash_table_lookup(votes, loop);
    if (!sum) g_hash_table_insert(votes, (void *)loop, sum = g_new0(double, 1));
    *sum += hits[id] * (awaits_thread(process, id) ? awaiting_weight : 1);
    if (*sum > most) best = header;
    most = MAX(most, *sum);
  }
  return best;
}

static uint16_t first_sampled_thread(const Process *process) {
  uint16_t first = UINT16_MAX;
  for (guint i = 0; i < process->samples->len; i++)
    first = MIN(first, ((const LogSample *)process->samples->pdata[i])->thread);
  return first;
}

static bool is_in_layer(const CallTree *tree, uint32_t id, uint32_t caller) {
  unsigned models = 0;
  for (; id != caller; id = call_node(tree, id)->parent) {
    const CallNode *node = call_node(tree, id);
    const Site *site = process_site(tree->process, node->site);
    models += node->kind == NODE_FRAME && (node->traits & CODE_MODEL) &&
              (python_frame_traits(tree->process, &site->python[node->frame]) & CODE_MODEL);
  }
  return models > 1;
}

// A framework's loop over a model's layers has no lines but those of the model's call.
static void find_loops(Nest *nest, const CallTree *tree, const Level *level) {
  Frame header;
  uint32_t top = level->top, id = level_loop(tree, level, &header);
  nest->inner = lines_of_loop(header);
  if (id && is_in_layer(tree, top, id)) {
    Frame call = call_node_frame(tree, id);
    nest->inner = (Lines){call, call.end_line};
  } else if (id) {
    header.line = source_loop_outside(&header);
    if (!header.line) loop_around(tree, call_node(tree, id)->parent, &header);
  }
  uint16_t main = first_sampled_thread(nest->process);
  nest->thread = tree->threads[call_node(tree, top)->last];
  nest->hands_over = !header.line && main < nest->thread;
  if (nest->hands_over) nest->thread = main;
  nest->outer = lines_of_loop(nest->hands_over ? loop_of_thread(nest) : header);
}

// FETCHING is between turns too, but a producer that is ahead lets turns pass without a wait.
typedef enum { UNKNOWN, ELSEWHERE, INSIDE, BETWEEN, FETCHING } Where;

// Takes a stack's frames from the inside, until one says where it is. What only some turns do says
// nothing of the others, and a loop that evaluates is over epochs.
static Where where_frame_is(const Nest *nest, const Frame *frame, bool *aside) {
  if (!frame->line || frame->owner == OWNER_RUNTIME) return UNKNOWN;
  if (holds(&nest->inner, frame)) return INSIDE;
  SourceLoop loop = source_loop_around(frame);
  *aside |= source_is_in_evaluation(frame) && !source_names_evaluation(&nest->outer.header);
  if (!holds(&nest->outer, frame)) {
    *aside |= loop.periodic;
    return UNKNOWN;
  }
  if (*aside || loop.conditional) return ELSEWHERE;
  return frame->line == nest->outer.header.line ? FETCHING : BETWEEN;
}

static Where where_sample_is(const Nest *nest, uint32_t id) {
  bool awaits = awaits_thread(nest->process, id), aside = false;
  Where where = UNKNOWN;
  for (; id && !where; id = node_at(nest->process, id)->caller) {
    Frame frame = frame_at(nest->process, id);
    where = where_frame_is(nest, &frame, &aside);
  }
  if (awaits && where >= BETWEEN) return nest->hands_over ? ELSEWHERE : FETCHING;
  return where ?: ELSEWHERE;
}

static Where where_call_is(const Nest *nest, const CallTree *tree, uint32_t id) {
  bool aside = false;
  Where where = UNKNOWN;
  for (; id && !where; id = call_node(tree, id)->parent) {
    Frame frame = call_node_frame(tree, id);
    where = where_frame_is(nest, &frame, &aside);
  }
  return where ?: ELSEWHERE;
}

enum { SURE = 2 };  // samples in a break: so long a one is never missed

// What was seen before a step started.
typedef struct {
  guint step, between;  // samples
  bool fetches;
  bool stays;  // a worker waited in its own loop, so the two loops only share a queue
} Break;

static void note_break(GArray *breaks, Break *open, guint step) {
  if (open->step == step) return;
  if ((open->between || open->fetches) && !open->stays) g_array_append_val(breaks, *open);
  *open = (Break){.step = step};
}

// A second inner loop's calls give the outer one no level, but they are as good as samples.
static GArray *breaks_by_calls(const Nest *nest, const CallTree *tree, const GArray *steps) {
  g_autofree uint8_t *kinds = g_new0(uint8_t, tree->nodes->len);
  GArray *breaks = g_array_new(FALSE, FALSE, sizeof(Break));
  bool left = false;
  guint step = 0;
  for (uint32_t event = tree->first; event < tree->first + tree->length; event++) {
    step += step + 1 < steps->len && event == g_array_index(steps, uint32_t, step + 1);
    uint32_t leaf = tree->leaves[event];
    if (!leaf || tree->threads[event] != nest->thread) continue;
    if (!kinds[leaf]) kinds[leaf] = where_call_is(nest, tree, leaf);
    guint last = breaks->len ? g_array_index(breaks, Break, breaks->len - 1).step : 0;
    if (left && kinds[leaf] == INSIDE && step > last)
      g_array_append_vals(breaks, &(Break){.step = step, .between = SURE}, 1);
    left = kinds[leaf] == BETWEEN || (left && kinds[leaf] != INSIDE);
  }
  return breaks;
}

static GArray *breaks_by_samples(const Nest *nest, const GArray *starts_ns) {
  const Process *process = nest->process;
  g_autofree uint8_t *kinds = g_new0(uint8_t, process->nodes->len);
  GArray *breaks = g_array_new(FALSE, FALSE, sizeof(Break));
  Break open = {0};
  guint step = 0;
  for (guint i = 0; i < process->samples->len; i++) {
    const LogSample *sample = process->samples->pdata[i];
    bool own = sample->thread == nest->thread;
    if (!is_in_time(nest, sample) || !(own || nest->hands_over)) continue;
    uint8_t *kind = &kinds[sample->node];
    if (!*kind) *kind = where_sample_is(nest, sample->node);
    while (g_array_index(starts_ns, uint64_t, step) < sample->time_ns) step++;
    note_break(breaks, &open, step);
    open.between += own && *kind == BETWEEN;
    open.fetches |= own && *kind == FETCHING;
    open.stays |= !own && *kind == INSIDE && sample->state == THREAD_LOCKED;
  }
  note_break(breaks, &open, G_MAXUINT);
  return breaks;
}

static int by_size(const void *a, const void *b) {
  return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

// Turns of one length may go unseen now and then. Others count only if a break is too long for a
// sample to miss, and none is missing for long.
static void find_turns(SampledLoop *loop, const GArray *breaks, const GArray *steps) {
  enum { LONGEST = 8 };
  if (breaks->len + 1 < MIN_STEPS) return;
  const Break *all = (const Break *)(void *)breaks->data;
  guint count = breaks->len - 1, covered = 0, offset = 0, sure = all[count].between >= SURE;
  g_autofree guint *lengths = g_new(guint, count);
  for (guint i = 0; i < count; i++) lengths[i] = all[i + 1].step - all[i].step;
  qsort(lengths, count, sizeof *lengths, by_size);
  guint period = lengths[count / 2];
  for (guint i = 0; i < count; i++) {
    sure += all[i].between >= SURE;
    if ((all[i + 1].step - all[i].step) % period) continue;
    if (!covered) offset = all[i].step % period;
    covered += all[i + 1].step - all[i].step;
  }
  if (steps->len % period == 0) offset = 0;
  guint longest = MAX(lengths[count - 1], MAX(all[0].step, steps->len - all[count].step));
  if (10ULL * (covered + 2ULL * period) >= 9ULL * steps->len)
    loop->period = period;
  else if (10ULL * sure < 9ULL * breaks->len || longest > (uint64_t)LONGEST * period)
    return;
  const uint32_t *starts = (const uint32_t *)(void *)steps->data;
  loop->turns = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *starts), starts, 1);
  for (guint step = offset ?: period; loop->period && step < steps->len; step += period)
    g_array_append_val(loop->turns, starts[step]);
  for (guint i = 0; !loop->period && i < breaks->len; i++)
    g_array_append_val(loop->turns, starts[all[i].step]);
}

SampledLoop sampled_loop_around(const CallTree *tree, const Level *level, const GArray *steps,
                                Cursor cursor) {
  Nest nest = {tree->process, .from_ns = cursor.event.start_ns};
  if (steps->len < MIN_STEPS) return (SampledLoop){0};
  g_autoptr(GArray) starts_ns = g_array_sized_new(FALSE, FALSE, sizeof(uint64_t), steps->len);
  for (guint step = 0; step < steps->len; step++) {
    while (cursor.event.index != g_array_index(steps, uint32_t, step) && cursor_next(&cursor))
      continue;
    nest.to_ns = MAX(nest.to_ns, cursor.event.start_ns);
    g_array_append_val(starts_ns, nest.to_ns);
  }
  find_loops(&nest, tree, level);
  SampledLoop loop = {nest.outer.header, .is_own = nest.hands_over && !nest.inner.last};
  if (!loop.header.line) return loop;
  g_autoptr(GArray) calls = breaks_by_calls(&nest, tree, steps);
  find_turns(&loop, calls, steps);
  if (loop.turns) return loop;
  g_autoptr(GArray) samples = breaks_by_samples(&nest, starts_ns);
  find_turns(&loop, samples, steps);
  return loop;
}
