// Finding out where a call comes from, at a few nanoseconds a frame.
#pragma once

#include <stdatomic.h>

#include "log/format.h"
#include "probe/map.h"

enum { MAX_NATIVE_FRAMES = 128, MAX_PYTHON_FRAMES = 160 };

// Where on the stack a chain of calls keeps its return addresses.
typedef struct {
  uint32_t count;
  uint32_t slots[];  // in words above the base
} StackShape;

typedef struct {
  uintptr_t low, high;  // the thread's own stack
  Map shapes;           // a hint's hash + way → StackShape
  unsigned next_way;
} NativeCache;

typedef struct {
  unsigned count;
  const StackShape *shape;  // NULL if it can't be used again
  uintptr_t addresses[MAX_NATIVE_FRAMES];
} NativeStack;

// Enough of a native thread's last call for the sampler to find its frames again.
typedef struct {
  _Atomic uintptr_t base;
  _Atomic uint32_t site;
} LastCall;

void native_cache_init(NativeCache *cache);
// The frames above `base`, up to the function `last` if that is not NULL. Needs the log's lock not
// to be held.
void native_unwind(const NativeCache *cache, const uintptr_t *base, const void *last,
                   NativeStack *stack);
uint64_t native_shape_hash(const StackShape *shape, const uintptr_t *base);
void native_forked(void);

typedef struct {
  uintptr_t code, instruction, frame;
} PythonFrame;

typedef struct {
  unsigned count;
  uint64_t hash;
  PythonFrame frames[MAX_PYTHON_FRAMES];
} PythonStack;

typedef struct {
  bool has_interpreter, main_thread;
  bool helper;  // it works for a thread that runs Python
  int slot;     // in the list of threads that do, from 1
  uint64_t borrowed_after;
  bool reuses_code;
  uint64_t glanced;                    // the hash of this call's glance, or 0
  Map confirmed;                       // such a hash → that of the whole stack
  uintptr_t trail[MAX_PYTHON_FRAMES];  // where the last glance read
  PythonStack own, borrowed;
} PythonCache;

// Sets `interpreter`, if the process has one. It takes the loader's lock.
void python_find(void);
// Whether `interpreter` is set. It looks again only if Python may have been opened since.
bool python_is_loaded(void);
void python_cache_init(PythonCache *cache);
void python_cache_clear(PythonCache *cache);
// Brings `own` and `borrowed` up to date. Unless `fresh`, a borrowed stack is kept while Python's
// last call comes from the same place, as it does before each backward(); and `own` may get only a
// glance, which leaves its frames unread and can't tell code from earlier code at its address.
void python_walk(PythonCache *cache, bool fresh);
// Reads what a glance left out. False if an earlier stack looked the same; the thread's glances
// then end.
bool python_confirm(PythonCache *cache);
// Of both stacks.
uint64_t python_hash(const PythonCache *cache);
// These two need the log's lock. The first fills `out`, logging the strings, and returns how many
// frames could be read.
unsigned python_describe(const PythonStack *stack, bool borrowed, LogPythonFrame *out);
bool python_in_backward(const PythonStack *borrowed);
void python_forked(void);
