// A correct program also leaves its GPU alone for long: it waits for a request or for its user, or
// it is busy compiling, saving, starting up or winding down. Inside the loop that feeds the GPU,
// other computing is no excuse, since an endless loop looks the same; and a slow loader or
// store is only a weak one, since it may be trying for ever.
#include "run/rules/hang/still.h"
#include "run/symbols/known_code.h"
#include "run/timeline/source_loops.h"

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared
#define FOR_THREADS(thread, still)                                  \
  for (const PulseThread *thread = (still)->pulse.snapshot.threads; \
       thread < (still)->pulse.snapshot.threads + (still)->pulse.snapshot.thread_count; thread++)
// NOLINTEND(bugprone-macro-parentheses)

static unsigned traits_of(Still *still, const PulseThread *thread) {
  const Stack *stack = still_stack(still, thread->stack);
  unsigned traits = 0;
  for (unsigned i = 0; stack && i < stack->count; i++) {
    const Frame *frame = &stack->frames[i];
    g_autofree char *name =
        frame->python ? g_strconcat(frame->path, ":", frame->function, NULL) : NULL;
    traits |= path_traits(frame->path) | function_traits(name ? name : frame->function);
  }
  return traits;
}

static bool holds_request(Still *still, const PulseThread *thread) {
  unsigned traits = traits_of(still, thread);
  return (traits & CODE_HANDLES_REQUEST) ||
         ((traits & CODE_SERVES_CONNECTION) && !(thread->flags & CENSUS_READS));
}

static bool awaits_request(Still *still, const PulseThread *thread) {
  unsigned traits = traits_of(still, thread);
  if (traits & CODE_AWAITS_PEERS) return false;
  return (thread->flags & CENSUS_LISTENS) || (traits & CODE_AWAITS_REQUEST) ||
         ((traits & CODE_SERVES_CONNECTION) && !holds_request(still, thread));
}

bool still_listens(Still *still) {
  FOR_THREADS(thread, still) {
    bool reads_client =
        (thread->flags & PULSE_READS_CLIENT) && !(traits_of(still, thread) & CODE_AWAITS_PEERS);
    if (reads_client || awaits_request(still, thread)) return true;
  }
  return false;
}

bool still_awaits_peers(Still *still) {
  const PulseThread *chosen = still_thread(still);
  return chosen && (traits_of(still, chosen) & CODE_AWAITS_PEERS);
}

bool still_holds_request(Still *still) {
  FOR_THREADS(thread, still) {
    if (holds_request(still, thread)) return true;
  }
  return false;
}

static bool lines_share_loop(const Frame *a, const Frame *b) {
  enum { MAX_LINES_UP = 400 };
  int first = MIN(a->line, b->line), last = MAX(a->line, b->line);
  for (int at = first; a->owner != OWNER_RUNTIME && at > 0 && at > first - MAX_LINES_UP; at--)
    if (source_loop_end(a, at) >= last) return true;
  return false;
}

// From the outside in, as far as the two stacks are in the same functions.
static bool is_in_loop(Still *still, const PulseThread *thread) {
  const Stack *now = still_stack(still, thread->stack),
              *then = still_stack(still, thread->last_work);
  for (unsigned depth = 1; now && then && depth <= MIN(now->count, then->count); depth++) {
    const Frame *a = &now->frames[now->count - depth], *b = &then->frames[then->count - depth];
    if (a->path != b->path || a->function != b->function) break;
    if (lines_share_loop(a, b)) return true;
    if (a->line != b->line) break;
  }
  return false;
}

typedef enum { FRAMELESS, ANY, MAIN, IDLE_FEEDER, IN_REQUEST, FEEDER, IN_DRIVER } Interest;

static bool has_own_frames(Still *still, const PulseThread *thread) {
  const Stack *stack = still_stack(still, thread->stack);
  return stack && stack->frames[stack->place].owner != OWNER_RUNTIME;
}

