// Measures a move, as moves.h describes. Follows cpu_score.inc.

// A stretch of the samples, with the nodes' values on it.
typedef struct {
  const uint32_t *inputs;
  size_t input_stride;
  Vector *nodes;
  uint32_t first_node, vectors;
} Stretch;

static const Vector *input_row(const Stretch *stretch, uint32_t row) {
  return (const Vector *)(stretch->inputs + row * stretch->input_stride);
}

static Vector *node_row(const Stretch *stretch, uint32_t node) {
  return stretch->nodes + node * stretch->vectors;
}

static const Vector *signal_row(const Stretch *stretch, uint32_t signal) {
  if (signal < stretch->first_node) return input_row(stretch, signal);
  return node_row(stretch, signal - stretch->first_node);
}

static void run_node(const Stretch *stretch, const Genome *genome, uint32_t index, uint32_t flips) {
  Node node = genome->nodes[index];
  uint32_t table = flip_inputs(node.table, flips);
  const Vector *a = signal_row(stretch, node.in[0]), *b = signal_row(stretch, node.in[1]),
               *c = signal_row(stretch, node.in[2]);
  Vector *out = node_row(stretch, index);
  for (uint32_t v = 0, end = stretch->vectors; v < end; v++) {
    out[v] = TABLE_APPLY(table, a[v], b[v], c[v]);
  }
}

// Fills five rows: the samples that are wrong if the new node gives 0; then, for each value of the
// pair, those for which a 1 would change that.
static void find_stakes(const Stretch *stretch, const Genome *genome, const Move *move,
                        Vector *stakes) {
  uint32_t count = genome->score.count, vectors = stretch->vectors;
  const Vector *output = node_row(stretch, count - 1);
  for (uint32_t i = 0; i < count; i++) run_node(stretch, genome, i, 0);
  for (uint32_t v = 0; v < vectors; v++) stakes[v] = output[v];
  for (uint32_t i = 0; i < count; i++) {
    if (move->flags[i]) run_node(stretch, genome, i, move->flags[i]);
  }
  const Vector *positive = input_row(stretch, stretch->first_node);
  const Vector *negative = input_row(stretch, stretch->first_node + 1);
  const Vector *now = signal_row(stretch, move->signal);
  const Vector *a = signal_row(stretch, move->a), *b = signal_row(stretch, move->b);
  for (uint32_t v = 0; v < vectors; v++) {
    Vector wrong = SELECT(stakes[v], negative[v], positive[v]);
    Vector matters = wrong ^ SELECT(output[v], negative[v], positive[v]);
    stakes[v] = wrong ^ (matters & now[v]);
    stakes[vectors + v] = matters & ~a[v] & ~b[v];
    stakes[2 * vectors + v] = matters & a[v] & ~b[v];
    stakes[3 * vectors + v] = matters & ~a[v] & b[v];
    stakes[4 * vectors + v] = matters & a[v] & b[v];
  }
}

static void count_candidate(const Vector *third, const Vector *stakes, uint32_t vectors,
                            uint32_t *errors) {
  Vector totals[4] = {0};
  for (uint32_t v = 0; v < vectors; v++) {
#pragma GCC unroll 4
    for (uint32_t pair = 0; pair < 4; pair++) {
      totals[pair] =
          add_ones(totals[pair], stakes[v] ^ (third[v] & stakes[(pair + 1) * vectors + v]));
    }
  }
#pragma GCC unroll 4
  for (int pair = 0; pair < 4; pair++) errors[pair] += total_ones(totals[pair]);
}

static void measure(const Rules *rules, const Genome *genome, const Move *move, Samples samples,
                    uint32_t *scratch, Counts *counts) {
  __builtin_memset(counts, 0, move->candidates * sizeof counts->errors[0]);
  Vector *stakes = (Vector *)scratch;
  for (uint32_t first = 0; first < samples.words; first += MEASURE_WORDS) {
    uint32_t left = samples.words - first;
    uint32_t vectors = (left < MEASURE_WORDS ? left : MEASURE_WORDS) / VECTOR_WORDS;
    Stretch stretch = {samples.bits + first, samples.words, stakes + MEASURE_EXTRA_ROWS * vectors,
                       rules->first_node, vectors};
    find_stakes(&stretch, genome, move, stakes);
    for (uint32_t candidate = 0; candidate < move->candidates; candidate++) {
      uint32_t signal = candidate_signal(move, signal_count(rules, genome), candidate);
      if (is_downstream(rules, move, signal)) continue;
      count_candidate(signal_row(&stretch, signal), stakes, vectors, counts->errors[candidate]);
    }
  }
}
