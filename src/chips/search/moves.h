// A mutation replaces one signal, for all its readers or for one, by a new node. Chance picks the
// place and two of the node's inputs. The data picks the rest: a back end measures every candidate
// for the third input, and the counts give the best of all 256 tables for each.
//
// To measure, run the genome twice, the second time with the signal flipped. That tells, for each
// sample, whether it would be wrong if the new node gave 0, and if it gave 1.
#pragma once

#include "chips/search/selection.h"
#include "chips/search/team.h"

enum { ALL_READERS = 0xffff };
// A node's flags: bit i says that input i is the replaced signal.
enum { FLAG_DOWNSTREAM = 8 };

// webgpu_search.wgsl mirrors this.
typedef struct {
  uint32_t signal, reader;
  uint32_t a, b;
  uint32_t dropped;  // the input that the third replaces, which must do better to come back
  uint32_t first_candidate, candidates;
  uint32_t noise;
  uint8_t flags[MAX_NODES];
} Move;

// errors[j][a + 2 b]: the errors if the new node were 1 only where a and b have those values and
// candidate j is 1. Candidates 0 and 1 are the constants.
typedef struct {
  uint32_t errors[MAX_CANDIDATES][4];
} Counts;

typedef enum {
  REWIRE,         // a node keeps two inputs
  REWIRE_TWO,     // a node keeps one
  RESTART,        // a node keeps none
  SHRINK,         // a node becomes a function of two signals, or of one
  INSERT_AFTER,   // a new node reads a node, and takes over its readers
  INSERT_BEFORE,  // a new node goes into one wire
} MoveKind;

PORTABLE uint32_t signal_count(const Rules *rules, const Genome *genome) {
  return rules->first_node + genome->score.count;
}

PORTABLE uint32_t candidate_signal(const Move *move, uint32_t signals, uint32_t candidate) {
  if (candidate < FIRST_FEATURE) return candidate;
  uint32_t signal = move->first_candidate + candidate;
  return signal < signals ? signal : signal - signals + FIRST_FEATURE;
}

// Such a signal cannot feed the new node: that would close a loop.
PORTABLE bool is_downstream(const Rules *rules, const Move *move, uint32_t signal) {
  return signal >= rules->first_node && move->flags[signal - rules->first_node];
}

PORTABLE void flag_downstream(const Rules *rules, const Genome *genome, Move *move) {
  uint32_t count = genome->score.count, signal = move->signal, reader = move->reader;
  for (uint32_t first = 0; first < count; first += TEAM) {
    uint32_t i = first + team_member(), flags = 0, group = rules->first_node + first;
    Node node = genome->nodes[i < count ? i : first];
    for (int pin = 0; pin < 3; pin++) {
      bool replaced = node.in[pin] == signal && (reader == ALL_READERS || reader == i);
      if (replaced) flags |= FLAG_DOWNSTREAM | 1 << pin;
      if (node.in[pin] < group && is_downstream(rules, move, node.in[pin]))
        flags |= FLAG_DOWNSTREAM;
    }
    uint32_t reads = reads_in_group(node, group);
    for (uint32_t known = 0, now; (now = team_vote(flags)) != known; known = now) {
      if (reads & now) flags |= FLAG_DOWNSTREAM;
    }
    if (i < count) move->flags[i] = (uint8_t)flags;
    team_sync();
  }
}

PORTABLE MoveKind draw_kind(uint64_t *random) {
  uint32_t percent = random_below(random, 100);
  if (percent < 25) return REWIRE;
  if (percent < 35) return REWIRE_TWO;
  if (percent < 45) return SHRINK;
  if (percent < 70) return INSERT_AFTER;
  return percent < 95 ? INSERT_BEFORE : RESTART;
}

// Favours what the genome already reads, which is more likely to matter.
PORTABLE uint32_t draw_signal(const Rules *rules, const Genome *genome, const Move *move,
                              uint64_t *random) {
  uint32_t way = random_below(random, 4), node = random_below(random, genome->score.count);
  uint32_t signal = rules->first_node + node;
  if (way == 1) signal = genome->nodes[node].in[random_below(random, 3)];
  if (way <= 1 && !is_downstream(rules, move, signal)) return signal;
  return FIRST_FEATURE + random_below(random, rules->first_node - FIRST_FEATURE);
}

