// Seeded chips and data, and the one-sample-at-a-time count that everything is compared with.
#pragma once

// cmocka.h needs the others first.
// clang-format off
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <cmocka.h>
// clang-format on
#include <gpuguard/chips.h>

extern gg_chips_error error;

// Fails the test, with the library's message, unless `result` is true or not NULL.
#define must(result) ((result) ? (void)0 : (print_error("%s\n", error.message), fail()))
void assert_error_has(const char *words);

void seed_draws(uint64_t seed);
uint32_t draw(uint32_t bound);

// With repeated inputs, gates of no inputs, and every k from 0 to above the number of inputs.
gg_chip *random_chip(uint32_t features, uint32_t gates, uint32_t most_inputs);
// With weights of either sign, some of them large, and many ties.
gg_chip *random_scored_chip(uint32_t features, uint32_t classes);

// The label comes from a row of features; NULL gives random ones.
typedef bool (*Labeller)(const uint8_t *features);
gg_chips_data *random_data(size_t samples, uint32_t features, Labeller labeller);
// A multiplexer, an exclusive or and some noise, on six features.
bool noisy_label(const uint8_t *features);
// Columns of numbers, and every third of words, with some missing. The first two decide the class,
// but for one row in ten. `like` gives the encoding, unless it is NULL.
gg_chips_data *random_table(size_t samples, uint32_t columns, uint32_t classes,
                            const gg_chips_data *like);

uint32_t reference_correct(const gg_chip *chip, const gg_chips_data *data);
gg_chips_engine *cpu_engine(void);
// Whether the two searches would save the same bytes: champion, population and all.
bool same_state(const gg_chips_search *a, const gg_chips_search *b);
