// A sample that is in the outer loop and not in the inner one lies between two of the outer's
// turns. Where those come after equally many inner turns, that number is all that is needed later.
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

static bool is_of_nest(const Nest *nest, const LogSample *sample) {
  return sample->node && sample->thread == nest->thread && sample->time_ns > nest->from_ns &&
         sample->time_ns < nest->to_ns;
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
    hits[sample->node] += is_of_nest(nest, sample);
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

// What only some turns do says nothing of the others.
static bool is_between_turns(const Nest *nest, uint32_t id) {
  if (nest->hands_over && awaits_thread(nest->process, id)) return false;
  for (; id; id = node_at(nest->process, id)->caller) {
    Frame frame = frame_at(nest->process, id);
    if (frame.owner == OWNER_RUNTIME) continue;
    SourceLoop loop = source_loop_around(&frame);
    if (holds(&nest->inner, &frame)) return false;
    if (holds(&nest->outer, &frame)) return !loop.conditional;
    if (loop.periodic) return false;
  }
  return false;
}

static bool is_in_inner_loop(const Nest *nest, uint32_t id) {
  for (; id; id = node_at(nest->process, id)->caller) {
    Frame frame = frame_at(nest->process, id);
    if (holds(&nest->inner, &frame)) return true;
  }
  return false;
}

// The steps, by number, before which the thread was seen between turns. None if a worker stays in
// its own loop meanwhile, since the two loops then only share a queue.
static GArray *find_breaks(const Nest *nest, const GArray *starts_ns) {
  enum { UNKNOWN, NEITHER, BETWEEN, INSIDE };
  const Process *process = nest->process;
  g_autofree uint8_t *kinds = g_new0(uint8_t, process->nodes->len);
  GArray *breaks = g_array_new(FALSE, FALSE, sizeof(guint));
  guint step = 0, last = 0, last_inside = 0, stays = 0, last_stay = 0;
  for (guint i = 0; i < process->samples->len; i++) {
    const LogSample *sample = process->samples->pdata[i];
    bool own = sample->thread == nest->thread;
    if (sample->time_ns <= nest->from_ns || sample->time_ns >= nest->to_ns ||
        !(own || nest->hands_over))
      continue;
    uint8_t *kind = &kinds[sample->node];
    if (!*kind)
      *kind = is_between_turns(nest, sample->node)                       ? BETWEEN
              : nest->hands_over && is_in_inner_loop(nest, sample->node) ? INSIDE
                                                                         : NEITHER;
    while (g_array_index(starts_ns, uint64_t, step) < sample->time_ns) step++;
    if (*kind == INSIDE && sample->state == THREAD_LOCKED) last_inside = step;
    if (*kind == BETWEEN && own && step != last) g_array_append_vals(breaks, &step, 1);
    if (*kind == BETWEEN && own) last = step;
    stays += last == last_inside && last != last_stay;
    if (last == last_inside) last_stay = last;
  }
  if (2 * stays > breaks->len) breaks->len = 0;
  return breaks;
}

static int by_size(const void *a, const void *b) {
  return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

// A turn may go unseen, and a sample may be astray.
static void find_period(SampledLoop *loop, const GArray *breaks, guint steps) {
  if (breaks->len + 1 < MIN_STEPS) return;
  const guint *at = (const guint *)(void *)breaks->data;
  guint count = breaks->len - 1, covered = 0;
  g_autofree guint *lengths = g_new(guint, count);
  for (guint i = 0; i < count; i++) lengths[i] = at[i + 1] - at[i];
  qsort(lengths, count, sizeof *lengths, by_size);
  guint period = lengths[count / 2];
  for (guint i = 0; i < count; i++) {
    if ((at[i + 1] - at[i]) % period) continue;
    if (!covered) loop->offset = at[i] % period;
    covered += at[i + 1] - at[i];
  }
  if (10ULL * (covered + 2ULL * period) >= 9ULL * steps) loop->period = period;
}

SampledLoop sampled_loop_around(const CallTree *tree, const Level *level, const GArray *steps,
                                Cursor cursor) {
  Nest nest = {tree->process, .from_ns = cursor.event.start_ns};
  if (!tree->process->samples->len || steps->len < MIN_STEPS) return (SampledLoop){0};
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
  g_autoptr(GArray) breaks = find_breaks(&nest, starts_ns);
  find_period(&loop, breaks, steps->len);
  return loop;
}
