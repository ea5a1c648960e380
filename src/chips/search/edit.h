// Carries out a measured move: builds the changed genome, tidies it, and decides whether it stays.
#pragma once

#include "chips/search/moves.h"

// A literal is 2 × a signal, plus 1 if it is inverted; so 0 is false and 1 is true.
typedef uint16_t Literal;

typedef struct {
  Literal moved[MAX_NODES];
  uint32_t negated[MAX_SIGNALS / 32 + 1];
} Workspace;

PORTABLE uint32_t table_column(uint32_t input) {
  return input == 0 ? 0xaa : input == 1 ? 0xcc : 0xf0;
}

PORTABLE bool table_depends_on(uint32_t table, uint32_t input) {
  return ((table >> (1 << input) ^ table) & ~table_column(input) & 0xff) != 0;
}

// The same function, over the distinct signals among the literals. `keep` has a bit for each
// literal; the others are taken as false.
PORTABLE Node merge_inputs(const Literal *literals, uint32_t table, uint32_t keep) {
  Node node = {{SIGNAL_FALSE, SIGNAL_FALSE, SIGNAL_FALSE}, 0};
  uint32_t columns[3], used = 0;
  for (uint32_t pin = 0; pin < 3; pin++) {
    uint32_t signal = keep >> pin & 1 ? literals[pin] >> 1 : SIGNAL_FALSE, place = 0;
    while (place < used && node.in[place] != signal) place++;
    if (signal != SIGNAL_FALSE && place == used) node.in[used++] = (uint16_t)signal;
    columns[pin] = (signal != SIGNAL_FALSE ? table_column(place) : 0) ^ TABLE_BIT(literals[pin], 0);
  }
  node.table = TABLE_APPLY(table, columns[0], columns[1], columns[2]) & 0xff;
  return node;
}

PORTABLE Literal append_node(const Rules *rules, Genome *genome, Node node) {
  genome->nodes[genome->score.count] = node;
  return (Literal)(2 * (rules->first_node + genome->score.count++));
}

// Appends a node for the function, unless it is only a constant or a literal.
PORTABLE Literal append_function(const Rules *rules, Genome *genome, const Literal *literals,
                                 uint32_t table) {
  Node merged = merge_inputs(literals, table, 7);
  Literal distinct[3];
  uint32_t keep = 0;
  for (uint32_t pin = 0; pin < 3; pin++) {
    distinct[pin] = (Literal)(2 * merged.in[pin]);
    keep |= (uint32_t)table_depends_on(merged.table, pin) << pin;
  }
  Node node = merge_inputs(distinct, merged.table, keep);
  if (node.in[1] == SIGNAL_FALSE) return (Literal)(2 * node.in[0] + (node.table & 1));
  return append_node(rules, genome, node);
}

PORTABLE Literal moved_literal(const Rules *rules, const Workspace *work, uint32_t signal) {
  return signal < rules->first_node ? (Literal)(2 * signal)
                                    : work->moved[signal - rules->first_node];
}

PORTABLE Literal copy_node(const Rules *rules, Genome *child, const Workspace *work, Node node,
                           uint32_t flags, Literal replacement) {
  Literal in[3];
  bool plain = true;  // only renumbered, which is by far the commonest case
  for (int pin = 0; pin < 3; pin++) {
    in[pin] = flags >> pin & 1 ? replacement : moved_literal(rules, work, node.in[pin]);
    plain &= node.in[pin] == SIGNAL_FALSE || (in[pin] > 1 && !(in[pin] & 1));
    node.in[pin] = in[pin] >> 1;
  }
  plain &= in[0] != in[1] && in[0] != in[2] && in[1] != in[2];
  return plain ? append_node(rules, child, node) : append_function(rules, child, in, node.table);
}

