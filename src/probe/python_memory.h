// CPython's structures, read in place or, for a thread that may be running, through the kernel.
#pragma once

#include <limits.h>
#include <string.h>

#include "probe/driver.h"
#include "probe/stacks.h"

// A row of python_layouts.def.
typedef struct {
  int minor;
  bool free_threaded;
  int cframe, top_frame;
  int previous, code, instruction, owner, copy_index;
  int filename, name, first_line, line_table, bytecode, copies;
  int object_header, ascii_text, other_text, kind_shift, ascii_bit;
  int collecting, thread_handle;
} PythonLayout;

typedef struct {
  const char *version;         // NULL without a Python
  const PythonLayout *layout;  // NULL without one that we know
  const void *home;            // an address in the interpreter's own file
  void *(*this_thread_state)(void);
  int (*is_finalizing)(void);
  const void *eval_function;
  uintptr_t code_type;
  uintptr_t runtime, runtime_size;  // _PyRuntime, which holds the GIL
  uintptr_t coroutine_type;
  void *(*main)(void);
  void *(*first_thread)(void *interpreter);
} Interpreter;

// Set once, before the first thread's `has_interpreter`.
extern Interpreter interpreter __attribute__((visibility("hidden")));

enum { PAGE = 4096 };

// Another thread's memory, a page at a time. Two are kept, since a stack's frames lie by turns in
// Python's memory and on the native stack. Where a function takes NULL, it reads directly.
typedef struct {
  uintptr_t pages[2];
  bool latest, failed;
  uint8_t bytes[2][PAGE];
} Remote;

static inline Remote *remote_start(Remote *remote) {
  remote->pages[0] = remote->pages[1] = 0;
  remote->latest = remote->failed = false;
  return remote;
}

// Can't fault.
bool read_remote(uintptr_t address, void *out, size_t size);

// Gives zeros for what can't be read.
static inline void read_memory(Remote *remote, uintptr_t address, void *out, size_t size) {
  if (!remote) {
    memcpy(out, as_pointer(address), size);
    return;
  }
  uintptr_t page = address & -(uintptr_t)PAGE;
  if (page && address + size <= page + PAGE) {
    bool at = remote->latest ^= remote->pages[remote->latest] != page;
    if (remote->pages[at] != page)
      remote->pages[at] = read_remote(page, remote->bytes[at], PAGE) ? page : 0;
    if (remote->pages[at]) {
      memcpy(out, remote->bytes[at] + (address - page), size);
      return;
    }
  }
  if (read_remote(address, out, size)) return;
  memset(out, 0, size);
  remote->failed = true;
}

static inline uintptr_t read_word(Remote *remote, uintptr_t address) {
  uintptr_t word;
  read_memory(remote, address, &word, sizeof word);
  return word;
}

static inline int32_t read_int(Remote *remote, uintptr_t address) {
  int32_t value;
  read_memory(remote, address, &value, sizeof value);
  return value;
}

enum { FIRST_OWNER_IN_C = 3, CODE_TAG_BITS = 3 };

static inline uintptr_t python_top_frame(Remote *remote, uintptr_t state) {
  const PythonLayout *layout = interpreter.layout;
  if (state && layout->cframe >= 0) state = read_word(remote, state + layout->cframe);
  return state ? read_word(remote, state + layout->top_frame) : 0;
}

// The interpreter puts frames of its own where C calls Python.
static inline bool runs_code(Remote *remote, uintptr_t frame) {
  uint8_t owner = 0;
  if (interpreter.layout->owner >= 0)
    read_memory(remote, frame + interpreter.layout->owner, &owner, 1);
  return owner < FIRST_OWNER_IN_C;
}

// Fills `frames`, innermost first, from at most `most` of the thread's. Returns their number.
static inline unsigned python_frames(Remote *remote, uintptr_t state, PythonFrame *frames,
                                     unsigned most) {
  const PythonLayout *layout = interpreter.layout;
  unsigned count = 0;
  uintptr_t frame = python_top_frame(remote, state);
  for (unsigned seen = 0; frame && seen < most; seen++) {
    uintptr_t code = read_word(remote, frame + layout->code) & ~(uintptr_t)CODE_TAG_BITS;
    if (code && runs_code(remote, frame)) {
      uintptr_t at = frame + layout->instruction;
      uintptr_t instruction =
          layout->bytecode < 0 ? (uintptr_t)read_int(remote, at) : read_word(remote, at);
      frames[count++] = (PythonFrame){code, instruction, frame};
    }
    frame = read_word(remote, frame + layout->previous);
  }
  return count;
}

// Code that is freed gives its address to other code, whose line table is seldom there too.
static inline uint64_t python_frame_key(const PythonFrame *frame, uintptr_t line_table) {
  return hash_mix(frame->code, line_table << 16) + frame->instruction;
}

// The frame's file, function and position, logging the strings. False if it is not a frame.
bool python_frame_describe(Remote *remote, const PythonFrame *frame, LogPythonFrame *out);

// Too large for the stack of a thread of the program's.
typedef struct {
  char given[PATH_MAX], path[PATH_MAX], function[256];
} PythonNames;

// The same without the log: `out` gets only the position.
bool python_frame_read(Remote *remote, const PythonFrame *frame, PythonNames *names,
                       LogPythonFrame *out);
