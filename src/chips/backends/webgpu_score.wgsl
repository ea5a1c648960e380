// Scores chips; see op.h. Thirty-two invocations interpret one chip on one tile, each holding 128
// samples of a row. The slots are in a storage buffer, which has no limit that a chip could meet.

struct Job {
  chips: u32, features: u32, slot_count: u32, tiles: u32,
  first_tile: u32, first_chip: u32,  // the first (tile, chip) pair
  teams: u32, rounds: u32,           // each team of 32 takes this many pairs
  first_op: u32, op_limit: u32,      // the part of each chip to run
}

@group(0) @binding(0) var<uniform> job: Job;
@group(0) @binding(1) var<storage, read> ops: array<vec4u>;
@group(0) @binding(2) var<storage, read> starts: array<u32>;
@group(0) @binding(3) var<storage, read> bits: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> slots: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> correct: array<atomic<u32>>;

const TEAM = 32u;
const A_IS_LAST = 8u;
const UNSTORED = 16u;

var<private> data_base: u32;
var<private> slot_base: u32;

fn data_row(row: u32) -> vec4u {
  return bits[data_base + row * job.tiles * TEAM];
}

fn load(row: u32) -> vec4u {
  if row < job.features { return data_row(row); }
  return slots[slot_base + (row - job.features) * TEAM];
}

fn compute(op: vec4u, a: vec4u) -> vec4u {
  let kind = op.w & 7u;
  if kind >= 4u { return select(vec4u(0u), ~a, kind == 4u); }
  let b = load(op.y);
  let c = load(op.z);
  switch kind {
    case 0u: { return a & b & c; }
    case 1u: { return a | b | c; }
    case 2u: { return (a & b) | (c & (a | b)); }
    default: { return a ^ b ^ c; }
  }
}

// The hints are not followed at the ends, where another dispatch may have stopped or will go on.
fn run(first: u32, end: u32) -> vec4u {
  var result = vec4u(0u);
  for (var i = first; i < end; i++) {
    let op = ops[i];
    if (op.w & A_IS_LAST) == 0u || i == first { result = load(op.x); }
    result = compute(op, result);
    if (op.w & UNSTORED) == 0u || i + 1u == end {
      slots[slot_base + ((op.w >> 8u) - job.features) * TEAM] = result;
    }
  }
  return result;
}

@compute @workgroup_size(128)
fn score(@builtin(global_invocation_id) id: vec3u) {
  let team = id.x / TEAM;
  if team >= job.teams { return; }
  slot_base = team * job.slot_count * TEAM + id.x % TEAM;
  for (var round = 0u; round < job.rounds; round++) {
    let pair = job.first_chip + round * job.teams + team;
    let tile = job.first_tile + pair / job.chips;
    let chip = pair % job.chips;
    if tile >= job.tiles { return; }
    data_base = tile * TEAM + id.x % TEAM;
    let first = starts[chip] + job.first_op;
    let end = min(starts[chip + 1u], first + job.op_limit);
    let output = run(first, end);
    if first < end && end == starts[chip + 1u] {
      let right = (output & data_row(job.features)) | (~output & data_row(job.features + 1u));
      atomicAdd(&correct[chip], dot(countOneBits(right), vec4u(1u)));
    }
  }
}
