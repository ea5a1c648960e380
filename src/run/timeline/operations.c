// An operation such as `x[mask]` counts, reads the count back, compacts and gathers. Its fix is one
// operation of fixed shape, so all its calls but the first stop costing the host anything. One that
// only reads a value back goes altogether, as does one whose upload is gathered with others.
//
// Neighbouring calls are of one operation if they have the same Python stack. All of backward() has
// one Python stack, so there their native stacks must also agree beyond the autograd engine's
// frames.
#include "run/timeline/operations.h"

#include <string.h>

#include "run/symbols/stacks.h"

enum { REACH = 32, SURVEY = 128 };

static const float dispatch_us = 100, runtime_us = 3;  // at most: a framework's, and CUDA's own

static const Site *site_of(const Timeline *timeline, const Process *process, size_t task) {
  return process_site(process, timeline_task(timeline, task)->site);
}

static bool same_python_stack(const Process *process, const Site *a, const Site *b) {
  const Site *first = process_site(process, 0);
  return a->record->python_count && sites_share_python_stack(process, a - first, b - first);
}

static unsigned shared_outer_frames(const Site *a, const Site *b) {
  const LogNativeFrame *x = a->native + a->record->native_count,
                       *y = b->native + b->record->native_count;
  unsigned shared = 0;
  while (x > a->native && y > b->native && memcmp(--x, --y, sizeof *x) == 0) shared++;
  return shared;
}

// Most calls nearby are of other nodes, so the commonest depth of agreement is the engine's.
static unsigned engine_depth(const Timeline *timeline, const Process *process, size_t at) {
  unsigned votes[256] = {0}, best = 0;
  const Site *site = site_of(timeline, process, at);
  for (size_t i = at - MIN(at, SURVEY); i < MIN(at + SURVEY, timeline->tasks->len); i++) {
    const Site *other = site_of(timeline, process, i);
    if (!same_python_stack(process, site, other)) continue;
    unsigned depth = shared_outer_frames(site, other) % G_N_ELEMENTS(votes);
    if (++votes[depth] > votes[best]) best = depth;
  }
  return best;
}

static bool same_operation(const Process *process, const Site *a, const Site *b, unsigned engine) {
  return same_python_stack(process, a, b) && (!engine || shared_outer_frames(a, b) > engine);
}

// Whether the gap before the call is a library's way to it, and no work of the program's.
static bool only_dispatches(const Site *site, const Task *task) {
  if (site->record->python_count) return task->gap < dispatch_us;
  return task->gathered_bytes && task->gap - task->overhead < runtime_us;
}

// Such an upload, or the wait that completes it.
static bool is_gathered(const Task *tasks, size_t at) {
  return tasks[at].gathered_bytes ||
         (at && tasks[at - 1].gathered_bytes && tasks[at - 1].stall == tasks[at].stall);
}

void operations_mark(Timeline *timeline, const Process *process) {
  Task *tasks = (Task *)timeline->tasks->data;
  size_t count = timeline->tasks->len;
  for (size_t at = 0; at < count; at++) {
    const Site *site = site_of(timeline, process, at);
    if (is_gathered(tasks, at) && only_dispatches(site, &tasks[at]))
      tasks[at].serves = tasks[at].stall;
    if (!tasks[at].stall || !tasks[at].downloads || tasks[at].serves) continue;
    unsigned engine = site->record->in_backward ? engine_depth(timeline, process, at) : 0;
    size_t first = at, last = at;
    while (first > 0 && at - first < REACH && !tasks[first - 1].stall &&
           same_operation(process, site, site_of(timeline, process, first - 1), engine))
      first--;
    // A second download by the same site is the next round of a loop.
    while (last + 1 < count && last - at < REACH && tasks[last + 1].site != tasks[first].site &&
           !tasks[last + 1].downloads &&
           same_operation(process, site, site_of(timeline, process, last + 1), engine))
      last++;
    bool only_reads = first == at && only_dispatches(site, &tasks[at]);
    for (size_t i = first + !only_reads; i <= last; i++) tasks[i].serves = tasks[at].stall;
  }
}