PORTABLE void propose_move(const Rules *rules, const Genome *genome, Move *move, uint64_t *random) {
  MoveKind kind = draw_kind(random);
  uint32_t output = genome->score.count - 1, site = random_below(random, output + 1);
  if (kind == INSERT_BEFORE && random_below(random, 4) == 0) site = output;
  if (site == output) kind = INSERT_BEFORE;
  const Node *node = &genome->nodes[site];
  uint32_t pin = random_below(random, kind == REWIRE ? 3 : node_inputs(*node));
  move->signal = kind == INSERT_BEFORE ? node->in[pin] : rules->first_node + site;
  move->reader = kind == INSERT_BEFORE ? site : (uint32_t)ALL_READERS;
  team_sync();
  flag_downstream(rules, genome, move);

  uint32_t a = kind == INSERT_AFTER ? move->signal : node->in[pin];
  uint32_t b = draw_signal(rules, genome, move, random);
  if (kind == REWIRE) b = node->in[(pin + 1) % 3];
  if (kind == SHRINK) b = SIGNAL_FALSE;
  if (kind == SHRINK && random_below(random, 2)) a = SIGNAL_FALSE;
  if (kind == RESTART || (kind == INSERT_BEFORE && a == SIGNAL_FALSE)) {
    a = draw_signal(rules, genome, move, random);
  }
  move->a = a;
  move->b = b;
  move->dropped = kind == REWIRE ? node->in[(pin + 2) % 3] : move->signal;
  uint32_t signals = signal_count(rules, genome);
  move->first_candidate = random_below(random, signals - FIRST_FEATURE);
  move->candidates = signals < MAX_CANDIDATES ? signals : (uint32_t)MAX_CANDIDATES;
  move->noise = (uint32_t)random_next(random);
}

// Changes nothing, so that measuring it puts the genome's errors in errors[0][0].
PORTABLE void propose_nothing(const Genome *genome, Move *move) {
  move->signal = move->a = move->b = SIGNAL_FALSE;
  move->candidates = 1;
  for (uint32_t i = team_member(); i < genome->score.count; i += TEAM) move->flags[i] = 0;
}

typedef struct {
  uint32_t table, errors;
} Fit;

// Each row of the table is set if that lowers the errors. A row that makes no difference follows
// its neighbour, so that the third input drops out where it can, and failing that, chance.
PORTABLE Fit best_table(const Move *move, const Counts *counts, uint32_t candidate) {
  int32_t never = (int32_t)counts->errors[SIGNAL_FALSE][0];
  Fit fit = {0, (uint32_t)never};
  for (int pair = 0; pair < 4; pair++) {
    int32_t both = (int32_t)counts->errors[SIGNAL_TRUE][pair] - never;
    int32_t high = (int32_t)counts->errors[candidate][pair] - never, low = both - high;
    bool tie = both != 0 ? both < 0 : move->noise >> pair & 1;
    fit.table |= (uint32_t)(low != 0 ? low < 0 : tie) << pair;
    fit.table |= (uint32_t)(high != 0 ? high < 0 : tie) << (pair + 4);
    fit.errors += (low < 0 ? low : 0) + (high < 0 ? high : 0);
  }
  return fit;
}

#define NO_CANDIDATE UINT64_MAX

// Lower is better. The low bits are the candidate.
PORTABLE uint64_t rank_candidate(const Rules *rules, const Genome *genome, const Move *move,
                                 const Counts *counts, uint32_t candidate, int32_t price) {
  uint32_t signal = candidate_signal(move, signal_count(rules, genome), candidate);
  if (signal == SIGNAL_TRUE || is_downstream(rules, move, signal)) return NO_CANDIDATE;
  Fit fit = best_table(move, counts, candidate);
  bool has_third = fit.table >> 4 != (fit.table & 15);
  if (has_third != (signal != SIGNAL_FALSE)) return NO_CANDIDATE;
  if (signal == move->dropped && fit.errors >= genome->score.errors) return NO_CANDIDATE;
  // Up to an eighth of a wire, so that near ties fall differently each time.
  uint32_t jitter = ((move->noise ^ signal) * 0x9e3779b1U >> 24) * price / 2048;
  uint64_t cost = error_energy(fit.errors) + jitter + (has_third ? price / 4 : 0);
  return cost * MAX_CANDIDATES + candidate;
}