// The nodes that the move does not affect come first, then the new node, then the rest.
PORTABLE void build_child(const Rules *rules, const Genome *parent, const Move *move, Node added,
                          Genome *child, Workspace *work) {
  uint32_t output = parent->score.count - 1;
  child->score.count = 0;
  for (uint32_t i = 0; i < output; i++) {
    if (!move->flags[i]) work->moved[i] = copy_node(rules, child, work, parent->nodes[i], 0, 0);
  }
  Literal in[3];
  for (int pin = 0; pin < 3; pin++) in[pin] = moved_literal(rules, work, added.in[pin]);
  Literal replacement = append_function(rules, child, in, added.table);
  for (uint32_t i = 0; i < output; i++) {
    if (!move->flags[i]) continue;
    work->moved[i] = copy_node(rules, child, work, parent->nodes[i], move->flags[i], replacement);
  }
  Node last = parent->nodes[output];
  Literal result = move->flags[output] & 1 ? replacement : moved_literal(rules, work, last.in[0]);
  last.in[0] = result >> 1;
  last.table ^= result & 1 ? 0xff : 0;
  append_node(rules, child, last);
}

// Counts the gates and wires that feed the output, and leaves work->moved[i] nonzero for their
// nodes.
PORTABLE void count_live(const Rules *rules, Genome *genome, Workspace *work) {
  uint32_t count = genome->score.count, gates = 0, wires = 0;
  uint64_t tallies = 0;
  for (uint32_t i = 0; i <= signal_count(rules, genome) / 32; i++) work->negated[i] = 0;
  for (uint32_t i = 0; i < count; i++) work->moved[i] = i == count - 1;
  for (uint32_t i = count; i-- > 0;) {
    if (!work->moved[i]) continue;
    Node node = genome->nodes[i];
    TableCost cost = rules->costs[node.table];
    gates += cost.gates;
    wires += node_inputs(node) - 1;
    for (int pin = 0; pin < 3; pin++) {
      uint32_t signal = node.in[pin];
      if (signal >= rules->first_node) {
        work->moved[signal - rules->first_node] = 1;
      } else if (signal >= rules->first_tally) {
        gates += !(tallies >> (signal - rules->first_tally) & 1);
        tallies |= (uint64_t)1 << (signal - rules->first_tally);
      }
      if (!(cost.negated >> pin & 1)) continue;
      gates += !(work->negated[signal / 32] >> signal % 32 & 1);
      work->negated[signal / 32] |= 1U << signal % 32;
    }
  }
  genome->score.gates = genome->nodes[count - 1].in[0] == SIGNAL_FALSE ? 1 : gates;
  genome->score.wires = wires;
}

// Follows count_live.
PORTABLE void copy_live(const Rules *rules, const Genome *from, Genome *to, Workspace *work) {
  to->score = from->score;
  to->score.count = 0;
  for (uint32_t i = 0; i < from->score.count; i++) {
    if (!work->moved[i]) continue;
    Node node = from->nodes[i];
    for (int pin = 0; pin < 3; pin++) node.in[pin] = moved_literal(rules, work, node.in[pin]) >> 1;
    work->moved[i] = append_node(rules, to, node);
  }
}

// A move seldom frees more wires than this, so one that costs more is refused without being built.
enum { LIKELY_WIRES_FREED = 8 };

// `rank` is the least that rank_candidate gave. `child` is only scratch space.
PORTABLE void finish_move(const Rules *rules, Genome *genome, const Move *move,
                          const Counts *counts, uint64_t rank, int32_t price, uint64_t *random,
                          Genome *child, Workspace *work) {
  if (rank == NO_CANDIDATE) return;
  uint32_t candidate = rank % MAX_CANDIDATES;
  Fit fit = best_table(move, counts, candidate);
  int32_t slack = draw_slack(price, random);
  int32_t rise = error_energy(fit.errors) - error_energy(genome->score.errors);
  if (rise > slack + LIKELY_WIRES_FREED * price) return;
  if (move->a == move->signal && fit.table == TABLE_COPY) return;

  uint32_t third = candidate_signal(move, signal_count(rules, genome), candidate);
  Node added = {{(uint16_t)move->a, (uint16_t)move->b, (uint16_t)third}, (uint16_t)fit.table};
  child->score = genome->score;
  child->score.errors = fit.errors;
  build_child(rules, genome, move, added, child, work);
  count_live(rules, child, work);
  // A full genome would leave the next move no room for its node.
  if (child->score.gates > rules->max_gates || child->score.count == MAX_NODES) return;
  if (energy(child->score, price) > energy(genome->score, price) + slack) return;
  copy_live(rules, child, genome, work);
}
