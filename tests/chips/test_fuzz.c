// Seeded mutations of the samples. A reader must refuse with a message, or accept something that
// then works; the sanitizers judge the rest. An argument multiplies the number of rounds.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "fixtures.h"

enum { ROUNDS = 6000, ROOM = 4096 };

static long effort = 1;

static const char *const PIECES[] = {
    "\n", "\r", "\"",       "\\",     "\\x",  ",",      ";",          "(",
    ")",  " ",  "#",        "-",      "0",    "1",      "4294967296", "1e999",
    "g1", "f1", "THRESH(0", ".i 1\n", ".e\n", ".p 0\n", "sep=,\n",    "\xef\xbb\xbf",
    "1,5"};

static size_t insert(char *text, size_t size, size_t at, const char *piece, size_t length) {
  char copy[ROOM];
  if (size + length > ROOM) return size;
  memcpy(copy, piece, length);
  memmove(text + at + length, text + at, size - at);
  memcpy(text + at, copy, length);
  return size + length;
}

static size_t mutate(char *text, size_t size) {
  size_t at = draw(size), span = 1 + draw(size - at < 24 ? size - at : 24);
  const char *piece = PIECES[draw(sizeof PIECES / sizeof *PIECES)];
  switch (draw(6)) {
    case 0:
      text[at] = (char)draw(256);
      return size;
    case 1:
      text[at] ^= 1;
      return size;
    case 2:
      memmove(text + at, text + at + span, size - at - span);
      return size - span;
    case 3:
      return insert(text, size, draw(size), text + at, span);
    case 4:
      return insert(text, size, at, piece, strlen(piece));
    default:
      return draw(4) ? size : at;
  }
}

// Each input is in a block of its own size, so that reading past its end is caught.
static void fuzz(const char *original, size_t original_size, bool (*try_input)(char *, size_t)) {
  long accepted = 0, rounds = ROUNDS * effort;
  for (long round = 0; round < rounds; round++) {
    char text[ROOM];
    size_t size = original_size;
    memcpy(text, original, size);
    for (uint32_t n = 1 + draw(4); n > 0 && size > 0; n--) size = mutate(text, size);
    char *exact = memcpy(malloc(size + !size), text, size);
    error.message[0] = '\0';
    bool ok = try_input(exact, size);
    assert_true(ok || error.message[0]);
    accepted += ok;
    free(exact);
  }
  assert_in_range(accepted, rounds / 100, rounds - rounds / 100);
}

static void fuzz_file(const char *path, bool (*try_input)(char *, size_t)) {
  char text[ROOM];
  FILE *file = fopen(path, "rb");
  assert_non_null(file);
  size_t size = fread(text, 1, ROOM, file);
  fclose(file);
  fuzz(text, size, try_input);
}

static bool try_chip(char *text, size_t size) {
  gg_chip *chip = gg_chip_parse(text, size, "x", &error);
  for (gg_chip_format format = GG_CHIP_TEXT; chip && format <= GG_CHIP_VERILOG_RAW; format++) {
    char *written = gg_chip_export(chip, format, NULL, &error);
    must(written || format >= GG_CHIP_C_RAW);
    if (format == GG_CHIP_TEXT) {
      gg_chip *again = gg_chip_parse(written, strlen(written), "again", &error);
      must(again && gg_chip_same_encoding(chip, again));
      gg_chip_free(again);
    }
    free(written);
  }
  gg_chip_free(chip);
  return chip != NULL;
}

// A file must give the same bits under its own encoding as when that was chosen.
static bool try_data(char *text, size_t size) {
  gg_chips_data *data = gg_chips_data_parse(text, size, "x", NULL, &error);
  if (!data) return false;
  gg_chips_data *again =
      gg_chips_data_parse(text, size, "x", &(gg_chips_data_options){.like = data}, &error);
  must(again);
  gg_chip *chip = random_chip(gg_chips_data_features(data), 4, 3);
  assert_int_equal(reference_correct(chip, data), reference_correct(chip, again));
  gg_chip_free(chip);
  gg_chips_data_free(data);
  gg_chips_data_free(again);
  return true;
}

static void chips(void **state) {
  (void)state;
  fuzz_file("samples/xor.chip", try_chip);
  fuzz_file("samples/loans.chip", try_chip);
  fuzz_file("samples/plants.chip", try_chip);
}

static void data_files(void **state) {
  (void)state;
  fuzz_file("samples/xor.pla", try_data);
  fuzz_file("samples/majority.pla", try_data);
  fuzz_file("samples/loans.csv", try_data);
  fuzz_file("samples/plants.csv", try_data);
}

static gg_chips_search *search;

// The checksum is mended, or nothing would get past it.
static bool try_state(char *bytes, size_t size) {
  if (size >= sizeof(uint64_t)) {
    uint64_t checksum = XXH3_64bits(bytes, size - sizeof checksum);
    memcpy(bytes + size - sizeof checksum, &checksum, sizeof checksum);
  }
  if (!gg_chips_search_restore(search, bytes, size, &error)) return false;
  must(gg_chips_search_run(search, 1, NULL, NULL, &error));
  gg_chip *best = gg_chips_search_best(search, &error);
  must(best);
  gg_chip_free(best);
  return true;
}

static void fuzz_search(void) {
  size_t size = 0;
  char *saved = gg_chips_search_save(search, &size, &error);
  fuzz(saved, size, try_state);
  free(saved);
  gg_chips_search_free(search);
}

static void saved_searches(void **state) {
  (void)state;
  gg_chips_engine *engine = cpu_engine();
  gg_chips_data *data = random_data(200, 6, noisy_label);
  search = gg_chips_search_new(
      engine, &(gg_chips_search_options){.train = data, .gates = 20, .population = 2}, &error);
  must(search && gg_chips_search_run(search, 20, NULL, NULL, &error));
  fuzz_search();
  gg_chips_data_free(data);
  gg_chips_engine_free(engine);
}

static void saved_rules(void **state) {
  (void)state;
  gg_chips_engine *engine = cpu_engine();
  gg_chips_data *data = random_table(60, 3, 3, NULL);
  search = gg_chips_fit_new(engine, &(gg_chips_fit_options){.search.train = data}, &error);
  must(search && gg_chips_search_run(search, 4, NULL, NULL, &error));
  fuzz_search();
  gg_chips_data_free(data);
  gg_chips_engine_free(engine);
}

int main(int argc, char **argv) {
  if (argc > 1) effort = strtol(argv[1], NULL, 10);
  const struct CMUnitTest tests[] = {cmocka_unit_test(chips), cmocka_unit_test(data_files),
                                     cmocka_unit_test(saved_searches),
                                     cmocka_unit_test(saved_rules)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
