// About once a millisecond, a thread of our own looks at each thread that feeds the GPU: where it
// is, and whether it runs or sleeps. It reads through the kernel, so the program gets no signal and
// its GIL is left alone. A thread inside a driver call is skipped, since the log has the call.
#include "probe/sampler.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe/python_memory.h"

enum {
  MAX_WATCHED = 32,
  MAX_NODES = 1 << 20,
  // So soon after a call, a thread is on its way to the next. Looking would only slow it down.
  DISPATCH_NS = 60 * 1000,
  // A thread that has made no call for a while is looked at this many times in such a while.
  LOOKS_PER_SILENCE = 200,
};

typedef struct {
  Thread *thread;  // NULL in a free slot
  pid_t tid;
  uintptr_t python_state, python_root;
  uint64_t looked_ns;
} Watched;

// Held while a thread is looked at, so that it can't end meanwhile. Comes before the log's lock.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Watched watched[MAX_WATCHED];
static bool started;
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

// The file holds "running", or a call's number (-1 in a page fault), its arguments, the stack
// pointer and the instruction pointer.
static ThreadState read_state(pid_t tid, uintptr_t *stack_pointer) {
  char text[256];
  snprintf(text, sizeof text, "/proc/self/task/%d/syscall", tid);
  int file = open(text, O_RDONLY | O_CLOEXEC);
  if (file < 0) return THREAD_UNKNOWN;
  ssize_t size = read(file, text, sizeof text - 1);
  close(file);
  if (size <= 0) return THREAD_UNKNOWN;
  text[size] = '\0';
  if (*text == 'r') return THREAD_RUNS;
  char *at = text;
  long call = strtol(at, &at, 10);
  uintptr_t words[8] = {0};
  for (size_t i = 0; i < 8; i++) words[i] = strtoull(at, &at, 16);
  *stack_pointer = words[call < 0 ? 0 : 6];
  if (call != SYS_futex) return THREAD_BLOCKED;
  return python_gil_is_at(words[0]) ? THREAD_WANTS_GIL : THREAD_LOCKED;
}

static void look_at(Watched *one) {
  const Thread *thread = one->thread;
  uint64_t returned = __atomic_load_n(&thread->returned_ns, __ATOMIC_RELAXED), now = now_ns();
  uint64_t silence = now - returned;
  if (silence < DISPATCH_NS || now - one->looked_ns < silence / LOOKS_PER_SILENCE) return;
  if (__atomic_load_n(&thread->inside, __ATOMIC_RELAXED)) return;
  one->looked_ns = now;

  uintptr_t stack_pointer = 0;
  LogSample sample = {now, 0, thread->id, read_state(one->tid, &stack_pointer), false};
  if (one->python_state) {
    sample_python(one->python_state, &one->python_root, &sample);
  } else {
    sample.node = sample_native(&thread->last_call, stack_pointer);
  }
  log_write(LOG_SAMPLE, &sample, sizeof sample);
}

static void say_what_is_refused(void) {
  uintptr_t word = 0;
  if (read_state(gettid(), &word) == THREAD_UNKNOWN) {
    log_limitation("the kernel does not show whether a thread runs or sleeps");
  }
  if (!read_remote((uintptr_t)&started, &word, sizeof started)) {
    log_limitation("the process may not read its own memory, so samples of the host have no lines");
  }
}

static void *sample_forever(void *unused) {
  enum { UNSHARE_FIRST = 2 };  // CLOSE_RANGE_UNSHARE
  enum { CLOSE_RANGE_CALL = 436 };
  prctl(PR_SET_NAME, "gpuguard");
  // With a table of our own, the files that we open never take a number from the program.
  syscall(CLOSE_RANGE_CALL, 0U, ~0U, UNSHARE_FIRST);
  probe_ignore_leaks();
  say_what_is_refused();
  // Jitter keeps the samples out of step with the program.
  for (uint64_t noise = 1; log_recording(); noise = hash_mix(noise, 1)) {
    nanosleep(&(struct timespec){0, SAMPLE_PERIOD_NS / 2 + noise % SAMPLE_PERIOD_NS}, NULL);
    pthread_mutex_lock(&lock);
    for (Watched *one = watched; one < watched + MAX_WATCHED; one++) {
      if (one->thread) look_at(one);
    }
    pthread_mutex_unlock(&lock);
  }
  return unused;
}

// It inherits a mask that keeps the program's signals away from it.
static void start_sampling(void) {
  sigset_t all, before;
  pthread_attr_t attributes;
  pthread_t sampler;
  sigfillset(&all);
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  if (pthread_create(&sampler, &attributes, sample_forever, NULL) != 0) {
    log_limitation("no thread could be started to sample the host");
  }
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  pthread_attr_destroy(&attributes);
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

// The sampler may have been changing its table at the fork, so that is left behind.
void sampler_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  memset(watched, 0, sizeof watched);
  started = false;
  nodes = (Map){0};
}
