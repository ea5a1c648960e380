// About once a millisecond, a thread of our own looks at each thread that feeds the GPU: where it
// is, and whether it runs or sleeps. It reads through the kernel, so the program gets no signal and
// its GIL is left alone. A thread inside a driver call is skipped, since the log has the call.
#include "probe/sampler.h"

#include <pthread.h>
#include <unistd.h>

#include "probe/frame_rules.h"
#include "probe/own_threads.h"
#include "probe/python_memory.h"
#include "probe/threads.h"

enum {
  MAX_NODES = 1 << 20,
  // So soon after a call, a thread is on its way to the next. Looking would only slow it down.
  DISPATCH_NS = 60 * 1000,
  // A thread that has made no call for a while is looked at this many times in such a while.
  LOOKS_PER_SILENCE = 200,
};

// Held while a thread is looked at, so that it can't end meanwhile. Comes before the log's lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Watched watched[MAX_WATCHED];
static bool started, cpu_clock_is_fine;
static Map nodes;

uint32_t sample_node_find(uint32_t caller, uint64_t key) {
  return map_get(&nodes, hash_mix(key, (uint64_t)caller << 32) | 1);
}

uint32_t sample_node_add(uint64_t key, const LogSampleNode *node) {
  key = hash_mix(key, (uint64_t)node->caller << 32) | 1;
  if (nodes.count == MAX_NODES || !map_put(&nodes, key, nodes.count + 1)) return 0;
  log_write(LOG_SAMPLE_NODE, node, sizeof *node);
  return nodes.count;
}

// The sampler itself may be what keeps a thread off its core, so that must also have lasted. Where
// processor time comes in ticks, a moment shows nothing.
static bool wants_core(Watched *one, uint64_t cpu_ns, uint64_t since_ns) {
  uint64_t used_ns = cpu_ns - one->cpu_ns;
  one->cpu_ns = cpu_ns;
  return cpu_clock_is_fine && 2 * used_ns < since_ns && thread_cpu_ns(one->tid) == cpu_ns;
}

static void look_at(Watched *one) {
  const Thread *thread = one->thread;
  uint64_t returned = __atomic_load_n(&thread->returned_ns, __ATOMIC_RELAXED), now = now_ns();
  uint64_t silence = now - returned;
  if (silence < DISPATCH_NS || now - one->looked_ns < silence / LOOKS_PER_SILENCE) return;
  if (__atomic_load_n(&thread->inside, __ATOMIC_RELAXED)) return;
  uint64_t since = now - one->looked_ns, cpu_ns = thread_cpu_ns(one->tid);
  one->looked_ns = now;

  SystemCall call;
  LogSample sample = {now, 0, thread->id, .state = thread_state_read(one->tid, &call)};
  bool sleeps = sample.state == THREAD_BLOCKED || sample.state == THREAD_LOCKED;
  if (one->python_state) {
    sample_python(one->python_state, &one->python_root, &sample);
    if (sample.node && sleeps) sample.node = sample_native_below(sample.node, one->tid, &call);
  } else {
    sample.node = sample_native(&thread->last_call, call.stack_pointer);
    // A call with arguments on the stack leaves its return address where its caller's next doesn't.
    if (!sample.node && sleeps && !thread->python.has_interpreter)
      sample.node = sample_native_below(0, one->tid, &call);
  }
  sample.wants_core = wants_core(one, cpu_ns, since) && sample.state == THREAD_RUNS;
  log_write(LOG_SAMPLE, &sample, sizeof sample);
}

static void say_what_is_refused(void) {
  uintptr_t word = 0;
  if (thread_state_read(gettid(), &(SystemCall){0}) == THREAD_UNKNOWN) {
    log_limitation("the kernel does not show whether a thread runs or sleeps");
  }
  if (!read_remote((uintptr_t)&started, &word, sizeof started)) {
    log_limitation("the process may not read its own memory, so samples of the host have no lines");
  }
}

static void sample_forever(void) {
  own_thread_detach_files();
  uint64_t cpu_ns = thread_cpu_ns(gettid());
  cpu_clock_is_fine = thread_cpu_ns(gettid()) != cpu_ns;
  say_what_is_refused();
  // Jitter keeps the samples out of step with the program.
  for (uint64_t noise = 1; log_recording(); noise = hash_mix(noise, 1)) {
    if (!own_thread_sleep(SAMPLE_PERIOD_NS / 2 + noise % SAMPLE_PERIOD_NS)) return;
    pthread_mutex_lock(&lock);
    for (Watched *one = watched; one < watched + MAX_WATCHED; one++) {
      if (one->thread) look_at(one);
    }
    census_take(watched);
    pthread_mutex_unlock(&lock);
  }
}

static void start_sampling(void) {
  listeners_find_inherited();
  if (!own_thread_start(sample_forever))
    log_limitation("no thread could be started to sample the host");
}

// The main thread is watched even if it queues nothing, since others may do that for it.
OFF_LAUNCH_PATH void sampler_notice(Thread *thread, Op op) {
  const PythonCache *python = &thread->python;
  bool feeds = op_is_work(op);
  if (!feeds && (thread->watched || !python->main_thread)) return;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < MAX_WATCHED && !thread->watched && !python->helper; i++) {
    if (watched[i].thread) continue;
    void *state = python->own.count ? interpreter.this_thread_state() : NULL;
    watched[i] = (Watched){thread, gettid(), .python_state = (uintptr_t)state};
    thread->watched = true;
  }
  if (feeds && !started) start_sampling();
  started |= feeds;
  thread->feeds = feeds;
  pthread_mutex_unlock(&lock);
}

void sampler_forget(const Thread *thread) {
  pthread_mutex_lock(&lock);
  for (int i = 0; i < MAX_WATCHED; i++) {
    if (watched[i].thread == thread) watched[i].thread = NULL;
  }
  pthread_mutex_unlock(&lock);
}

void sampler_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  memset(watched, 0, sizeof watched);
  started = false;
  nodes = (Map){0};
  frame_rules_forked();
  census_forked();
}
