// What the parts of the sampler share. All of it runs on the sampler's own thread.
#pragma once

#include <sys/types.h>

#include "log/samples.h"
#include "probe/probe.h"
#include "probe/python_memory.h"
#include "probe/threads.h"

enum { MAX_WATCHED = 32 };

typedef struct {
  Thread *thread;  // NULL in a free slot
  pid_t tid;
  uintptr_t python_state, python_root;
  uint64_t looked_ns, cpu_ns;
} Watched;

// sampler.c. The node under `caller` that has this key, or 0; and a new one, or 0 past the limit.
uint32_t sample_node_find(uint32_t caller, uint64_t key);
uint32_t sample_node_add(uint64_t key, const LogSampleNode *node);

// sample_python.c. Sets `node` and `collecting`. `root` remembers the thread's outermost code.
void sample_python(uintptr_t thread_state, uintptr_t *root, LogSample *sample);
// The node of frames that are given innermost first, or 0.
uint32_t sample_python_frames(Remote *remote, const PythonFrame *frames, unsigned count);
bool python_gil_is_at(uintptr_t address);

// sample_native.c. The stack pointer is 0 for a thread that is running.
uint32_t sample_native(const LastCall *last, uintptr_t stack_pointer);
// The node of the native frames in which a Python thread sleeps, under that of its Python frames.
uint32_t sample_native_below(uint32_t node, pid_t tid, const SystemCall *call);
// As sample_native(), but return addresses, for any thread to ask.
void native_frames_since(const LastCall *last, uintptr_t stack_pointer, NativeStack *out);

// census.c. `watched` has MAX_WATCHED slots.
void census_take(const Watched *watched);
void census_forked(void);

// coroutines.c. Looks for the coroutines that were made lately, and for those in a thread's last
// call.
void coroutines_find_new(void);
void coroutines_adopt(const PythonStack *stack);
// A node for each different chain of suspended ones, the newest first. Returns their number.
unsigned coroutines_list(uint32_t *nodes, unsigned most);
// For any thread to ask: where the outermost coroutine among these frames is now suspended, and
// those that it awaits, innermost first. Returns their number.
unsigned coroutines_resume_at(const PythonFrame *earlier, unsigned count, PythonFrame *out,
                              unsigned most);
