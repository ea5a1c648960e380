// Measures one move for each individual, on one stretch of the samples; see moves.h.

struct Job { first_node: u32, scratch_rows: u32, stride: u32, first_word: u32, words: u32 }
struct Genome { count: u32, rest_of_score: array<u32, 5>, nodes: array<vec2u, 1024> }
struct Move {
  signal: u32, reader: u32, a: u32, b: u32, dropped: u32,
  first_candidate: u32, candidates: u32, noise: u32,
  flags: array<u32, 256>,
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> genomes: array<Genome>;
@group(0) @binding(2) var<storage, read> moves: array<Move>;
@group(0) @binding(3) var<storage, read> bits: array<u32>;
@group(0) @binding(4) var<storage, read_write> scratch: array<u32>;
@group(0) @binding(5) var<storage, read_write> counts: array<vec4u>;

// The words in a stretch, the most candidates, and the invocations for each individual.
const WIDTH = 256u;
// An individual's scratch rows: the stakes, as in cpu_search.inc, and then its nodes.
const STAKE_ROWS = 5u;

var<private> individual: u32;

fn place(row: u32, word: u32) -> u32 {
  return (individual * job.scratch_rows + row) * WIDTH + word;
}

fn input_word(row: u32, word: u32) -> u32 {
  return bits[row * job.stride + job.first_word + word];
}

fn signal_word(signal: u32, word: u32) -> u32 {
  if signal < job.first_node { return input_word(signal, word); }
  return scratch[place(STAKE_ROWS + signal - job.first_node, word)];
}

fn flags_of(node: u32) -> u32 {
  return (moves[individual].flags[node / 4u] >> (node % 4u * 8u)) & 255u;
}

fn spread(value: u32, bit: u32) -> u32 {
  return 0u - ((value >> bit) & 1u);
}

fn pick(which: u32, yes: u32, no: u32) -> u32 {
  return (which & yes) | (~which & no);
}

fn half_table(table: u32, a: u32, b: u32) -> u32 {
  return pick(b, pick(a, spread(table, 3u), spread(table, 2u)),
                 pick(a, spread(table, 1u), spread(table, 0u)));
}

fn run_node(index: u32, word: u32, flips: u32) -> u32 {
  let node = genomes[individual].nodes[index];
  let a = signal_word(node.x & 0xffffu, word) ^ spread(flips, 0u);
  let b = signal_word(node.x >> 16u, word) ^ spread(flips, 1u);
  let c = signal_word(node.y & 0xffffu, word) ^ spread(flips, 2u);
  let value = pick(c, half_table(node.y >> 20u, a, b), half_table(node.y >> 16u, a, b));
  scratch[place(STAKE_ROWS + index, word)] = value;
  return value;
}

fn find_stakes(word: u32) {
  let count = genomes[individual].count;
  var output = 0u;
  for (var i = 0u; i < count; i++) { output = run_node(i, word, 0u); }
  var flipped = output;
  for (var i = 0u; i < count; i++) {
    if flags_of(i) != 0u { flipped = run_node(i, word, flags_of(i)); }
  }
  let positive = input_word(job.first_node, word);
  let negative = input_word(job.first_node + 1u, word);
  let wrong = pick(output, negative, positive);
  let matters = wrong ^ pick(flipped, negative, positive);
  let a = signal_word(moves[individual].a, word);
  let b = signal_word(moves[individual].b, word);
  scratch[place(0u, word)] = wrong ^ (matters & signal_word(moves[individual].signal, word));
  scratch[place(1u, word)] = matters & ~a & ~b;
  scratch[place(2u, word)] = matters & a & ~b;
  scratch[place(3u, word)] = matters & ~a & b;
  scratch[place(4u, word)] = matters & a & b;
}

fn candidate_signal(candidate: u32) -> u32 {
  if candidate < 2u { return candidate; }
  let signals = job.first_node + genomes[individual].count;
  let signal = moves[individual].first_candidate + candidate;
  return select(signal - signals + 2u, signal, signal < signals);
}

fn count_candidate(candidate: u32) {
  let signal = candidate_signal(candidate);
  let at = individual * WIDTH + candidate;
  var errors = select(counts[at], vec4u(0u), job.first_word == 0u);
  for (var word = 0u; word < job.words; word++) {
    let stakes = vec4u(scratch[place(1u, word)], scratch[place(2u, word)],
                       scratch[place(3u, word)], scratch[place(4u, word)]);
    errors += countOneBits(vec4u(scratch[place(0u, word)]) ^ (vec4u(signal_word(signal, word)) & stakes));
  }
  counts[at] = errors;
}

@compute @workgroup_size(256)
fn measure(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) index: u32) {
  individual = group.x;
  if index < job.words { find_stakes(index); }
  storageBarrier();
  if index < moves[individual].candidates { count_candidate(index); }
}