static Interest interest_of(Still *still, const PulseThread *thread, uint64_t latest_ns) {
  if (!has_own_frames(still, thread)) return FRAMELESS;
  if (thread->call) return IN_DRIVER;
  bool request = holds_request(still, thread);
  if (latest_ns && thread->progress_ns == latest_ns) {
    bool works = !awaits_request(still, thread) && is_in_loop(still, thread) &&
                 !(traits_of(still, thread) & CODE_AWAITS_QUEUE);
    return request || works ? FEEDER : IDLE_FEEDER;
  }
  return request ? IN_REQUEST : thread->flags & PULSE_MAIN ? MAIN : ANY;
}

void still_choose_thread(Still *still) {
  PulseVerdict *verdict = &still->pulse.head.verdict;
  uint64_t latest_ns = 0;
  FOR_THREADS(thread, still) {
    if (has_own_frames(still, thread)) latest_ns = MAX(latest_ns, thread->progress_ns);
  }
  Interest most = FRAMELESS;
  verdict->thread = 0;
  FOR_THREADS(thread, still) {
    Interest interest = interest_of(still, thread, latest_ns);
    if (verdict->thread && interest <= most) continue;
    most = interest;
    verdict->thread = thread - still->pulse.snapshot.threads + 1;
  }
  const PulseThread *chosen = still_thread(still);
  verdict->in_loop = chosen && (holds_request(still, chosen) || is_in_loop(still, chosen));
}

// A worker that waits for a queue may be a server's, or a training loop's beside a status page.
static bool is_idle_server(Still *still, const PulseThread *thread, Circumstances around) {
  if (still_holds_request(still)) return false;
  if (awaits_request(still, thread)) return true;
  if (!around.job_listens || (traits_of(still, thread) & CODE_AWAITS_WORKERS)) return false;
  if (!still->pulse.head.verdict.in_loop) return true;
  return still_listens(still) ? !around.is_no_server
                              : thread->state != THREAD_RUNS && !(thread->flags & PULSE_BUSY);
}

static bool has_good_excuse(Still *still, const PulseThread *chosen, Circumstances around) {
  bool in_loop = still->pulse.head.verdict.in_loop;
  // A rank that is still starting may have made no call yet.
  if (!in_loop && around.helpers_use_cpu) return true;
  if (around.waits_for_a_peer) return false;
  bool busy = around.uses_cpu;
  FOR_THREADS(thread, still) {
    bool works = around.uses_cpu || around.helpers_use_cpu || (thread->flags & PULSE_BUSY);
    if (works && ((traits_of(still, thread) & (CODE_COMPILES | CODE_SAVES)) ||
                  (thread->flags & PULSE_LOADS_CODE)))
      return true;
    busy |= (thread->flags & PULSE_BUSY) != 0;
  }
  if (chosen->call || still_awaits_peers(still)) return false;
  return (!in_loop && busy && !still->pulse.snapshot.device_is_behind) ||
         (chosen->flags & PULSE_READS_INPUT) || is_idle_server(still, chosen, around);
}

static bool has_weak_excuse(Still *still, const PulseThread *chosen, Circumstances around) {
  if (around.waits_for_a_peer || chosen->call) return false;
  unsigned traits = traits_of(still, chosen);
  bool others_work = around.helpers_use_cpu;
  FOR_THREADS(thread, still) others_work |= thread != chosen && (thread->flags & PULSE_BUSY);
  if ((traits & (CODE_AWAITS_WORKERS | CODE_AWAITS_QUEUE)) && others_work) return true;
  if ((traits & CODE_MAKES_BATCH) && (around.uses_cpu || (chosen->flags & PULSE_BUSY))) return true;
  return (traits & (CODE_SAVES | CODE_COMPILES)) || around.writes_much;
}

Excuse still_excuse(Still *still, Circumstances around) {
  const PulseThread *chosen = still_thread(still);
  if (!chosen) return EXCUSE_NONE;
  if (has_good_excuse(still, chosen, around)) return EXCUSE_GOOD;
  return has_weak_excuse(still, chosen, around) ? EXCUSE_WEAK : EXCUSE_NONE;
}
