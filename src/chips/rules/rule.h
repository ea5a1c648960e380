// The arithmetic of learning rules, compiled both as C and as CUDA. It is exact, and its sums are
// of integers, so every back end finds the same rules.
//
// A rule is a small chip, an AND of a few tests, that gives points to one class. A generation
// adds one for each class, by gradient boosting: each row has a pull on each class's score, and a
// rule grows a test at a time toward the rows that pull hardest the same way.
#pragma once

#include <stddef.h>

#include "chips/search/genome.h"

enum {
  RULE_TESTS = 4,
  BINS = 64,
  UNIT = 1 << 14,      // a probability of 1
  POINTS_PER_NAT = 8,  // of log odds
  STEP_POINTS = 4,     // of those, how many a rule takes toward where its rows belong
  MAX_POINTS = 24,
  ODDS_COUNT = 96,        // a class this many points behind has no chance
  WINDOW_ROWS = 1 << 16,  // a rule sees no more, which also keeps the sums in 32 bits
  MAX_TRACKS = 2,
};

// A run of features on one column, as a byte for each row. Feature `first + i` is true if that is
// above i, or for categories, if it is i + 1.
typedef struct {
  uint32_t first;
  uint8_t features;
  bool categorical;
} BinnedColumn;

typedef struct __attribute__((aligned(4))) {
  int16_t pull, stiffness;  // the loss's slope, downhill, and its curvature
} Gradient;

typedef struct {
  int32_t pull, stiffness;
} GradientSum;

// Track 0 becomes the chip. A second track, if there is one, is its twin that never sees the
// held-out rows, and so can tell when to stop. Each has a voter for each class, or one for two.
typedef struct {
  uint64_t seed;
  uint32_t rows, columns, classes, voters, tracks;  // voters in one track
  uint32_t shaping[MAX_TRACKS];  // a track learns from this many rows; the rest validate it
  uint32_t tried;                // columns, for each test
  uint16_t odds[ODDS_COUNT];     // of a class so many points behind the best

  const BinnedColumn *column_info;
  const uint8_t *codes;  // [column][row]
  const uint8_t *labels;
  int32_t *scores;      // [track][voter][row]
  Gradient *gradients;  // likewise
} RuleJob;

// The best choice for each test of a rule. Higher is better, and the bits say what it is.
typedef struct {
  unsigned long long ranks[RULE_TESTS];
} Choices;

typedef struct {
  uint32_t column;
  uint32_t bin;  // 0 tests nothing
  bool holds;    // whether feature `first + bin - 1` must be true, or false
  int32_t points;
} Choice;

typedef struct {
  unsigned long long train_correct, validate_correct, validate_loss;
} RoundCounts;

PORTABLE GradientSum add_sums(GradientSum a, GradientSum b) {
  GradientSum sum = {a.pull + b.pull, a.stiffness + b.stiffness};
  return sum;
}

PORTABLE Choice choice_of(unsigned long long rank) {
  Choice choice = {(uint32_t)(rank >> 14) & 0x3fff, (uint32_t)(rank >> 8) & 63,
                   (rank >> 7 & 1) != 0, (int32_t)(rank & 127) - MAX_POINTS};
  return choice;
}

PORTABLE unsigned long long rank_choice(GradientSum sum, uint32_t column, uint32_t bin,
                                        bool holds) {
  int64_t stiffness = (int64_t)sum.stiffness + UNIT, pull = sum.pull < 0 ? -sum.pull : sum.pull;
  int64_t size = (2 * STEP_POINTS * pull + stiffness) / (2 * stiffness);
  if (size > MAX_POINTS) size = MAX_POINTS;
  union {
    float value;
    uint32_t bits;
  } gain = {(float)((double)(pull * pull) / (double)stiffness)};
  return (unsigned long long)gain.bits << 32 | (bin == 0) << 28 | column << 14 | bin << 8 |
         (uint32_t)holds << 7 | (uint32_t)(MAX_POINTS + (sum.pull < 0 ? -size : size));
}

// The better side of one test, given the sums of all rows so far and of those in lower bins. Bin 0
// stands for adding no test.
PORTABLE unsigned long long rank_bin(const GradientSum *bins, GradientSum all, GradientSum below,
                                     BinnedColumn info, uint32_t column, uint32_t bin) {
  if (bin == 0) return rank_choice(all, 0, 0, true);
  if (bin > info.features || bins[bin].stiffness == 0) return 0;
  GradientSum yes = {all.pull - below.pull, all.stiffness - below.stiffness};
  if (info.categorical) yes = bins[bin];
  GradientSum no = {all.pull - yes.pull, all.stiffness - yes.stiffness};
  if (no.stiffness == 0) return 0;
  // Any cut in a run of empty bins parts the rows alike. The middle one favours neither side.
  uint32_t lowest = bin;
  while (!info.categorical && bins[lowest - 1].stiffness == 0) lowest--;
  uint32_t cut = (lowest + bin + 1) / 2;
  unsigned long long inside = rank_choice(yes, column, cut, true);
  unsigned long long outside = rank_choice(no, column, cut, false);
  return inside > outside ? inside : outside;
}

