// A saved search, version 1, little-endian: a Header; the champion and then each individual, as a
// Score and its nodes; and an XXH3-64 of all that. Change the version with any change to the
// search that alters what a seed gives.
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "chips/search/search.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs are saved as they are");

enum { VERSION = 1 };

typedef struct {
  char magic[8];
  uint32_t version, population, max_gates, tallies;
  uint64_t seed, train_hash, validate_hash, generation;
} Header;

static uint64_t hash_samples(const Rules *rules, Samples samples) {
  return samples.words ? XXH3_64bits(samples.bits, samples_bytes(rules, samples)) : 0;
}

static Header header_of(const CircuitSearch *search) {
  const Rules *rules = &search->rules;
  Header header = {.version = VERSION,
                   .population = rules->population,
                   .max_gates = rules->max_gates,
                   .tallies = rules->first_node - rules->first_tally,
                   .seed = rules->seed,
                   .train_hash = hash_samples(rules, search->train),
                   .validate_hash = hash_samples(rules, search->validate),
                   .generation = search->generation};
  memcpy(header.magic, STATE_MAGIC, sizeof STATE_MAGIC);
  return header;
}

static size_t genome_bytes(Score score) {
  return sizeof score + score.count * sizeof(Node);
}

void *circuit_save(const CircuitSearch *search, size_t *size, gg_chips_error *error) {
  Header header = header_of(search);
  *size = sizeof header + genome_bytes(search->champion.score) + sizeof(uint64_t);
  for (uint32_t i = 0; i < header.population; i++)
    *size += genome_bytes(search->population[i].score);
  char *state = chips_alloc(*size, 1, error);
  if (!state) return NULL;
  char *at = mempcpy(state, &header, sizeof header);
  at = mempcpy(at, &search->champion, genome_bytes(search->champion.score));
  for (uint32_t i = 0; i < header.population; i++) {
    at = mempcpy(at, &search->population[i], genome_bytes(search->population[i].score));
  }
  uint64_t checksum = XXH3_64bits(state, at - state);
  memcpy(at, &checksum, sizeof checksum);
  return state;
}

static bool check_same_search(const Header *saved, const Header *now, gg_chips_error *error) {
  if (saved->seed != now->seed) {
    return FAIL(error, "it was saved with seed %llu", (unsigned long long)saved->seed);
  }
  if (saved->max_gates != now->max_gates) {
    return FAIL(error, "it was saved with a limit of %u gates", saved->max_gates);
  }
  if (saved->population != now->population) {
    return FAIL(error, "it was saved with a population of %u", saved->population);
  }
  if (saved->tallies != now->tallies) {
    return FAIL(error, "it was saved with other training data, or another choice about tallies");
  }
  if (saved->train_hash != now->train_hash)
    return FAIL(error, "it was saved with other training data");
  return saved->validate_hash == now->validate_hash ||
         FAIL(error, "it was saved with other validation data");
}

// What genome.h says of a Node, which the kernels rely on.
static bool node_is_sound(Node node, uint32_t own_signal, bool is_output) {
  uint32_t inputs = is_output ? 1 : MAX_OF(2, node_inputs(node));
  bool sound =
      is_output ? node.table == TABLE_COPY || node.table == TABLE_INVERT : node.table < 256;
  for (uint32_t pin = 0; pin < 3; pin++) {
    uint32_t signal = node.in[pin];
    sound &= table_depends_on(node.table, pin) == (pin < inputs);
    sound &= pin < inputs ? signal < own_signal : signal == SIGNAL_FALSE;
    if (pin < inputs) sound &= signal >= FIRST_FEATURE || (is_output && signal == SIGNAL_FALSE);
  }
  return sound;
}

static bool read_genome(const CircuitSearch *search, const char **at, const char *end,
                        Genome *genome) {
  Score score;
  if ((size_t)(end - *at) < sizeof score) return false;
  memcpy(&score, *at, sizeof score);
  if (score.count < 1 || score.count > MIN_OF(most_nodes(&search->rules), MAX_NODES - 1) ||
      (size_t)(end - *at) < genome_bytes(score) || score.errors > search->train_samples ||
      score.validate_errors > search->validate_samples) {
    return false;
  }
  memcpy(genome, *at, genome_bytes(score));
  *at += genome_bytes(score);
  for (uint32_t i = 0; i < score.count; i++) {
    if (!node_is_sound(genome->nodes[i], search->rules.first_node + i, i + 1 == score.count)) {
      return false;
    }
  }
  Workspace work;
  Score found = count_live(&search->rules, genome->nodes, score.count, &work);
  return found.count == score.count && found.gates == score.gates && found.wires == score.wires;
}

static bool read_header(const char *state, size_t size, Header *header, gg_chips_error *error) {
  uint64_t checksum = 0;
  if (size < sizeof *header + sizeof checksum ||
      memcmp(state, STATE_MAGIC, sizeof STATE_MAGIC) != 0) {
    return FAIL(error, "it is not a saved search");
  }
  memcpy(header, state, sizeof *header);
  if (header->version != VERSION) {
    return FAIL(error, "it is version %u, and only version %d is known", header->version, VERSION);
  }
  memcpy(&checksum, state + size - sizeof checksum, sizeof checksum);
  return checksum == XXH3_64bits(state, size - sizeof checksum) || FAIL(error, "it is damaged");
}

bool circuit_restore(CircuitSearch *search, const void *state, size_t size, gg_chips_error *error) {
  Header saved, now = header_of(search);
  if (!read_header(state, size, &saved, error) || !check_same_search(&saved, &now, error)) {
    return false;
  }
  const char *at = (const char *)state + sizeof saved;
  const char *end = (const char *)state + size - sizeof(uint64_t);
  Genome champion = {0};
  bool sound = read_genome(search, &at, end, &champion);
  for (uint32_t i = 0; sound && i < saved.population; i++) {
    sound = read_genome(search, &at, end, &search->offspring[i]);
  }
  if (!sound || at != end) return FAIL(error, "it is damaged");
  memcpy(search->population, search->offspring, saved.population * sizeof(Genome));
  search->champion = champion;
  search->generation = saved.generation;
  return true;
}
