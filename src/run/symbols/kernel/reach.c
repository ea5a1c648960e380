// A survey emulates the corners of the launch and a few threads inside, then climbs from those to
// each reach's ends. A climb changes one bit of one index at a time, the longest stride first, as
// one finds the digits of a number.
#include "run/symbols/kernel/reach.h"

#include <string.h>

#include "log/hook_records.h"

enum {
  MAX_THREAD_STEPS = 200 * 1000,
  INNER_SAMPLES = 8,
  FEW_THREADS = 64,  // are all emulated
  // A kernel with more pointers than this tends to give each block its own.
  MANY_POINTERS = 12,
  KINDS = USE_WRITE - USE_READ + 1,
};
static const int64_t farthest = (int64_t)1 << 40;  // from a pointer

typedef struct {
  Search *search;
  Reach *survey;  // by pointer and kind; NULL when only climbing
  bool incomplete;
  ThreadIndex thread;
  int first_pointer;  // that it uses, or -1
  // The climb.
  const Reach *reach;
  uint64_t limit;
  bool downwards;
  Found best;  // of the thread in hand
} Walk;

static uint32_t axis_size(const Search *search, int axis) {
  const LogGeometry *geometry = &search->launch.geometry;
  return axis < 3 ? geometry->grid[axis % 3] : geometry->block[axis % 3];
}

static bool is_better(const Walk *walk, Found a, Found b) {
  if (!a.end || !b.end) return a.end != 0;
  if (walk->downwards) return a.start < b.start;
  // Of two that hold the limit, a certain one proves more.
  if (a.end > walk->limit && b.end > walk->limit) return a.certain > b.certain;
  return a.end > b.end || (a.end == b.end && a.certain > b.certain);
}

static void note_access(void *data, const EmulatedAccess *access) {
  Walk *walk = data;
  int64_t offset = (int64_t)(access->address - walk->search->addresses[access->pointer]);
  bool known = access->address && offset > -farthest && offset < farthest;
  Found found = {access->address, access->address + access->bytes, access->certain};
  if (known && walk->reach && walk->reach->pointer == access->pointer &&
      walk->reach->kind == access->kind && found.start <= walk->limit &&
      is_better(walk, found, walk->best))
    walk->best = found;
  if (!walk->survey) return;
  if (walk->first_pointer < 0) walk->first_pointer = access->pointer;
  Reach *reach = &walk->survey[access->pointer * KINDS + access->kind - USE_READ];
  reach->pointer = access->pointer;
  reach->kind = access->kind;
  reach->partly_known |= !known;
  if (!known) return;
  bool empty = reach->first == reach->end;
  if (empty || offset < reach->first) {
    reach->first = offset;
    reach->lowest = walk->thread;
  }
  if (empty || offset + access->bytes > reach->end) reach->end = offset + access->bytes;
}

static Found visit(Walk *walk, ThreadIndex thread) {
  Search *search = walk->search;
  walk->thread = thread;
  walk->best = (Found){0};
  if (search->steps_left <= 0) return walk->best;
  Emulated done = emulate_thread(&search->launch, thread, MIN(search->steps_left, MAX_THREAD_STEPS),
                                 note_access, walk);
  search->steps_left -= done.steps;
  walk->incomplete |= done.incomplete;
  return walk->best;
}

static void order_axes(Walk *walk, ThreadIndex from, int order[AXES]) {
  Walk lowest = *walk;
  lowest.downwards = true;
  lowest.limit = UINT64_MAX;
  uint64_t here = visit(&lowest, from).start, strides[AXES];
  for (int axis = 0; axis < AXES; axis++) {
    ThreadIndex next = from;
    next.at[axis] += from.at[axis] + 1 < axis_size(walk->search, axis) ? 1 : -1;
    uint64_t there = axis_size(walk->search, axis) > 1 ? visit(&lowest, next).start : 0;
    // A neighbour that does nothing is beyond a bound, which a block passes before a thread does.
    strides[axis] = there ? MAX(here, there) - MIN(here, there) : axis < 3 ? UINT64_MAX : 0;
    int place = axis;
    for (; place > 0 && strides[order[place - 1]] < strides[axis]; place--)
      order[place] = order[place - 1];
    order[place] = axis;
  }
}

static bool is_arrived(const Walk *walk, Found best) {
  return best.end > walk->limit && best.certain;
}

// Threads that take turns over a row make addresses rise and fall again, which no climb follows.
// But the one that fills the gap is then as many elements further on: in its warp, its block or the
// grid.
static Found fill_gap(Walk *walk, ThreadIndex from, Found best) {
  enum { WARP = 32, BLOCK_X = 0, THREAD_X = 3 };
  uint64_t threads = axis_size(walk->search, THREAD_X), blocks = axis_size(walk->search, BLOCK_X);
  uint64_t further = from.at[THREAD_X] + (walk->limit - best.start) / (best.end - best.start);
  ThreadIndex tries[] = {from, from, from};
  tries[0].at[THREAD_X] = from.at[THREAD_X] / WARP * WARP + further % WARP;
  tries[1].at[THREAD_X] = tries[2].at[THREAD_X] = further % threads;
  tries[2].at[BLOCK_X] = (from.at[BLOCK_X] + further / threads) % blocks;
  for (size_t i = 0; i < G_N_ELEMENTS(tries) && best.end <= walk->limit; i++) {
    Found found = tries[i].at[THREAD_X] < threads ? visit(walk, tries[i]) : (Found){0};
    if (is_better(walk, found, best)) best = found;
  }
  return best;
}