// A test as a range of codes, which may wrap around.
typedef struct {
  const uint8_t *codes;
  uint8_t low, span;
} CodeRange;

PORTABLE CodeRange range_of(const RuleJob *job, unsigned long long rank) {
  Choice choice = choice_of(rank);
  uint32_t low = choice.bin, span = job->column_info[choice.column].categorical ? 0 : 255 - low;
  if (choice.bin == 0) span = 255;
  CodeRange range = {job->codes + (size_t)choice.column * job->rows,
                     (uint8_t)(choice.holds ? low : low + span + 1),
                     (uint8_t)(choice.holds ? span : 254 - span)};
  return range;
}

PORTABLE bool in_range(CodeRange range, size_t row) {
  return (uint8_t)(range.codes[row] - range.low) <= range.span;
}

// `voter` counts through the tracks. Twins draw alike, so that one stands for the other.
PORTABLE uint32_t draw_for(const RuleJob *job, uint64_t generation, uint32_t voter,
                           uint32_t purpose, uint32_t bound) {
  uint64_t state = job->seed;
  state = random_next(&state) ^ generation;
  state = random_next(&state) ^ (voter % job->voters * (RULE_TESTS + 1) + purpose);
  return random_below(&state, bound);
}

// The columns are in a random order, so a run of them is a random choice.
PORTABLE uint32_t tried_column(const RuleJob *job, uint64_t generation, uint32_t voter,
                               uint32_t test, uint32_t index) {
  return (draw_for(job, generation, voter, test, job->columns) + index) % job->columns;
}

// So are the rows.
typedef struct {
  uint32_t first, count, wrap;
} Window;

PORTABLE Window window_of(const RuleJob *job, uint64_t generation, uint32_t voter) {
  Window window = {0, job->shaping[voter / job->voters], job->shaping[voter / job->voters]};
  if (window.count <= WINDOW_ROWS) return window;
  window.first = draw_for(job, generation, voter, RULE_TESTS, window.wrap);
  window.count = WINDOW_ROWS;
  return window;
}

PORTABLE uint32_t window_row(Window window, uint32_t index) {
  uint32_t row = window.first + index;
  return row < window.wrap ? row : row - window.wrap;
}

PORTABLE uint32_t odds_behind(const RuleJob *job, int32_t gap) {
  return job->odds[gap < ODDS_COUNT ? gap : ODDS_COUNT - 1];
}

// Sets a row's gradients from its scores, and counts it. Of two classes, the first always scores 0.
PORTABLE void judge_row(const RuleJob *job, uint32_t track, uint32_t row, RoundCounts *counts) {
  size_t step = job->rows, first = (size_t)track * job->voters * step + row;
  const int32_t *scores = job->scores + first;
  uint32_t silent = job->classes - job->voters, label = job->labels[row], best = 0;
  int32_t top = silent ? 0 : scores[0];
  for (uint32_t v = 0; v < job->voters; v++) {
    if (scores[v * step] > top) best = v + silent;
    if (scores[v * step] > top) top = scores[v * step];
  }
  uint32_t total = silent ? odds_behind(job, top) : 0;
  for (uint32_t v = 0; v < job->voters; v++) total += odds_behind(job, top - scores[v * step]);
  // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): the best class alone adds odds[0].
  uint64_t scale = ((uint64_t)UNIT << 32) / total;
  int32_t miss = 0;
  for (uint32_t v = 0; v < job->voters; v++) {
    int32_t chance = (int32_t)(odds_behind(job, top - scores[v * step]) * scale >> 32);
    int32_t pull = (label == v + silent ? UNIT : 0) - chance;
    // Never 0, which tells a bin with rows in it from one without.
    Gradient gradient = {(int16_t)pull, (int16_t)(1 + chance * (UNIT - chance) / UNIT)};
    job->gradients[first + v * step] = gradient;
    if (silent || label == v) miss = pull;
  }
  if (row < job->shaping[track]) {
    counts->train_correct += track == 0 && best == label;
  } else {
    counts->validate_correct += best == label;
    counts->validate_loss += (uint32_t)(miss * miss);
  }
}
