#include <unistd.h>

#include "probe/connections.h"
#include "probe/pulse.h"
#include "probe/sampler.h"
#include "probe/threads.h"

typedef struct {
  pid_t tid;
  uintptr_t python_state;
  const Caller *caller;
  uint64_t cpu_ns;
} Member;

enum { MAX_MEMBERS = PULSE_THREADS + MAX_CALLERS };

// Those that call the driver come first, and so get the room for their stacks.
static unsigned list_members(const Caller *callers, Member *members) {
  unsigned count = 0;
  for (const Caller *caller = callers; caller < callers + MAX_CALLERS; caller++) {
    pid_t tid = caller->tid;
    if (tid) members[count++] = (Member){tid, .caller = caller};
  }
  PythonThread python[PULSE_THREADS];
  for (unsigned i = python_threads(python, PULSE_THREADS); i-- > 0;) {
    unsigned at = 0;
    while (at < count && members[at].tid != python[i].tid) at++;
    if (at == count) members[count++] = (Member){.tid = python[i].tid};
    members[at].python_state = python[i].state;
  }
  return count;
}

// A running thread's frames may be torn, so two walks must agree on all but the innermost few.
// `frames` has MAX_PYTHON_FRAMES slots, of which `inner` are filled.
static PulseStack python_stack_now(PulseStacks *stacks, uintptr_t state, PythonFrame *frames,
                                   unsigned inner) {
  enum { TRIES = 16 };
  Remote remote;
  uintptr_t root = 0;
  for (int i = 0; i < TRIES; i++) {
    unsigned count =
        python_frames(remote_start(&remote), state, frames + inner, MAX_PYTHON_FRAMES - inner);
    if (!count || remote.failed) continue;
    count += inner;
    if (root == frames[count - 1].code) return pulse_python_stack(stacks, frames, count);
    root = frames[count - 1].code;
  }
  return (PulseStack){0};
}

static PulseStack stack_of_site(PulseStacks *stacks, uint32_t site) {
  const NativeStack *native = site_native_stack(site);
  return native ? pulse_native_stack(stacks, native->addresses, native->count, true)
                : (PulseStack){0};
}

static PulseStack native_stack_now(PulseStacks *stacks, const Caller *caller, uintptr_t pointer) {
  NativeStack now;
  native_frames_since(&(LastCall){caller->base, caller->site}, pointer, &now);
  return now.count && !caller->inside ? pulse_native_stack(stacks, now.addresses, now.count, true)
                                      : stack_of_site(stacks, caller->site);
}

static PulseStack last_work_of(PulseStacks *stacks, const Caller *caller) {
  static Caller copy;
  if (!read_remote((uintptr_t)caller, &copy, sizeof copy) || !copy.frame_count)
    return stack_of_site(stacks, caller->work_site);
  return pulse_python_stack(stacks, copy.frames, copy.frame_count);
}

// The `await` of the task that last fed the GPU. In a server, that may well be a client's to end.
static unsigned awaiting_frames(const Caller *caller, const SystemCall *call, PythonFrame *out) {
  static Caller copy;
  if (!caller || !call_is_event_loop(call) || call_listens(call) ||
      !read_remote((uintptr_t)caller, &copy, sizeof copy))
    return 0;
  return coroutines_resume_at(copy.frames, copy.frame_count, out, MAX_PYTHON_FRAMES / 2);
}

static void describe_calls(PulseSnapshot *snapshot, PulseThread *out, const Caller *caller,
                           uint64_t period_ns) {
  const CallRow *row = caller->inside;
  uint64_t polled_ns = caller->polled_ns;
  if (!row && polled_ns && now_ns() - polled_ns < 2 * period_ns) row = caller->polling;
  // A query that finds the work done is over at once, and says that nothing is pending.
  if (row && (row->op == OP_EVENT_QUERY || row->op == OP_STREAM_QUERY) &&
      now_ns() - polled_ns >= 2 * period_ns)
    row = NULL;
  snapshot->device_is_behind |= row != NULL;
  out->call = row ? pulse_string(&snapshot->stacks, row->name) : 0;
  if (row && (row->op == OP_MODULE_LOAD || row->op == OP_INIT)) out->flags |= PULSE_LOADS_CODE;
  out->progress_ns = caller->progress_ns;
  out->flags |= out->progress_ns ? CENSUS_FEEDS : 0;
  out->last_work = last_work_of(&snapshot->stacks, caller);
}

static PulseThread describe(PulseSnapshot *snapshot, const Member *member, uint64_t period_ns) {
  SystemCall call;
  PulseThread out = {member->tid, .state = thread_state_read(member->tid, &call)};
  out.flags = (call_listens(&call) ? CENSUS_LISTENS : 0) | (call_reads(&call) ? CENSUS_READS : 0) |
              (call_reads_input(&call) ? PULSE_READS_INPUT : 0) |
              (member->tid == getpid() ? PULSE_MAIN : 0);
  if (member->python_state) {
    static PythonFrame frames[MAX_PYTHON_FRAMES];
    unsigned awaiting = awaiting_frames(member->caller, &call, frames);
    if (awaiting) out.flags |= CENSUS_SUSPENDED;
    out.stack = python_stack_now(&snapshot->stacks, member->python_state, frames, awaiting);
  } else if (member->caller) {
    out.stack = native_stack_now(&snapshot->stacks, member->caller, call.stack_pointer);
  }
  if (!member->caller) return out;
  describe_calls(snapshot, &out, member->caller, period_ns);
  if (connection_is_served(&(Connections){0}, call_socket(&call))) out.flags |= PULSE_READS_CLIENT;
  return out;
}

void pulse_snapshot(PulseSnapshot *snapshot, const Caller *callers, uint64_t period_ns) {
  enum { BUSY_SHARE = 25 };
  static Member members[MAX_MEMBERS], before[MAX_MEMBERS];
  static unsigned before_count;
  static uint64_t before_ns;
  unsigned count = list_members(callers, members);
  uint64_t now = now_ns();
  snapshot->thread_count = snapshot->device_is_behind = 0;
  snapshot->stacks.frame_count = snapshot->stacks.text_size = 0;
  for (Member *member = members; member < members + count; member++) {
    uint64_t used_ns = member->cpu_ns = thread_cpu_ns(member->tid);
    if (!used_ns || snapshot->thread_count == PULSE_THREADS) continue;
    for (const Member *old = before; old < before + before_count; old++)
      used_ns -= old->tid == member->tid && old->cpu_ns <= used_ns ? old->cpu_ns : 0;
    PulseThread thread = describe(snapshot, member, period_ns);
    if (thread.state == THREAD_RUNS || used_ns * BUSY_SHARE > now - before_ns)
      thread.flags |= PULSE_BUSY;
    snapshot->threads[snapshot->thread_count++] = thread;
  }
  memcpy(before, members, count * sizeof *members);
  before_count = count;
  before_ns = now;
}
