// Carries out a measured move: builds the changed genome, tidies it, and decides whether it stays.
#pragma once

#include "chips/search/moves.h"

// A literal is 2 × a signal, plus 1 if it is inverted; so 0 is false and 1 is true.
typedef uint16_t Literal;

typedef struct {
  Node nodes[MAX_NODES];        // the child, in which some nodes may be dead
  uint16_t places[MAX_NODES];   // of the parent's nodes in the child
  Literal literals[MAX_NODES];  // what each node has become, in the copy that is under way
  bool live[MAX_NODES];
  uint32_t negated[MAX_SIGNALS / 32 + 1], tallies[MAX_TALLIES / 32];  // bits: which are in use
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
  uint32_t first = SIGNAL_FALSE, second = SIGNAL_FALSE, third = SIGNAL_FALSE, columns[3];
  for (uint32_t pin = 0; pin < 3; pin++) {
    uint32_t signal = keep >> pin & 1 ? literals[pin] >> 1 : SIGNAL_FALSE;
    uint32_t place = !first || first == signal ? 0 : !second || second == signal ? 1 : 2;
    if (place == 0) first = signal;
    if (place == 1) second = signal;
    if (place == 2) third = signal;
    columns[pin] = (signal != SIGNAL_FALSE ? table_column(place) : 0) ^ TABLE_BIT(literals[pin], 0);
  }
  table = TABLE_APPLY(table, columns[0], columns[1], columns[2]) & 0xff;
  Node node = {{(uint16_t)first, (uint16_t)second, (uint16_t)third}, (uint16_t)table};
  return node;
}

// Leaves out the inputs that are constant, repeated or of no effect.
PORTABLE Node simplest_node(const Literal *literals, uint32_t table) {
  Node merged = merge_inputs(literals, table, 7);
  Literal distinct[3];
  uint32_t keep = 0;
  for (uint32_t pin = 0; pin < 3; pin++) {
    distinct[pin] = (Literal)(2 * merged.in[pin]);
    keep |= (uint32_t)table_depends_on(merged.table, pin) << pin;
  }
  return merge_inputs(distinct, merged.table, keep);
}

// A node with under two inputs stands for a constant or a literal, and nothing will read it.
PORTABLE Literal literal_of(const Rules *rules, Node node, uint32_t place) {
  bool trivial = node.in[1] == SIGNAL_FALSE;
  return (Literal)(trivial ? 2U * node.in[0] + (node.table & 1U) : 2 * (rules->first_node + place));
}

PORTABLE Literal moved_literal(const Rules *rules, const Workspace *work, uint32_t signal) {
  return signal < rules->first_node ? (Literal)(2 * signal)
                                    : work->literals[signal - rules->first_node];
}

PORTABLE Node moved_node(const Rules *rules, const Workspace *work, Node node, uint32_t flags,
                         Literal replacement) {
  Literal in[3];
  bool plain = true;  // only renumbered, which is by far the commonest case
  for (int pin = 0; pin < 3; pin++) {
    in[pin] = flags >> pin & 1 ? replacement : moved_literal(rules, work, node.in[pin]);
    plain &= node.in[pin] == SIGNAL_FALSE || (in[pin] > 1 && !(in[pin] & 1));
    node.in[pin] = in[pin] >> 1;
  }
  plain &= in[0] != in[1] && in[0] != in[2] && in[1] != in[2];
  return plain ? node : simplest_node(in, node.table);
}

// The nodes that the move does not affect come first, then the new node, then the rest. Returns
// the new node's place.
PORTABLE uint32_t place_nodes(const Rules *rules, const Move *move, uint32_t count,
                              Workspace *work) {
  uint32_t unaffected = 0, seen = 0;
  for (uint32_t i = team_member(); i < count; i += TEAM) unaffected += !move->flags[i];
  unaffected = team_sum(unaffected);
  for (uint32_t first = 0; first < count; first += TEAM) {
    uint32_t i = first + team_member(), before = team_number(i < count && !move->flags[i], &seen);
    if (i >= count) continue;
    work->places[i] = (uint16_t)(move->flags[i] ? unaffected + 1 + i - before : before);
    work->literals[i] = (Literal)(2 * (rules->first_node + work->places[i]));
  }
  team_sync();
  return unaffected;
}

// A node that turns trivial changes those that read it, so a team goes over its group until none
// does.
PORTABLE void move_group(const Rules *rules, const Genome *parent, const Move *move, uint32_t first,
                         Literal replacement, Workspace *work) {
  uint32_t i = first + team_member();
  bool mine = i < parent->score.count, changed = false;
  do {
    Literal literal = 0;
    if (mine) {
      Node node = moved_node(rules, work, parent->nodes[i], move->flags[i], replacement);
      work->nodes[work->places[i]] = node;
      literal = literal_of(rules, node, work->places[i]);
      changed = literal != work->literals[i];
    }
    team_sync();
    if (mine) work->literals[i] = literal;
    team_sync();
  } while (team_vote(changed && i + 1 < parent->score.count) && TEAM > 1);
}

