// What a back end provides. Everything that it is handed has been checked.
#pragma once

#include <stdio.h>

#include "chips/rules/rules.h"
#include "chips/score/program.h"

// Memory on the back end's device.
typedef union {
  void *pointer;
  unsigned long long address;
} Buffer;

typedef struct {
  const char *name;
  // Sets the engine's state, adapter and hash. `close` is called even if this fails.
  bool (*open)(gg_chips_engine *, const gg_chips_engine_options *, gg_chips_error *);
  void (*close)(gg_chips_engine *);
  bool (*upload)(gg_chips_engine *, const void *bytes, size_t size, Buffer *, gg_chips_error *);
  void (*release)(gg_chips_engine *, Buffer);
  bool (*score)(const gg_chips_batch *, const gg_chips_resident *, uint32_t *correct,
                gg_chips_error *);
  // Sets the search's state. `search_close` is called even if this fails.
  bool (*search_open)(CircuitSearch *, gg_chips_error *);
  void (*search_close)(CircuitSearch *);
  // Starts from the search's population, champion and generation, and leaves them up to date.
  bool (*search_run)(CircuitSearch *, const SearchRun *, gg_chips_error *);
  // Starts from the scores and gradients in the search's job, and may spoil them.
  bool (*rules_run)(RuleSearch *, const SearchRun *, gg_chips_error *);
} Backend;

extern const Backend CUDA_BACKEND, WEBGPU_BACKEND, CPU_BACKEND;

struct gg_chips_engine {
  const Backend *backend;
  void *state;
  bool emulated;  // a GPU in software, which "auto" passes over
  char adapter[256];
  char shader_hash[33];
};

struct gg_chips_batch {
  gg_chips_engine *engine;
  ProgramShape shape;
  Buffer ops, starts;
};

struct gg_chips_resident {
  gg_chips_engine *engine;
  uint32_t features;  // with the rows of the label's digits
  uint32_t classes, stride;
  Buffer bits;
};

bool engine_is_automatic(const gg_chips_engine_options *options);

typedef struct {
  const char *bytes;
  size_t size;
} KernelSource;

// Sets the engine's shader_hash.
void engine_hash_kernels(gg_chips_engine *engine, const KernelSource *kernels, size_t count);
