// The state of a search for one circuit, and the parts of a generation that back ends without
// their own run on the host.
#pragma once

#include "chips/search/edit.h"
#include "chips/support.h"

typedef struct {
  gg_chips_engine *engine;
  void *state;  // the back end's
  Rules rules;
  uint32_t tally_k[MAX_TALLIES];
  Samples train, validate;  // validate.words is 0 if there is none
  uint32_t train_samples, validate_samples;

  uint64_t generation;
  Genome *population;
  Genome *offspring;  // where a generation on the host is built
  Genome champion;
} CircuitSearch;

typedef struct {
  uint64_t generations;
  gg_chips_observer observer;
  void *context;
} SearchRun;

static const char STATE_MAGIC[8] = "GGSEARCH";

// The options have been checked.
CircuitSearch *circuit_new(gg_chips_engine *engine, const gg_chips_search_options *options,
                           gg_chips_error *error);
void circuit_free(CircuitSearch *search);
bool circuit_run(CircuitSearch *search, const SearchRun *run, gg_chips_error *error);
gg_chips_progress circuit_progress(const CircuitSearch *search);
// Has no encoding.
gg_chip *circuit_best(const CircuitSearch *search, gg_chips_error *error);
void *circuit_save(const CircuitSearch *search, size_t *size, gg_chips_error *error);
bool circuit_restore(CircuitSearch *search, const void *state, size_t size, gg_chips_error *error);

static inline size_t samples_bytes(const Rules *rules, Samples samples) {
  return (size_t)(rules->first_node + 2) * samples.words * sizeof *samples.bits;
}

// Tells the observer of a generation, and returns whether to go on.
bool search_report(const CircuitSearch *search, const SearchRun *run, uint64_t generation,
                   Score champion);

// Calls `breed` to fill search->offspring for each generation, and does the rest.
bool search_run_on_host(CircuitSearch *search, const SearchRun *run,
                        bool (*breed)(CircuitSearch *, gg_chips_error *), gg_chips_error *error);
// Starts an individual's offspring as a copy of its parent, and returns its random stream.
uint64_t search_inherit(CircuitSearch *search, uint32_t individual);
void search_finish_move(CircuitSearch *search, uint32_t individual, const Move *move,
                        const Counts *counts, uint64_t *random);