// The child has one node more than its parent, and the output is still the last.
PORTABLE void build_child(const Rules *rules, const Genome *parent, const Move *move,
                          const uint32_t *inputs, uint32_t table, Workspace *work) {
  uint32_t count = parent->score.count, place = place_nodes(rules, move, count, work);
  Literal in[3];
  for (int pin = 0; pin < 3; pin++) in[pin] = moved_literal(rules, work, inputs[pin]);
  Node added = work->nodes[place] = simplest_node(in, table);
  for (uint32_t first = 0; first < count; first += TEAM) {
    move_group(rules, parent, move, first, literal_of(rules, added, place), work);
  }
  // Even a constant output is kept as a copy or an inverse.
  if (team_member() == 0)
    work->nodes[count].table = work->nodes[count].table & 1 ? TABLE_INVERT : TABLE_COPY;
  team_sync();
}

PORTABLE void mark_live(const Rules *rules, const Node *nodes, uint32_t count, bool *live) {
  for (uint32_t i = team_member(); i < count; i += TEAM) live[i] = i == count - 1;
  team_sync();
  for (uint32_t group = (count + TEAM - 1) / TEAM; group-- > 0;) {
    uint32_t first = group * TEAM, i = first + team_member();
    Node node = nodes[i < count ? i : first];
    uint32_t reads = reads_in_group(node, rules->first_node + first);
    uint32_t alive = team_vote(i < count && live[i]);
    for (uint32_t known = 0; alive != known;) {
      known = alive;
      alive |= team_or(alive >> team_member() & 1 ? reads : 0);
    }
    for (int pin = 0; alive >> team_member() & 1 && pin < 3; pin++) {
      if (node.in[pin] >= rules->first_node) live[node.in[pin] - rules->first_node] = true;
    }
    team_sync();
  }
}

// A NOT or a tally is charged to whichever node claims it first.
PORTABLE uint32_t gates_of_node(const Rules *rules, Node node, Workspace *work) {
  TableCost cost = rules->costs[node.table];
  uint32_t gates = cost.gates;
  for (int pin = 0; pin < 3; pin++) {
    uint32_t signal = node.in[pin];
    bool is_tally = signal >= rules->first_tally && signal < rules->first_node;
    if (is_tally) gates += claim_bit(work->tallies, signal - rules->first_tally);
    if (cost.negated >> pin & 1) gates += claim_bit(work->negated, signal);
  }
  return gates;
}

// The count, wires and gates of the nodes that feed the output, which it marks in work->live.
PORTABLE Score count_live(const Rules *rules, const Node *nodes, uint32_t count, Workspace *work) {
  for (uint32_t i = team_member(); i <= (rules->first_node + count) / 32; i += TEAM)
    work->negated[i] = 0;
  for (uint32_t i = team_member(); i < MAX_TALLIES / 32; i += TEAM) work->tallies[i] = 0;
  mark_live(rules, nodes, count, work->live);
  uint32_t live = 0, wires = 0, gates = 0;
  for (uint32_t i = team_member(); i < count; i += TEAM) {
    if (!work->live[i]) continue;
    live++;
    wires += node_inputs(nodes[i]) - 1;
    gates += gates_of_node(rules, nodes[i], work);
  }
  Score score = {team_sum(live), team_sum(wires), team_sum(gates), 0, 0, 0};
  if (nodes[count - 1].in[0] == SIGNAL_FALSE) score.gates = 1;
  return score;
}

// Follows count_live.
PORTABLE void copy_live(const Rules *rules, uint32_t count, Workspace *work, Node *to) {
  uint32_t kept = 0;
  for (uint32_t first = 0; first < count; first += TEAM) {
    uint32_t i = first + team_member();
    bool live = i < count && work->live[i];
    uint32_t place = team_number(live, &kept);
    if (live) work->literals[i] = (Literal)(2 * (rules->first_node + place));
    team_sync();
    if (!live) continue;
    Node node = work->nodes[i];
    for (int pin = 0; pin < 3; pin++) node.in[pin] = moved_literal(rules, work, node.in[pin]) >> 1;
    to[place] = node;
  }
}

// A move seldom frees more wires than this, so one that costs more is refused without being built.
enum { LIKELY_WIRES_FREED = 8 };

// `rank` is the least that rank_candidate gave.
PORTABLE void finish_move(const Rules *rules, Genome *genome, const Move *move,
                          const Counts *counts, uint64_t rank, int32_t price, uint64_t *random,
                          Workspace *work) {
  if (rank == NO_CANDIDATE) return;
  Score before = genome->score;
  uint32_t candidate = rank % MAX_CANDIDATES;
  Fit fit = best_table(move, counts, candidate);
  int32_t slack = draw_slack(price, random);
  int32_t rise = error_energy(fit.errors) - error_energy(before.errors);
  if (rise > slack + LIKELY_WIRES_FREED * price) return;
  if (move->a == move->signal && fit.table == TABLE_COPY) return;

  uint32_t inputs[] = {move->a, move->b,
                       candidate_signal(move, signal_count(rules, genome), candidate)};
  build_child(rules, genome, move, inputs, fit.table, work);
  Score after = count_live(rules, work->nodes, before.count + 1, work);
  after.errors = fit.errors;
  // A full genome would leave the next move no room for its node.
  if (after.gates > rules->max_gates || after.count == MAX_NODES) return;
  if (energy(after, price) > energy(before, price) + slack) return;
  copy_live(rules, before.count + 1, work, genome->nodes);
  genome->score = after;
}
