#include "run/timeline/samples.h"

#include "log/hash.h"
#include "run/symbols/known_code.h"
#include "run/timeline/requests.h"
#include "run/timeline/source_loops.h"
#include "run/timeline/steps.h"

struct Samples {
  const Process *process;
  GPtrArray **by_thread;
  Whereabouts **known;  // by node
  Requests requests;
};

static const LogSampleNode *node_at(const Samples *samples, uint32_t id) {
  return samples->process->nodes->pdata[id];
}

typedef struct {
  guint samples, steps, last_step;
} Writes;

static void *writer_key(const Whereabouts *at) {
  if (!at || !(at->traits & CODE_WRITES_DATA)) return NULL;
  return GSIZE_TO_POINTER(hash_mix(GPOINTER_TO_SIZE(at->place.path), at->place.line) | 1);
}

// By line, how often the main loop's steps were seen to write.
static GHashTable *count_writes(Samples *samples, const Loop *loop) {
  GHashTable *lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  const GPtrArray *all = samples->process->samples;
  Cursor cursor = cursor_start(samples->process);
  guint step = 0;
  for (guint i = 0; i < all->len; i++) {
    const LogSample *sample = all->pdata[i];
    if (!sample->node || sample->collecting || sample->time_ns < loop->start_ns ||
        sample->time_ns > loop->end_ns)
      continue;
    void *key = writer_key(sample_whereabouts(samples, sample->node));
    if (!key) continue;
    while (cursor.event.start_ns < sample->time_ns && cursor_next(&cursor)) continue;
    while (step < loop->steps->len &&
           g_array_index(loop->steps, uint32_t, step) <= cursor.event.index)
      step++;
    Writes *writes = g_hash_table_lookup(lines, key);
    if (!writes) g_hash_table_insert(lines, key, writes = g_new0(Writes, 1));
    writes->samples++;
    writes->steps += !writes->steps || writes->last_step != step;
    writes->last_step = step;
  }
  return lines;
}

// A line that writes in most steps is their work. So may be one that is over between two samples,
// and only seems rare.
static void find_checkpoints(Samples *samples) {
  enum { RARE = 3, LEAST_SAMPLES = 2 };
  const Process *process = samples->process;
  if (process->main_loop < 0 || !process->runs_python || samples->requests.serves) return;
  const Loop *loop = process_loop(process, process->main_loop);
  g_autoptr(GHashTable) lines = count_writes(samples, loop);
  for (guint id = 1; g_hash_table_size(lines) && id < process->nodes->len; id++) {
    const Writes *writes = g_hash_table_lookup(lines, writer_key(samples->known[id]));
    if (writes && RARE * writes->steps <= loop->steps->len &&
        writes->samples >= LEAST_SAMPLES * writes->steps)
      samples->known[id]->traits |= CODE_SAVES;
  }
}

// The outermost function's name; 0 for a stack that is native, or has `most` frames.
static uint32_t root_name(const Samples *samples, uint32_t id, unsigned most) {
  for (; id && most && node_at(samples, id)->caller; most--) id = node_at(samples, id)->caller;
  return id && most && node_at(samples, id)->is_python ? node_at(samples, id)->python.function : 0;
}

// A generator that yields while its stack is read has no caller. In the runtime's code, such a
// sample has lost the user's line, and its neighbours know better.
static void drop_torn(Samples *samples, GPtrArray *list) {
  enum { FEW_FRAMES = 4 };
  guint kept = 0;
  uint32_t whole = 0;
  for (guint i = 0; i < list->len; i++) {
    uint32_t node = ((const LogSample *)list->pdata[i])->node;
    uint32_t root = node != whole ? root_name(samples, node, FEW_FRAMES) : 0;
    if (root && whole && sample_whereabouts(samples, node)->place.owner != OWNER_USER &&
        sample_whereabouts(samples, whole)->place.owner == OWNER_USER &&
        root != root_name(samples, whole, G_MAXUINT))
      continue;
    whole = node ?: whole;
    list->pdata[kept++] = list->pdata[i];
  }
  list->len = kept;
}

Samples *samples_new(const Process *process) {
  Samples *samples = g_new(Samples, 1);
  *samples = (Samples){process, g_new0(GPtrArray *, process->thread_count + 1),
                       .known = g_new0(Whereabouts *, process->nodes->len)};
  samples->requests = requests_find(process, samples);
  const GArray *made = samples->requests.samples;
  for (guint i = 0; i < (made ? made->len : process->samples->len); i++) {
    const LogSample *sample =
        made ? &g_array_index(made, LogSample, i) : process->samples->pdata[i];
    if (sample->thread > process->thread_count) continue;
    GPtrArray **list = &samples->by_thread[samples->requests.serves ? 0 : sample->thread];
    if (!*list) *list = g_ptr_array_new();
    const LogSample *last = (*list)->len ? (*list)->pdata[(*list)->len - 1] : NULL;
    if (!last || last->time_ns <= sample->time_ns) g_ptr_array_add(*list, (void *)sample);
  }
  for (guint thread = 0; !samples->requests.serves && thread <= process->thread_count; thread++)
    if (samples->by_thread[thread]) drop_torn(samples, samples->by_thread[thread]);
  find_checkpoints(samples);
  return samples;
}

