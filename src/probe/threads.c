#include "probe/threads.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "probe/python_memory.h"
#include "probe/sampler.h"

// After a stop or a debugger, a poll, a sleep or a futex with a timeout goes on under this number.
// Its arguments are still there, and tell which it is.
static long restarted_call(const uintptr_t *arguments) {
  enum { LOWEST_ADDRESS = 4096 };
  uintptr_t second = arguments[1], operation = second & FUTEX_CMD_MASK;
  if (arguments[0] < LOWEST_ADDRESS || !second || second >= LOWEST_ADDRESS) return SYS_nanosleep;
  if (second >= FUTEX_PRIVATE_FLAG && (operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET))
    return SYS_futex;
  return SYS_ppoll;
}

// The file holds "running", or a call's number (-1 in a page fault), its arguments, the stack
// pointer and the instruction pointer.
ThreadState thread_state_read(pid_t tid, SystemCall *call) {
  *call = (SystemCall){.number = -1};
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
  call->number = strtol(at, &at, 10);
  for (size_t i = 0; i < 6 && call->number >= 0; i++) call->arguments[i] = strtoull(at, &at, 16);
  call->stack_pointer = strtoull(at, &at, 16);
  call->address = strtoull(at, &at, 16);
  if (call->number == SYS_restart_syscall) call->number = restarted_call(call->arguments);
  if (call->number != SYS_futex) return THREAD_BLOCKED;
  return python_gil_is_at(call->arguments[0]) ? THREAD_WANTS_GIL : THREAD_LOCKED;
}

// This is pthread_getcpuclockid(), which would read the memory of a thread that may have ended.
uint64_t thread_cpu_ns(pid_t tid) {
  enum { SCHEDULER_CLOCK_OF_THREAD = 6 };
  struct timespec used;
  if (clock_gettime((clockid_t)(~(unsigned)tid << 3 | SCHEDULER_CLOCK_OF_THREAD), &used) != 0)
    return 0;
  return used.tv_sec * 1000000000ULL + used.tv_nsec;
}

// Python 3.10 keeps only the pthread_t. The C library has every thread's id where it has ours.
static pid_t id_of_thread(uintptr_t handle) {
  enum { LARGEST_DESCRIPTOR = 1024 };
  static _Atomic size_t offset;
  pid_t tid = 0;
  for (size_t at = 0; !offset && at < LARGEST_DESCRIPTOR; at += sizeof tid) {
    if (read_remote((uintptr_t)pthread_self() + at, &tid, sizeof tid) && tid == gettid())
      offset = at;
  }
  return offset && read_remote(handle + offset, &tid, sizeof tid) ? tid : 0;
}

// A list that changes meanwhile may end early, or lead to a state that is no longer in use.
unsigned python_threads(PythonThread *threads, unsigned most) {
  enum { NEXT = 1, INTERPRETER = 2, WORDS = 24, LONGEST_LIST = 1024 };
  if (!interpreter.layout || !interpreter.first_thread || interpreter.is_finalizing()) return 0;
  void *main = interpreter.main();
  uintptr_t state = main ? (uintptr_t)interpreter.first_thread(main) : 0, words[WORDS];
  unsigned count = 0;
  for (int seen = 0; state && seen < LONGEST_LIST; seen++, state = words[NEXT]) {
    if (!read_remote(state, words, sizeof words) || words[INTERPRETER] != (uintptr_t)main) break;
    if (count == most && words[NEXT]) continue;
    const uintptr_t *handle = &words[interpreter.layout->thread_handle / sizeof *words];
    pid_t tid = interpreter.layout->minor == 10 ? id_of_thread(*handle) : (pid_t)handle[1];
    // The state of a thread that is starting has no frames, and may have its parent's id.
    Remote remote;
    PythonFrame top;
    if (tid <= 0 || !python_frames(remote_start(&remote), state, &top, 1)) continue;
    count -= count == most;
    threads[count++] = (PythonThread){tid, state};
  }
  return count;
}
