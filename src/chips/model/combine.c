// Chips made from other chips: on other features, on only those that they read, and in a vote.
#include <stdlib.h>
#include <string.h>

#include "chips/model/chip.h"

// Adds the live gates. `signals` has the new place of each feature, and gets those of the gates.
static bool add_gates(ChipBuilder *to, const gg_chip *chip, uint32_t *signals,
                      gg_chips_error *error) {
  for (uint32_t g = 0; g < chip->gate_count; g++) {
    const gg_gate *gate = &chip->gates[g];
    if (!chip->live[g]) continue;
    for (uint32_t i = 0; i < gate->input_count; i++) {
      if (!builder_add_input(to, signals[gate->inputs[i]], error)) return false;
    }
    signals[chip->features + g] = to->features + to->gate_count;
    if (!builder_add_gate(to, gate->kind, gate->k, error)) return false;
  }
  return true;
}

typedef struct {
  const gg_chip *chip;
  uint32_t *signals;
} Member;

static bool add_scores(ChipBuilder *to, const Member *members, size_t count,
                       gg_chips_error *error) {
  for (uint32_t c = 0; c < members->chip->classes; c++) {
    int64_t bias = 0;
    for (const Member *member = members; member < members + count; member++) {
      const gg_score *score = &member->chip->scores[c];
      bias += score->bias;
      for (uint32_t t = 0; t < score->term_count; t++) {
        gg_term term = score->terms[t];
        if (!builder_add_term(to, term.weight, member->signals[term.signal], error)) return false;
      }
    }
    builder_add_score(to, (int32_t)MAX_OF(MIN_OF(bias, INT32_MAX), -INT32_MAX));
  }
  return true;
}

static gg_chip *join(uint32_t features, const Member *members, size_t count,
                     gg_chips_error *error) {
  ChipBuilder to = {.features = features};
  bool ok = true;
  for (size_t m = 0; ok && m < count; m++)
    ok = add_gates(&to, members[m].chip, members[m].signals, error);
  uint32_t output = count == 1 ? members->signals[members->chip->output] : features + to.gate_count;
  if (members->chip->scores) {
    ok = ok && add_scores(&to, members, count, error);
  } else if (count > 1) {
    for (size_t m = 0; ok && m < count; m++)
      ok = builder_add_input(&to, members[m].signals[members[m].chip->output], error);
    ok = ok && builder_add_gate(&to, GG_GATE_THRESH, count / 2 + 1, error);
  }
  gg_chip *chip = ok ? builder_finish(&to, output, error) : NULL;
  builder_clear(&to);
  return chip;
}

static uint32_t *new_signals(const gg_chip *chip, gg_chips_error *error) {
  uint32_t *signals = chips_alloc(chip->features + chip->gate_count, sizeof *signals, error);
  for (uint32_t f = 0; signals && f < chip->features; f++) signals[f] = f;
  return signals;
}

gg_chip *chip_rewire(const gg_chip *chip, uint32_t features, const uint32_t *places,
                     gg_chips_error *error) {
  Member member = {chip, new_signals(chip, error)};
  if (!member.signals) return NULL;
  memcpy(member.signals, places, chip->features * sizeof *places);
  gg_chip *rewired = join(features, &member, 1, error);
  free(member.signals);
  return rewired;
}

gg_chip *gg_chip_trim(const gg_chip *chip, gg_chips_error *error) {
  if (!chip->encoding || encoding_is_bits(chip->encoding)) return gg_chip_vote(&chip, 1, error);
  bool *used = chips_alloc(chip->features, sizeof *used, error);
  uint32_t *places = new_signals(chip, error), count = 0;
  gg_chip *trimmed = NULL;
  if (used && places) {
    chip_mark_features(chip, used);
    used[0] |= !memchr(used, true, chip->features);
    for (uint32_t f = 0; f < chip->features; f++) places[f] = used[f] ? count++ : 0;
    trimmed = chip_rewire(chip, count, places, error);
  }
  if (trimmed && !(trimmed->encoding = encoding_subset(chip->encoding, used, error))) {
    gg_chip_free(trimmed);
    trimmed = NULL;
  }
  free(used);
  free(places);
  return trimmed;
}

// A test of a member, or a category that it knows, which has no `signal`.
typedef struct {
  const FeatureTest *test;
  uint32_t *signal;
} Entry;

static int compare_entries(const void *a, const void *b) {
  const Entry *x = a, *y = b;
  int order = compare_tests(x->test, y->test);
  return order ? order : (x->signal == NULL) - (y->signal == NULL);
}

// Has each member's tests once, and sets the members' places in it.
static bool unite_encodings(const Member *members, size_t count, Encoding **united,
                            gg_chips_error *error) {
  const Encoding *first = members->chip->encoding;
  size_t total = 0;
  for (size_t m = 0; m < count; m++)
    total += members[m].chip->encoding->count + members[m].chip->encoding->known_count;
  Entry *entries = chips_alloc(total, sizeof *entries, error), *end = entries;
  Encoding *all = *united =
      encoding_new(first->label, (const char *const *)first->classes, first->class_count, error);
  bool ok = entries && all;
  for (size_t m = 0; ok && m < count; m++) {
    const Encoding *own = members[m].chip->encoding;
    for (size_t i = 0; i < own->count; i++)
      *end++ = (Entry){&own->tests[i], &members[m].signals[i]};
    for (size_t i = 0; i < own->known_count; i++) *end++ = (Entry){&own->known[i], NULL};
  }
  if (ok) qsort(entries, total, sizeof *entries, compare_entries);
  for (const Entry *entry = entries; ok && entry < end; entry++) {
    const FeatureTest *test = entry->test;
    if (entry == entries || compare_tests(entry[-1].test, test) != 0) {
      ok = entry->signal
               ? encoding_add(all, test->kind, test->column, test->category, test->bound, error)
               : encoding_add_known(all, test->column, test->category, error);
    }
    if (entry->signal) *entry->signal = all->count - 1;
  }
  free(entries);
  return ok;
}

static bool check_member(const gg_chip *first, const gg_chip *chip, size_t place,
                         gg_chips_error *error) {
  const Encoding *a = first->encoding, *b = chip->encoding;
  if (!a != !b || (!a && first->features != chip->features))
    return FAIL(error, "chip %zu does not read the same kind of data as the first", place + 1);
  bool same = first->classes == chip->classes;
  for (uint32_t c = 0; same && a && c < first->classes; c++)
    same = strcmp(a->classes[c], b->classes[c]) == 0;
  return same || FAIL(error, "chip %zu has other classes than the first", place + 1);
}

gg_chip *gg_chip_vote(const gg_chip *const *chips, size_t count, gg_chips_error *error) {
  Member *members = chips_alloc(count, sizeof *members, error);
  bool ok = members && (count || FAIL(error, "a vote needs at least one chip")), alike = true;
  for (size_t m = 0; ok && m < count; m++) {
    members[m] = (Member){chips[m], new_signals(chips[m], error)};
    ok = members[m].signals && check_member(chips[0], chips[m], m, error);
    alike &= gg_chip_same_encoding(chips[0], chips[m]);
  }
  Encoding *encoding = NULL;
  ok = ok && (alike ? encoding_copy(chips[0]->encoding, &encoding, error)
                    : unite_encodings(members, count, &encoding, error));
  gg_chip *vote =
      ok ? join(encoding ? encoding->count : chips[0]->features, members, count, error) : NULL;
  if (vote) vote->encoding = encoding;
  if (!vote) encoding_free(encoding);
  for (size_t m = 0; members && m < count; m++) free(members[m].signals);
  free(members);
  return vote;
}
