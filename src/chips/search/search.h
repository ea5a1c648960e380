// A search's state on the host, and the parts of a generation that back ends without their own
// run there.
#pragma once

#include "chips/model/encoding.h"
#include "chips/search/edit.h"

struct gg_chips_search {
  gg_chips_engine *engine;
  void *state;  // the back end's
  Rules rules;
  uint32_t tally_k[MAX_TALLIES];
  Samples train, validate;  // validate.words is 0 if there is none
  uint32_t train_samples, validate_samples;
  Encoding *encoding;

  uint64_t generation;
  Genome *population;
  Genome *offspring;  // where a generation on the host is built
  Genome champion;
};

typedef struct {
  uint64_t generations;
  gg_chips_observer observer;  // or NULL
  void *context;
} SearchRun;

static inline size_t samples_bytes(const Rules *rules, Samples samples) {
  return (size_t)(rules->first_node + 2) * samples.words * sizeof *samples.bits;
}

// Tells the observer of a generation, and returns whether to go on.
bool search_report(const gg_chips_search *search, const SearchRun *run, uint64_t generation,
                   Score champion);

// Calls `breed` to fill search->offspring for each generation, and does the rest.
bool search_run_on_host(gg_chips_search *search, const SearchRun *run,
                        bool (*breed)(gg_chips_search *, gg_chips_error *), gg_chips_error *error);
// Starts an individual's offspring as a copy of its parent, and returns its random stream.
uint64_t search_inherit(gg_chips_search *search, uint32_t individual);
void search_finish_move(gg_chips_search *search, uint32_t individual, const Move *move,
                        const Counts *counts, uint64_t *random);