static Found climb(Walk *walk) {
  ThreadIndex here = walk->reach->lowest;
  Found best = visit(walk, here);
  if (!best.end || is_arrived(walk, best)) return best;
  int order[AXES];
  order_axes(walk, here, order);
  for (int i = 0; i < AXES; i++) {
    uint32_t size = axis_size(walk->search, order[i]);
    for (uint32_t step = size > 1 ? 1U << (g_bit_storage(size - 1) - 1) : 0; step; step /= 2) {
      for (int sign = 1; sign >= -1 && !is_arrived(walk, best); sign -= 2) {
        ThreadIndex next = here;
        next.at[order[i]] += sign * step;
        if (next.at[order[i]] >= size) continue;
        Found found = visit(walk, next);
        // Level ground is crossed in the direction in which addresses usually go.
        bool level =
            found.end == best.end && found.certain == best.certain && (sign < 0) == walk->downwards;
        if (!level && !is_better(walk, found, best)) continue;
        here = next;
        best = found;
        break;
      }
    }
  }
  return walk->limit == UINT64_MAX || best.end > walk->limit ? best : fill_gap(walk, here, best);
}

Found reach_floor(Search *search, const Reach *reach, uint64_t address) {
  return climb(&(Walk){search, .reach = reach, .limit = address});
}

// The number's digits are the indexes on the first `axes` axes.
static ThreadIndex thread_numbered(const Search *search, uint64_t number, int axes) {
  ThreadIndex thread = {0};
  for (int axis = 0; axis < axes; axis++) {
    thread.at[axis] = number % axis_size(search, axis);
    number /= axis_size(search, axis);
  }
  return thread;
}

static uint64_t count_on(const Search *search, int axes) {
  uint64_t count = 1;
  for (int axis = 0; axis < axes; axis++) count = MIN(count * axis_size(search, axis), UINT32_MAX);
  return count;
}

static void visit_samples(Walk *walk) {
  const Search *search = walk->search;
  for (unsigned corner = 0; corner < 1U << AXES; corner++) {
    ThreadIndex thread = {0};
    bool distinct = true;
    for (int axis = 0; axis < AXES; axis++) {
      if (!(corner >> axis & 1)) continue;
      thread.at[axis] = axis_size(search, axis) - 1;
      distinct &= thread.at[axis] > 0;
    }
    if (distinct) visit(walk, thread);
  }
  // Half are in the first block, since a grid may be far larger than its data.
  for (unsigned i = 1; i <= INNER_SAMPLES; i++) {
    ThreadIndex thread = thread_numbered(search, hash_mix(0, i), AXES);
    for (int axis = 0; i % 2 && axis < AXES; axis++)
      thread.at[axis] = axis < 3 ? 0 : MIN((i + 1) / 2, axis_size(search, axis) - 1);
    visit(walk, thread);
  }
}

static int pointer_of_block(Walk *walk, uint64_t block) {
  walk->first_pointer = -1;
  visit(walk, thread_numbered(walk->search, block, 3));
  return walk->first_pointer;
}

// Blocks that share a pointer lie together, so halving finds the first and last of each run.
// NOLINTNEXTLINE(misc-no-recursion): halving
static void visit_runs(Walk *walk, uint64_t low, int at_low, uint64_t high, int at_high) {
  if (high - low < 2 || at_low == at_high) return;
  uint64_t middle = low + (high - low) / 2;
  int at_middle = pointer_of_block(walk, middle);
  visit_runs(walk, low, at_low, middle, at_middle);
  visit_runs(walk, middle, at_middle, high, at_high);
}

static void visit_blocks(Walk *walk) {
  uint64_t last = count_on(walk->search, 3) - 1;
  int at_first = pointer_of_block(walk, 0);
  visit_runs(walk, 0, at_first, last, pointer_of_block(walk, last));
}

static void climb_to_ends(Walk *walk, size_t count) {
  g_autofree Reach *before = g_memdup2(walk->survey, count * sizeof(Reach));
  walk->limit = UINT64_MAX;
  for (size_t i = 0; i < count; i++) {
    const Reach *reach = walk->reach = &walk->survey[i];
    if (reach->first == reach->end) continue;
    walk->downwards = true;
    if (memcmp(&reach->lowest, &(ThreadIndex){0}, sizeof(ThreadIndex)) != 0) climb(walk);
    walk->downwards = false;
    if (reach->end == before[i].end) climb(walk);  // else it rose with another's climb
  }
}

GArray *reach_survey(Search *search, bool *complete) {
  size_t count = (size_t)search->pointer_count * KINDS;
  g_autofree Reach *survey = g_new0(Reach, count + 1);
  Walk walk = {.search = search, .survey = survey};
  uint64_t threads = count_on(search, AXES);
  for (uint64_t i = 0; threads <= FEW_THREADS && i < threads; i++)
    visit(&walk, thread_numbered(search, i, AXES));
  if (threads > FEW_THREADS) visit_samples(&walk);
  bool has_many = search->pointer_count > MANY_POINTERS;
  if (threads && has_many) visit_blocks(&walk);
  *complete = threads && search->steps_left > 0 && !walk.incomplete;
  if (threads > FEW_THREADS && !has_many) climb_to_ends(&walk, count);
  GArray *reaches = g_array_new(FALSE, FALSE, sizeof(Reach));
  for (size_t i = 0; i < count; i++)
    if (survey[i].kind) g_array_append_val(reaches, survey[i]);
  return reaches;
}
