// A short gap is the way to the next launch. A longer one is shared out among the samples in it.
// One that no sample hit takes turns with those of like gaps before the same call; failing that, it
// stays unexplained.
#include "run/rules/host_time.h"

#include "run/symbols/known_code.h"
#include "run/timeline/awaiting.h"
#include "run/timeline/requests.h"

static const double short_gap_us = 100, dispatch_gap_us = 2000, period_us = SAMPLE_PERIOD_NS / 1e3,
                    reach_us = 10 * period_us, delivery_us = 3000, slow_call_us = 1000;

typedef struct {
  GPtrArray *samples;
  guint turn;
} Pool;

typedef struct {
  Timeline *timeline;
  const Process *process;
  Samples *samples;
  Blames *blames;
  GHashTable *pools;    // site → Pool
  int8_t *bookkeeping;  // by site: 1, -1, or 0 if not known yet

  Task *task;
  const Task *previous[MAX_HOSTS];
  uint32_t launcher;  // the site of the task, or of the work that it leads to
  bool collecting;
} Reader;

static void pool_free(void *element) {
  g_ptr_array_unref(((Pool *)element)->samples);
  g_free(element);
}

static bool is_at(const Reader *reader, const Whereabouts *at, uint32_t site) {
  const Frame *place = site_place(reader->process, site);
  return at->place.path == place->path && at->place.line == place->line &&
         at->place.offset == place->offset;
}

static IdleKind kind_without_stack(const Reader *reader, const LogSample *sample) {
  if (reader->process->runs_python || sample->state == THREAD_UNKNOWN) return IDLE_UNKNOWN;
  if (sample->state != THREAD_RUNS) return IDLE_BLOCKED_BEFORE;
  if (reader->task->compiling) return IDLE_COMPILING;
  return sample->wants_core ? IDLE_CORE : IDLE_WORK_BEFORE;
}

// A framework also sleeps on its way to a launch, while a helper thread makes the calls.
static bool is_launching(const Reader *reader, const Whereabouts *at, const LogSample *sample) {
  if (reader->task->gap > dispatch_gap_us || sample->state == THREAD_BLOCKED) return false;
  if (at->traits & (CODE_MAKES_BATCH | CODE_AWAITS_THREAD)) return false;
  if (at->own_traits & CODE_DISPATCHES) return true;
  bool in_library_model = (at->traits & CODE_MODEL) && at->owner != OWNER_USER;
  return in_library_model ||
         (at->place.python && at->owner != OWNER_LIBRARY && is_at(reader, at, reader->launcher) &&
          reader->task->gap < dispatch_gap_us / 2);
}

static IdleKind kind_of(const Reader *reader, const Whereabouts *at, const LogSample *sample) {
  ThreadState state = sample->state;
  if (sample->state == THREAD_SUSPENDED) return IDLE_AWAIT;
  if (at->traits & CODE_COMPILES) return IDLE_COMPILING;
  if (sample->collecting && state != THREAD_BLOCKED && state != THREAD_LOCKED)
    return IDLE_COLLECTING;
  if (reader->task->compiling &&
      (is_at(reader, at, reader->task->site) || (!at->place.python && state == THREAD_RUNS)))
    return IDLE_COMPILING;
  if (at->traits & CODE_AWAITS_WORKERS) return IDLE_BATCH_WAIT;
  if (state == THREAD_WANTS_GIL && !(at->traits & CODE_BACKWARD)) return IDLE_GIL;
  if (at->own_traits & CODE_ONLY_WAITS) return IDLE_THREAD_WAIT;
  if (sample->wants_core) return IDLE_CORE;
  if (is_launching(reader, at, sample)) return IDLE_LAUNCHES;
  bool batch = at->traits & CODE_MAKES_BATCH, awaits = at->own_traits & CODE_AWAITS_THREAD;
  if (state == THREAD_UNKNOWN) return awaits ? IDLE_THREAD_WAIT : IDLE_UNKNOWN;
  // Native code that waits for a lock is waiting for its own workers.
  if (state == THREAD_LOCKED && (awaits || at->may_await || !at->place.python))
    return IDLE_THREAD_WAIT;
  if (state == THREAD_BLOCKED && awaits) return IDLE_THREAD_WAIT;
  if (state == THREAD_BLOCKED) return batch ? IDLE_BATCH_BLOCKED : IDLE_BLOCKED;
  return batch ? IDLE_BATCH_WORK : at->place.python ? IDLE_WORK : IDLE_NATIVE_WORK;
}

// The stall in whose call the sample is: a framework does more around a wait than the wait.
static uint32_t stall_at(const Reader *reader, const Whereabouts *at) {
  const Task *sides[] = {reader->previous[reader->task->host], reader->task};
  for (size_t i = 0; i < 2 && (at->traits & CODE_AWAITS_DEVICE); i++)
    if (sides[i] && sides[i]->stall) return sides[i]->stall;
  return 0;
}

