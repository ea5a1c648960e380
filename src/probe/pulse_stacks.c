#include <stdlib.h>

#include "probe/modules.h"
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
  struct {
    Remote remote;
    PythonNames names;
  } *room = malloc(sizeof *room);
  if (room) remote_start(&room->remote);
  for (unsigned i = 0; room && i < count; i++) {
    LogPythonFrame frame = {0};
    if (!python_frame_read(&room->remote, &frames[i], &room->names, &frame)) continue;
    frame.path = pulse_string(stacks, room->names.path);
    frame.function = pulse_string(stacks, room->names.function);
    frame.column -= frame.column == PULSE_NATIVE_FRAME;
    add_frame(stacks, &stack, frame);
  }
  free(room);
  return stack;
}

PulseStack pulse_native_stack(PulseStacks *stacks, const uintptr_t *addresses, unsigned count,
                              bool may_close) {
  PulseStack stack = {stacks->frame_count, 0};
  for (unsigned i = 0; i < count; i++) {
    Module module;
    char *path = module_at(addresses[i] - 1, may_close, &module) ? module_path(&module) : NULL;
    if (!path) continue;
    add_frame(stacks, &stack,
              (LogPythonFrame){pulse_string(stacks, path), .line = addresses[i] - module.base,
                               .column = PULSE_NATIVE_FRAME});
    free(path);
  }
  return stack;
}
