// What the parts of the sampler share. All of it runs on the sampler's own thread.
#pragma once

#include "log/samples.h"
#include "probe/probe.h"

// sampler.c. The node under `caller` that has this key, or 0; and a new one, or 0 past the limit.
uint32_t sample_node_find(uint32_t caller, uint64_t key);
uint32_t sample_node_add(uint64_t key, const LogSampleNode *node);

// sample_python.c. Sets `node` and `collecting`. `root` remembers the thread's outermost code.
void sample_python(uintptr_t thread_state, uintptr_t *root, LogSample *sample);
bool python_gil_is_at(uintptr_t address);

// sample_native.c. The stack pointer is 0 for a thread that is running.
uint32_t sample_native(const LastCall *last, uintptr_t stack_pointer);