// An evaluation goes on after its last driver call, until the thread leaves the call that holds it.
static PhaseKind phase_of(const Reader *reader, const LogSample *sample, const Whereabouts *at) {
  const Task *task = reader->task, *before = reader->previous[task->host];
  if (at && (at->traits & CODE_SAVES)) return PHASE_SAVING;
  bool follows_aside = at && before && task->phase == PHASE_STEPS && before->phase != PHASE_STEPS &&
                       before->phase != PHASE_WARM_UP;
  return follows_aside &&
                 sample_is_in_branch(reader->samples, sample->node, before->site, task->site)
             ? before->phase
             : task->phase;
}

static Piece piece_for(Reader *reader, const LogSample *sample, double length) {
  Piece piece = {length, 0, reader->task->phase, .hideable = true};
  if (!sample) return piece;
  const Whereabouts *at = sample->node ? sample_whereabouts(reader->samples, sample->node) : NULL;
  piece.phase = phase_of(reader, sample, at);
  if (sample->state == THREAD_AWAITS_REQUEST || (at && (at->traits & CODE_AWAITS_REQUEST)))
    return (Piece){piece.length, .phase = PHASE_BETWEEN_REQUESTS};
  if (piece.phase != PHASE_STEPS) return piece;
  piece.fix = at ? stall_at(reader, at) : 0;
  if (piece.fix) return (Piece){piece.length, piece.fix, .phase = piece.phase};
  IdleKind kind = at ? kind_of(reader, at, sample) : kind_without_stack(reader, sample);
  uint32_t node = kind == IDLE_LAUNCHES ? 0 : sample->node;
  // A collection counts once, where it starts.
  double weight = kind == IDLE_COLLECTING ? !reader->collecting : length;
  reader->collecting = kind == IDLE_COLLECTING;
  piece.fix = blames_add(reader->blames, (Activity){kind, node, reader->launcher}, weight);
  blames_note_step(reader->blames, piece.fix, reader->task->step);
  piece.hideable = kind == IDLE_WORK || kind == IDLE_NATIVE_WORK || kind == IDLE_WORK_BEFORE ||
                   kind == IDLE_CORE || kind == IDLE_LAUNCHES || kind == IDLE_UNKNOWN;
  piece.external = kind == IDLE_BATCH_WAIT || (at && (at->traits & CODE_AWAITS_QUEUE));
  return piece;
}

static void add_piece(Reader *reader, const LogSample *sample, double length) {
  if (length <= 0) return;
  GArray *pieces = reader->timeline->pieces;
  Piece piece = piece_for(reader, sample, length);
  Piece *last = reader->task->piece_count ? &g_array_index(pieces, Piece, pieces->len - 1) : NULL;
  if (last && last->fix == piece.fix && last->phase == piece.phase &&
      last->hideable == piece.hideable) {
    last->length += piece.length;
    return;
  }
  g_array_append_val(pieces, piece);
  reader->task->piece_count++;
}

static bool is_usable(const Reader *reader, const LogSample *sample) {
  return sample->node || !reader->process->runs_python || sample->state == THREAD_AWAITS_REQUEST;
}

// Where the sampler fell behind, the time between two samples is known only if they agree.
static void share_between(Reader *reader, const LogSample *first, const LogSample *second,
                          double length) {
  bool agree = first && second && first->node == second->node && first->state == second->state;
  double half = first && second ? length / 2 : length, near = agree ? half : MIN(half, reach_us);
  if (first) add_piece(reader, first, near);
  add_piece(reader, NULL, length - near * (!!first + !!second));
  if (second) add_piece(reader, second, near);
}

static void share_gap(Reader *reader, SampleRange range, double start_ns, double length) {
  const LogSample *last = NULL;
  double done = 0;
  for (guint i = 0; i < range.count; i++) {
    if (!is_usable(reader, range.items[i])) continue;
    double at = CLAMP(((double)range.items[i]->time_ns - start_ns) / 1e3, done, length);
    share_between(reader, last, range.items[i], at - done);
    last = range.items[i];
    done = at;
  }
  Pool *pool = last || length > 4 * period_us
                   ? NULL
                   : g_hash_table_lookup(reader->pools, GUINT_TO_POINTER(reader->task->site));
  if (pool) last = pool->samples->pdata[pool->turn++ % pool->samples->len];
  share_between(reader, last, NULL, length - done);
}

// A pool's worker that waits for a job, in none of the user's code, is idle for the main thread.
static SampleRange samples_in_gap(const Reader *reader, const Task *task, double start_ns) {
  uint64_t from = (uint64_t)start_ns, to = (uint64_t)(start_ns + task->gap * 1e3);
  SampleRange own = samples_between(reader->samples, task->thread, from, to);
  const LogSample *middle = own.count ? own.items[own.count / 2] : NULL;
  uint32_t main = samples_first_thread(reader->samples);
  if (main == task->thread || samples_are_of_server(reader->samples)) return own;
  bool jobless =
      !middle || (middle->node && middle->state == THREAD_LOCKED &&
                  sample_whereabouts(reader->samples, middle->node)->place.owner == OWNER_RUNTIME);
  return jobless && task->gap > 4 * period_us ? samples_between(reader->samples, main, from, to)
                                              : own;
}

