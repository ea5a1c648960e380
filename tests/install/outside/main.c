// A user's program, built against the installed headers and libraries.
#include <gpuguard/chips.h>
#include <gpuguard/hot.h>
#include <gpuguard/replay.h>
#include <stdio.h>

static bool replay_answers(void) {
  gg_replay_column reward = {.name = "reward", .dtype = GG_REPLAY_FLOAT32};
  gg_replay_config config = GG_REPLAY_CONFIG_INIT;
  config.columns = &reward;
  config.column_count = 1;
  config.capacity = 16;
  config.device = GG_REPLAY_CPU;
  gg_replay *buffer = NULL;
  const float rewards[] = {1, 2};
  bool added = gg_replay_create(&config, &buffer) == GG_REPLAY_OK &&
               gg_replay_add(buffer, (const void *[]){rewards}, 2, NULL) == GG_REPLAY_OK;
  gg_replay_destroy(buffer);
  return added;
}

static bool chips_answers(void) {
  gg_gate gate = {.kind = GG_GATE_NOT, .input_count = 1, .inputs = (const uint32_t[]){0}};
  gg_chip *chip = gg_chip_new(1, &gate, 1, 1, NULL);
  bool inverted = chip && gg_chip_run(chip, (uint8_t[]){0, 0});
  gg_chip_free(chip);
  return inverted;
}

int main(void) {
  if (!replay_answers() || !chips_answers()) return 1;
  puts("both libraries answer");
  return 0;
}
