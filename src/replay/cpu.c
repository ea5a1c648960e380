// The CPU back end. A large buffer is all cache misses, so each stage runs over many draws at once
// and fetches ahead. Calls that move enough bytes to repay a wake-up are shared among threads.
#include "replay/cpu.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replay/entries.h"

enum {
  THREADED_BYTES = 1 << 20,
  FETCH_AHEAD_BYTES = 512,  // of one row; the hardware follows a longer one by itself
  FETCH_AHEAD_ROWS = 8,
  COLD_LEVELS = 3,  // of the tree: those above stay in the cache
  DEFAULT_THREADS = 8,
};

static const CpuLoops *best_loops(void) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return &avx2_loops;
#endif
  return &portable_loops;
}

static gg_replay_result cpu_open(gg_replay *buffer, const gg_replay_config *config,
                                 uint64_t *device_bytes) {
  Cpu *cpu = buffer->device = malloc(sizeof *cpu);
  if (!cpu) return FAIL(GG_REPLAY_NO_MEMORY, "out of host memory");
  int64_t threads = config->threads ? config->threads : at_most(usable_cores(), DEFAULT_THREADS);
  *cpu = (Cpu){best_loops(), pool_new(threads)};
  *device_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_allocate(gg_replay *buffer) {
  void *memory =
      mmap(NULL, buffer->memory_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return FAIL(GG_REPLAY_NO_MEMORY, "allocating %zu bytes for the buffer: %s",
                buffer->memory_bytes, strerror(errno));
  }
  madvise(memory, buffer->memory_bytes, MADV_HUGEPAGE);
  buffer->memory = memory;
  return GG_REPLAY_OK;
}

static void cpu_close(gg_replay *buffer) {
  Cpu *cpu = buffer->device;
  if (buffer->memory) munmap(buffer->memory, buffer->memory_bytes);
  pool_free(cpu->pool);
  free(cpu);
}

void run_job(Job *job, PoolTask task, int64_t bytes_per_row) {
  const Cpu *cpu = job->buffer->device;
  bool large = job->rows * bytes_per_row >= THREADED_BYTES;
  pool_run(large ? cpu->pool : NULL, divide_up(job->rows, job->rows_per_task), task, job);
}

void propagate(const Tree *tree, int64_t slot, uint64_t change) {
  if (tree->group_lowest) tree->group_lowest[slot >> GROUP_BITS] = 0;
  for (int level = 1; level < tree->level_count; level++) {
    tree->levels[level][slot >>= CPU_FANOUT_BITS] += change;
  }
}

static void add_task(void *argument, size_t task, uint32_t worker) {
  (void)worker;
  const Job *job = argument;
  const AddCall *call = job->call;
  const Store *store = &job->buffer->store;
  int64_t first = task * job->rows_per_task, count = at_most(job->rows - first, job->rows_per_task);
  int64_t slot = first_added_slot(&store->tables->state, call, store->capacity);
  slot = wrap(slot + first, store->capacity);
  int64_t ahead = at_most(count, store->capacity - slot);
  for (int i = 0; i < store->column_count; i++) {
    const Column *column = &store->tables->columns[i];
    size_t bytes = column->row_bytes;
    memcpy(column->rows + slot * bytes, call->rows[i] + first * bytes, ahead * bytes);
    memcpy(column->rows, call->rows[i] + (first + ahead) * bytes, (count - ahead) * bytes);
  }
}

static gg_replay_result cpu_add(gg_replay *buffer, const AddCall *call, void *stream) {
  (void)stream;
  const Store *store = &buffer->store;
  State *state = &store->tables->state;
  run_job(&(Job){buffer, call, call->count, divide_up(TASK_BYTES, buffer->entry_bytes), 0},
          add_task, buffer->entry_bytes);
  int64_t slot = first_added_slot(state, call, store->capacity);
  uint64_t change = 0;
  for (int64_t left = call->count; left > 0; left--) {
    change += state->highest - store->tree.levels[0][slot];
    store->tree.levels[0][slot] = state->highest;
    int64_t next = wrap(slot + 1, store->capacity);
    if (left == 1 || next % CPU_FANOUT == 0) {
      propagate(&store->tree, slot, change);
      change = 0;
    }
    slot = next;
  }
  finish_add(state, call, store->capacity);
  return GG_REPLAY_OK;
}

void draw_slots(const Job *job, const Tree *tree, int64_t first, int64_t count,
                const Random *randoms, int64_t *slots) {
  const Cpu *cpu = job->buffer->device;
  uint64_t targets[RUN], *posts = job->buffer->store.posts + first;
  for (int64_t i = 0; i < count; i++) {
    targets[i] = share_of(job->total, draw_fraction(job->call, first + i, randoms[i]));
    slots[i] = -1;
  }
  if (!job->total) return;
  cpu->loops->descend(tree, count, targets, slots);
  for (int64_t i = 0; i < count; i++) posts[i] = tree->levels[0][slots[i]];
  cpu->loops->posts(posts, count);
}

// Gives each draw's position, or -1.
static void draw(const Job *job, const Window *window, int64_t first, int64_t count,
                 const Random *randoms, int64_t *positions) {
  const SampleCall *call = job->call;
  if (call->uniform && job->total) {
    for (int64_t i = 0; i < count; i++) {
      positions[i] = (int64_t)share_of(job->total, draw_fraction(call, first + i, randoms[i]));
    }
    return;
  }
  draw_slots(job, &job->buffer->store.tree, first, count, randoms, positions);
  for (int64_t i = 0; job->total && i < count; i++)
    positions[i] = position_of(window, positions[i]);
}

static inline void fetch_row(const char *row, size_t bytes) {
  bytes = at_most(bytes, FETCH_AHEAD_BYTES);
  for (size_t at = 0; at < bytes; at += 64) __builtin_prefetch(row + at, 0, 2);
  __builtin_prefetch(row + bytes - 1, 0, 2);
}

static inline void copy_row(char *to, const char *from, size_t bytes) {
  if (bytes == 4) {
    memcpy(to, from, 4);
  } else if (bytes == 8) {
    memcpy(to, from, 8);
  } else {
    memcpy(to, from, bytes);
  }
}

static void gather(const Store *store, Column column, const Sources *sources, int64_t first,
                   int64_t count) {
  size_t bytes = column.row_bytes;
  char *to = column.output + first * bytes;
  if (sources[0].drawn < 0) {
    memset(to, 0, count * bytes);
    return;
  }
  const char *rows[RUN];
  for (int64_t i = 0; i < count; i++) rows[i] = source_row(&store->episodes, &column, sources[i]);
  int64_t lead = at_most(count, bytes <= 64 ? RUN : FETCH_AHEAD_ROWS);
  for (int64_t i = 0; i < lead; i++) fetch_row(rows[i], bytes);
  for (int64_t i = 0; i < count; i++) {
    if (i + lead < count) fetch_row(rows[i + lead], bytes);
    copy_row(to + i * bytes, rows[i], bytes);
  }
}

static void sample_task(void *argument, size_t task, uint32_t worker) {
  (void)worker;
  const Job *job = argument;
  const Cpu *cpu = job->buffer->device;
  const Store *store = &job->buffer->store;
  int64_t first = task * job->rows_per_task, count = at_most(job->rows - first, job->rows_per_task);
  if (count < 1) return;
  Window window = window_of(&store->tables->state, store->capacity);
  Random randoms[RUN];
  int64_t positions[RUN];
  Sources sources[RUN];
  cpu->loops->randoms(&store->tables->state, first, count, randoms);
  draw(job, &window, first, count, randoms, positions);
  for (int64_t i = 0; i < count; i++) {
    sources[i] = describe_sample(store, &store->described, &window, first + i, positions[i],
                                 randoms[i], true, false);
  }
  for (int i = 0; i < store->column_count; i++) {
    Column column = store->tables->columns[i];
    if (column.origin != FROM_NOWHERE) gather(store, column, sources, first, count);
  }
}

static uint64_t total_priority(const Tree *tree) {
  uint64_t total = 0;
  for (int i = 0; i < CPU_FANOUT; i++) total += tree->levels[tree->level_count - 1][i];
  return total;
}

static uint64_t lowest_stored(const CpuLoops *loops, const Tree *tree, int64_t size) {
  int64_t groups = divide_up(size, GROUP_SIZE);
  for (int64_t i = 0; i < groups; i++) {
    if (tree->group_lowest[i]) continue;
    tree->group_lowest[i] = loops->lowest(tree->levels[0] + i * GROUP_SIZE, GROUP_SIZE);
  }
  return loops->lowest(tree->group_lowest, groups);
}

static gg_replay_result cpu_sample(gg_replay *buffer, const SampleCall *call, void *stream) {
  (void)stream;
  const CpuLoops *loops = ((const Cpu *)buffer->device)->loops;
  const Store *store = &buffer->store;
  State *state = &store->tables->state;
  int64_t size = has_tracks(store) ? store->capacity : window_of(state, store->capacity).size;
  Job job = {buffer, call, call->count, at_most(RUN, divide_up(TASK_BYTES, buffer->entry_bytes)),
             call->uniform ? (uint64_t)size : total_priority(&store->tree)};
  if (has_tracks(store)) {
    if (call->uniform) job.total = total_priority(&store->tracks.drawable);
    sample_tracks(&job);
  } else {
    run_job(&job, sample_task, buffer->entry_bytes + DRAW_BYTES);
  }
  if (call->uniform || !job.total) {
    for (int i = 0; i < call->count; i++) store->weights[i] = job.total ? 1 : 0;
  } else {
    uint64_t lowest = loops->lowest(store->posts, call->count);
    if (call->scale_by_buffer) {
      lowest = at_most(lowest, post_of(lowest_stored(loops, &store->tree, size)));
    }
    loops->weights(store->posts, call->count, lowest, beta_for(state, call), store->weights);
  }
  finish_sample(state, call, !job.total);
  return GG_REPLAY_OK;
}

static void update_run(const gg_replay *buffer, const int64_t *ids, const float *errors,
                       int64_t count) {
  const Store *store = &buffer->store;
  State *state = &store->tables->state;
  State before = *state;
  Tree tree = store->tree;
  int64_t slots[RUN];
  uint64_t priorities[RUN];
  for (int64_t i = 0; i < count; i++) {
    Target target = target_of(store, &before, ids[i], errors[i], has_tracks(store));
    uint64_t *skipped = target.skipped;
    slots[i] = skipped ? -1 : target.slot;
    if (skipped) ++*skipped;
    for (int level = 0; !skipped && level < at_most(tree.level_count, COLD_LEVELS); level++) {
      __builtin_prefetch(&tree.levels[level][slots[i] >> level * CPU_FANOUT_BITS], 1);
    }
  }
  ((const Cpu *)buffer->device)->loops->priorities(store->scale, errors, count, priorities);
  for (int64_t i = 0; i < count; i++) {
    if (slots[i] < 0) continue;
    propagate(&tree, slots[i], priorities[i] - tree.levels[0][slots[i]]);
    tree.levels[0][slots[i]] = priorities[i];
    if (priorities[i] > state->highest) state->highest = priorities[i];
  }
}

static gg_replay_result cpu_update(gg_replay *buffer, const UpdateCall *call, void *stream) {
  (void)stream;
  for (int64_t done = 0; done < call->count; done += RUN) {
    update_run(buffer, call->ids + done, call->errors + done, at_most(call->count - done, RUN));
  }
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_combine(gg_replay *buffer, const StepsCall *call, void *stream) {
  (void)stream;
  for (int64_t i = 0; i < call->count; i++)
    call->combined[i] = sequence_error(&buffer->store, call, i);
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_clear(gg_replay *buffer, const ClearCall *call, void *stream) {
  (void)stream;
  memset(call->words, 0, call->count * sizeof *call->words);
  finish_clear(&buffer->store);
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_set_beta(gg_replay *buffer, double beta, double increment,
                                     void *stream) {
  (void)stream;
  buffer->store.tables->state.beta = beta;
  buffer->store.tables->state.beta_increment = increment;
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_leave_stream(gg_replay *buffer) {
  (void)buffer;
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_order(gg_replay *buffer, void *first, void *then) {
  (void)buffer, (void)first, (void)then;
  return GG_REPLAY_OK;
}

static gg_replay_result cpu_fence(gg_replay *buffer, void *stream, int32_t *passed) {
  (void)buffer, (void)stream;
  *passed = true;
  return GG_REPLAY_OK;
}

static bool cpu_is_capturing(gg_replay *buffer, void *stream) {
  (void)buffer, (void)stream;
  return false;
}

static gg_replay_result cpu_copy(gg_replay *buffer, void *to, const void *from, size_t bytes) {
  (void)buffer;
  memcpy(to, from, bytes);
  return GG_REPLAY_OK;
}

const Backend cpu_backend = {.fanout_bits = CPU_FANOUT_BITS,
                             .open = cpu_open,
                             .allocate = cpu_allocate,
                             .close = cpu_close,
                             .add = cpu_add,
                             .add_to_tracks = cpu_add_to_tracks,
                             .sample = cpu_sample,
                             .get = cpu_get,
                             .combine = cpu_combine,
                             .clear = cpu_clear,
                             .update = cpu_update,
                             .set_beta = cpu_set_beta,
                             .leave_stream = cpu_leave_stream,
                             .order = cpu_order,
                             .fence = cpu_fence,
                             .is_capturing = cpu_is_capturing,
                             .read = cpu_copy,
                             .write = cpu_copy};
