// A saved search. Version 1 is a circuit's own state (search/checkpoint.c). Version 2,
// little-endian, is a Frame, then that state or the rounds of rules, then an XXH3-64 of all that.
// Change the version with any change to a search that alters what a seed gives.
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "chips/fit/fit.h"

enum { FRAMED_VERSION = 2 };

typedef struct {
  char magic[sizeof STATE_MAGIC];
  uint32_t version, method;
  uint64_t improved;
  uint64_t seed, hash;  // of rules
} Frame;

static Frame frame_of(const gg_chips_search *search) {
  Frame frame = {.version = FRAMED_VERSION, .method = gg_chips_search_status(search).method};
  memcpy(frame.magic, STATE_MAGIC, sizeof STATE_MAGIC);
  frame.improved = search->rules ? 0 : search->improved;
  frame.seed = search->rules ? search->rules->job.seed : 0;
  frame.hash = search->rules ? search->rules->hash : 0;
  return frame;
}

void *gg_chips_search_save(const gg_chips_search *search, size_t *size, gg_chips_error *error) {
  if (!search->framed) return circuit_save(search->circuit, size, error);
  const RuleSearch *rules = search->rules;
  size_t inner = rules ? rules->generation * round_bytes(&rules->job) : 0;
  void *circuit = rules ? NULL : circuit_save(search->circuit, &inner, error);
  Frame frame = frame_of(search);
  *size = sizeof frame + inner + sizeof(uint64_t);
  char *state = rules || circuit ? chips_alloc(*size, 1, error) : NULL;
  if (state) {
    memcpy(state, &frame, sizeof frame);
    if (inner) memcpy(state + sizeof frame, rules ? rules->rounds : circuit, inner);
    uint64_t checksum = XXH3_64bits(state, sizeof frame + inner);
    memcpy(state + sizeof frame + inner, &checksum, sizeof checksum);
  }
  free(circuit);
  return state;
}

uint32_t gg_chips_state_version(const void *state, size_t size) {
  Frame frame;
  if (size < sizeof frame + sizeof(uint64_t)) return 0;
  memcpy(&frame, state, sizeof frame);
  return memcmp(frame.magic, STATE_MAGIC, sizeof STATE_MAGIC) == 0 ? frame.version : 0;
}

static bool check_frame(const Frame *saved, const Frame *now, gg_chips_error *error) {
  if (saved->method != now->method) {
    return FAIL(error, "it was saved by a search for %s",
                saved->method == GG_CHIPS_METHOD_RULES ? "rules" : "a circuit");
  }
  if (saved->seed != now->seed)
    return FAIL(error, "it was saved with seed %llu", (unsigned long long)saved->seed);
  return saved->hash == now->hash ||
         FAIL(error, "it was saved with other data, bins, held-out rows or limit of gates");
}

bool gg_chips_search_restore(gg_chips_search *search, const void *state, size_t size,
                             gg_chips_error *error) {
  uint32_t version = gg_chips_state_version(state, size);
  if (!version) return FAIL(error, "it is not a saved search");
  if (version > FRAMED_VERSION)
    return FAIL(error, "it is version %u, and only 1 and %d are known", version, FRAMED_VERSION);
  Frame saved = {.method = GG_CHIPS_METHOD_CIRCUIT, .improved = UINT64_MAX}, now = frame_of(search);
  const char *inner = state;
  if (version == FRAMED_VERSION) {
    uint64_t checksum = 0;
    size -= sizeof checksum;
    memcpy(&checksum, inner + size, sizeof checksum);
    if (checksum != XXH3_64bits(state, size)) return FAIL(error, "it is damaged");
    memcpy(&saved, state, sizeof saved);
    inner += sizeof saved;
    size -= sizeof saved;
  }
  if (!check_frame(&saved, &now, error)) return false;
  if (search->rules) return rules_restore(search->rules, inner, size, error);
  if (!circuit_restore(search->circuit, inner, size, error)) return false;
  search->improved = MIN_OF(saved.improved, search->circuit->generation);
  return true;
}
