// The Python stack of a thread that is running. A walk may be torn, so one that meets unreadable
// memory or something other than code, or that misses the thread's outermost frame, is dropped.
#include <sys/uio.h>
#include <unistd.h>

#include "probe/python_memory.h"
#include "probe/sampler.h"

enum { MAX_FRAMES = 1024, STATE_TO_INTERPRETER = 16 };

bool python_gil_is_at(uintptr_t address) {
  return address - interpreter.runtime < interpreter.runtime_size;
}

// Code objects lie scattered, so one call gathers a word from each. Zeros only weaken the keys.
static void read_line_tables(const PythonFrame *frames, unsigned count, uintptr_t *tables) {
  static struct iovec from[MAX_FRAMES];
  for (unsigned i = 0; i < count; i++) {
    from[i].iov_base = as_pointer(frames[i].code + interpreter.layout->line_table);
    from[i].iov_len = sizeof *tables;
    tables[i] = 0;
  }
  process_vm_readv(getpid(), &(struct iovec){tables, count * sizeof *tables}, 1, from, count, 0);
}

uint32_t sample_python_frames(Remote *remote, const PythonFrame *frames, unsigned count) {
  static uintptr_t tables[MAX_FRAMES];
  read_line_tables(frames, count, tables);
  uint32_t caller = 0;
  while (count--) {
    uint64_t key = python_frame_key(&frames[count], tables[count]);
    LogSampleNode node = {caller, .is_python = true};
    caller = sample_node_find(caller, key);
    if (!caller && python_frame_describe(remote, &frames[count], &node.python)) {
      caller = sample_node_add(key, &node);
    }
    if (!caller) break;
  }
  return caller;
}

void sample_python(uintptr_t thread_state, uintptr_t *root, LogSample *sample) {
  static PythonFrame frames[MAX_FRAMES];
  static Remote pages;
  if (interpreter.is_finalizing()) return;
  Remote *remote = remote_start(&pages);
  uintptr_t state = read_word(remote, thread_state + STATE_TO_INTERPRETER);
  unsigned count = python_frames(remote, thread_state, frames, MAX_FRAMES);
  if (!count || remote->failed) return;
  bool whole = *root == frames[count - 1].code;
  *root = frames[count - 1].code;
  sample->collecting = read_int(remote, state + interpreter.layout->collecting) == 1;
  if (whole) sample->node = sample_python_frames(remote, frames, count);
}