void samples_free(Samples *samples) {
  for (guint i = 0; i <= samples->process->thread_count; i++)
    g_clear_pointer(&samples->by_thread[i], g_ptr_array_unref);
  for (guint i = 0; i < samples->process->nodes->len; i++) g_free(samples->known[i]);
  g_clear_pointer(&samples->requests.samples, g_array_unref);
  g_free(samples->by_thread);
  g_free(samples->known);
  g_free(samples);
}

static guint first_from(const GPtrArray *list, uint64_t time_ns) {
  guint low = 0, high = list->len;
  while (low < high) {
    guint middle = low + (high - low) / 2;
    if (((const LogSample *)list->pdata[middle])->time_ns < time_ns)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

SampleRange samples_between(const Samples *samples, uint32_t thread, uint64_t from_ns,
                            uint64_t to_ns) {
  const GPtrArray *list = samples->by_thread[samples->requests.serves ? 0 : thread];
  if (!list || to_ns <= from_ns) return (SampleRange){0};
  guint first = first_from(list, from_ns);
  return (SampleRange){(const LogSample *const *)list->pdata + first,
                       first_from(list, to_ns) - first};
}

bool samples_are_of_server(const Samples *samples) {
  return samples->requests.serves;
}

bool samples_has_thread(const Samples *samples, uint32_t thread) {
  return samples->by_thread[thread];
}

uint32_t samples_first_thread(const Samples *samples) {
  for (uint32_t thread = 1; thread <= samples->process->thread_count; thread++)
    if (samples->by_thread[thread]) return thread;
  return 0;
}

static Whereabouts *descend(const Samples *samples, const Whereabouts *above, uint32_t id) {
  const LogSampleNode *node = node_at(samples, id);
  bool python = node->is_python;
  // Only a sleeping Python thread has native frames, so they must not move its time elsewhere.
  if (!python && above && above->place.python) {
    Whereabouts *same = g_memdup2(above, sizeof *above);
    same->python_node = above->python_node ?: node->caller;
    return same;
  }
  g_autofree Stack *stack =
      stack_new(samples->process, &node->native, !python, &node->python, python);
  const Frame *frame = &stack->frames[stack->place];
  Whereabouts here = above ? *above : (Whereabouts){.place = *frame};
  here.own_traits = python ? python_frame_traits(samples->process, &node->python)
                           : function_traits(frame->function);
  if (python && frame->owner == OWNER_USER) {
    here.traits &= ~CODE_WRITES_DATA;
    if (source_writes_data(frame)) here.own_traits |= CODE_WRITES_DATA;
  }
  here.traits |= here.own_traits;
  here.owner = frame->owner;
  here.may_await = frame->owner == OWNER_USER && (!python || source_may_await(frame));
  if (frame_rank(frame) >= frame_rank(&here.place)) {
    here.place = *frame;
    here.library_line = (Frame){0};
  } else if (frame_is_library_line(frame)) {
    here.library_line = *frame;
  }
  return g_memdup2(&here, sizeof here);
}

const Whereabouts *sample_whereabouts(Samples *samples, uint32_t node) {
  if (samples->known[node]) return samples->known[node];
  g_autoptr(GArray) missing = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (uint32_t id = node; id && !samples->known[id]; id = node_at(samples, id)->caller)
    g_array_append_val(missing, id);
  for (guint i = missing->len; i-- > 0;) {
    uint32_t id = g_array_index(missing, uint32_t, i);
    samples->known[id] = descend(samples, samples->known[node_at(samples, id)->caller], id);
  }
  return samples->known[node];
}

static bool is_same_line(const LogPythonFrame *a, const LogPythonFrame *b) {
  return a->path == b->path && a->line == b->line;
}

bool sample_is_in_branch(const Samples *samples, uint32_t node, uint32_t site, uint32_t other) {
  const Site *own = process_site(samples->process, site);
  const Site *next = process_site(samples->process, other);
  unsigned at = own->record->python_count, next_at = next->record->python_count;
  while (at && next_at && is_same_line(&own->python[at - 1], &next->python[--next_at])) at--;
  for (; at && node; node = node_at(samples, node)->caller) {
    const LogSampleNode *frame = node_at(samples, node);
    if (frame->is_python && is_same_line(&frame->python, &own->python[at - 1])) return true;
  }
  return false;
}

Stack *sample_stack(const Samples *samples, uint32_t node) {
  g_autoptr(GArray) native = g_array_new(FALSE, FALSE, sizeof(LogNativeFrame));
  g_autoptr(GArray) python = g_array_new(FALSE, FALSE, sizeof(LogPythonFrame));
  for (; node; node = node_at(samples, node)->caller) {
    const LogSampleNode *at = node_at(samples, node);
    if (at->is_python)
      g_array_append_val(python, at->python);
    else
      g_array_append_val(native, at->native);
  }
  return stack_of_sample(samples->process, (const void *)native->data, native->len,
                         (const void *)python->data, python->len);
}

double samples_time_in(Samples *samples, unsigned traits, uint64_t from_ns, uint64_t to_ns) {
  double most = 0;
  for (uint32_t thread = 1; thread <= samples->process->thread_count; thread++) {
    SampleRange range = samples_between(samples, thread, from_ns, to_ns);
    double us = 0;
    for (guint i = 1; i < range.count; i++) {
      uint32_t node = range.items[i]->node;
      if (node && (sample_whereabouts(samples, node)->traits & traits))
        us += (double)(range.items[i]->time_ns - range.items[i - 1]->time_ns) / 1e3;
    }
    most = MAX(most, us);
  }
  return most;
}