static bool is_short(const Task *task) {
  return task->gap - task->overhead <= short_gap_us;
}

static double task_ns(const Task *task) {
  return (task->gap + (task->background ? 0 : task->waited)) * 1e3;
}

static void start_clocks(const Timeline *timeline, double ns[MAX_HOSTS]) {
  for (int host = 0; host < MAX_HOSTS; host++)
    ns[host] = (double)timeline->origin_ns + timeline->host_starts[host] * 1e3;
}

static void fill_pools(const Reader *reader) {
  double ns[MAX_HOSTS];
  start_clocks(reader->timeline, ns);
  for (guint i = 0; i < reader->timeline->tasks->len; i++) {
    const Task *task = timeline_task(reader->timeline, i);
    bool alike = !is_short(task) && task->gap < 4 * period_us;
    SampleRange range = alike ? samples_in_gap(reader, task, ns[task->host]) : (SampleRange){0};
    ns[task->host] += task_ns(task);
    for (guint j = 0; j < range.count; j++) {
      if (!is_usable(reader, range.items[j])) continue;
      Pool *pool = g_hash_table_lookup(reader->pools, GUINT_TO_POINTER(task->site));
      if (!pool) {
        pool = g_memdup2(&(Pool){g_ptr_array_new(), 0}, sizeof *pool);
        g_hash_table_insert(reader->pools, GUINT_TO_POINTER(task->site), pool);
      }
      g_ptr_array_add(pool->samples, (void *)range.items[j]);
    }
  }
}

// XLA follows each operation with host functions, which hold their stream for about 100 µs each.
// They go when the operations are joined.
static bool is_bookkeeping(const Reader *reader, uint32_t site) {
  int8_t *known = &reader->bookkeeping[site];
  if (!*known)
    *known = site_module_traits(reader->process, site) & CODE_WAITS_BY_HOST_FUNCTIONS ? 1 : -1;
  return *known > 0;
}

// A stall's call is its own. A launch that takes long while the device is idle is held up by
// something that we can't see.
static void explain_call(const Reader *reader) {
  Task *task = reader->task;
  double us = task->waited + (is_short(task) ? task->gap : 0);
  if (task->compiling) {
    task->cause = blames_add(reader->blames, (Activity){IDLE_COMPILING, 0, task->site}, us);
    blames_note_step(reader->blames, task->cause, task->step);
    if (task->op != OP_LAUNCH || task->waited < short_gap_us) task->waste = task->cause;
    return;
  }
  bool held_up = task->waited > slow_call_us && task->op != OP_GRAPH_LAUNCH;
  if (task->stall || task_waits(task) || held_up) return;
  task->cause = blames_add(reader->blames, (Activity){IDLE_LAUNCHES, 0, reader->launcher}, us);
  if (task->op == OP_HOST_FUNCTION && is_bookkeeping(reader, task->site)) task->waste = task->cause;
  // A collective lasts as long as it waits for its peers.
  if (task_is_work(task) && task->op != OP_HOST_FUNCTION && !task->collective)
    blames_count_work(reader->blames, task->cause, task->op, task->sampled);
}

// Marks of regions are no calls of the program's, so their time goes with the next work.
static uint32_t launcher_of(const Timeline *timeline, guint index) {
  enum { NEARBY = 8 };
  for (guint i = index; i < MIN(index + NEARBY, timeline->tasks->len); i++)
    if (op_is_driver_call(timeline_task(timeline, i)->op)) return timeline_task(timeline, i)->site;
  return timeline_task(timeline, index)->site;
}

void host_time_explain(Timeline *timeline, const Measurements *measured, Blames *blames) {
  g_autoptr(GHashTable) pools = g_hash_table_new_full(NULL, NULL, NULL, pool_free);
  g_autofree int8_t *bookkeeping = g_new0(int8_t, measured->process->sites->len);
  Reader reader = {timeline, measured->process,         measured->samples, blames,
                   pools,    .bookkeeping = bookkeeping};
  fill_pools(&reader);
  double ns[MAX_HOSTS];
  start_clocks(timeline, ns);
  for (guint i = 0; i < timeline->tasks->len; i++) {
    Task *task = reader.task = &g_array_index(timeline->tasks, Task, i);
    reader.launcher = launcher_of(timeline, i);
    reader.collecting = false;
    task->first_piece = timeline->pieces->len;
    if (!is_short(task))
      share_gap(&reader, samples_in_gap(&reader, task, ns[task->host]), ns[task->host],
                task->gap - task->overhead);
    for (guint j = task->first_piece; j < timeline->pieces->len; j++)
      g_array_index(timeline->pieces, Piece, j).external &=
          g_array_index(timeline->pieces, Piece, j).length > delivery_us;
    if (task->phase == PHASE_STEPS) explain_call(&reader);
    ns[task->host] += task_ns(task);
    if (!task->background) reader.previous[task->host] = task;
  }
}
