#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

#include "probe/pulse.h"

uint32_t pulse_string(PulseStacks *stacks, const char *text) {
  uint32_t id = 1;
  for (const char *at = stacks->text; at < stacks->text + stacks->text_size; id++) {
    if (strcmp(at, text) == 0) return id;
    at += strlen(at) + 1;
  }
  size_t size = strlen(text) + 1;
  if (stacks->text_size + size > PULSE_TEXT) return 0;
  memcpy(stacks->text + stacks->text_size, text, size);
  stacks->text_size += size;
  return id;
}

static void add_frame(PulseStacks *stacks, PulseStack *stack, LogPythonFrame frame) {
  if (!frame.path || stacks->frame_count == PULSE_FRAMES) return;
  stacks->frames[stacks->frame_count++] = frame;
  stack->count++;
}

PulseStack pulse_python_stack(PulseStacks *stacks, const PythonFrame *frames, unsigned count) {
  PulseStack stack = {stacks->frame_count, 0};
  Remote remote;
  remote_start(&remote);
  for (unsigned i = 0; i < count; i++) {
    PythonNames names;
    LogPythonFrame frame = {0};
    if (!python_frame_read(&remote, &frames[i], &names, &frame)) continue;
    frame.path = pulse_string(stacks, names.path);
    frame.function = pulse_string(stacks, names.function);
    frame.column -= frame.column == PULSE_NATIVE_FRAME;
    add_frame(stacks, &stack, frame);
  }
  return stack;
}

PulseStack pulse_native_stack(PulseStacks *stacks, const uintptr_t *addresses, unsigned count) {
  PulseStack stack = {stacks->frame_count, 0};
  static char in_probe;
  struct dl_find_object self, object;
  for (unsigned i = 0; i < count && _dl_find_object(&in_probe, &self) == 0; i++) {
    if (_dl_find_object(as_pointer(addresses[i] - 1), &object) != 0 ||
        object.dlfo_link_map == self.dlfo_link_map)
      continue;
    const struct link_map *loaded = object.dlfo_link_map;
    const char *name = *loaded->l_name ? loaded->l_name : "/proc/self/exe";
    char path[PATH_MAX];
    add_frame(
        stacks, &stack,
        (LogPythonFrame){pulse_string(stacks, realpath(name, path) ? path : name),
                         .line = addresses[i] - loaded->l_addr, .column = PULSE_NATIVE_FRAME});
  }
  return stack;
}
