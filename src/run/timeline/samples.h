// The samples of a process's threads, and what their stacks say.
#pragma once

#include "log/samples.h"
#include "run/symbols/stacks.h"

typedef struct Samples Samples;

Samples *samples_new(const Process *process);
void samples_free(Samples *samples);

typedef struct {
  const LogSample *const *items;
  guint count;
} SampleRange;

// A thread's samples from `from_ns` to before `to_ns`.
SampleRange samples_between(const Samples *samples, uint32_t thread, uint64_t from_ns,
                            uint64_t to_ns);
// Then all threads have the same ones: see requests.h.
bool samples_are_of_server(const Samples *samples);
bool samples_has_thread(const Samples *samples, uint32_t thread);
// The main thread, if it has samples; 0 if none has.
uint32_t samples_first_thread(const Samples *samples);

typedef struct {
  unsigned traits, own_traits;  // CodeTraits: of all its frames, and of the innermost
  Owner owner;                  // of the innermost frame
  bool may_await;               // that is a line of the user's which can wait for another thread
  Frame place;                  // as a Stack's
  Frame library_line;           // the innermost line of an installed package below that, if any
  uint32_t python_node;         // the innermost, if there are native frames under it; else 0
} Whereabouts;

// For a node other than 0.
const Whereabouts *sample_whereabouts(Samples *samples, uint32_t node);
// Whether the node's Python stack goes the way of `site` where that parts from `other`'s.
bool sample_is_in_branch(const Samples *samples, uint32_t node, uint32_t site, uint32_t other);
// The caller frees it.
Stack *sample_stack(const Samples *samples, uint32_t node);
// The most microseconds that any one thread spent under code with one of these CodeTraits.
double samples_time_in(Samples *samples, unsigned traits, uint64_t from_ns, uint64_t to_ns);
