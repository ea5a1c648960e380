#include "cli/chips_log.h"

#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <unistd.h>

// The size of the whole lines that count up to `done` at most.
static off_t sound_size(const char *path, uint64_t done) {
  FILE *log = fopen(path, "re");
  char *line = NULL;
  size_t capacity = 0;
  off_t size = 0;
  uint64_t last = 0;
  for (ssize_t length; log && (length = getline(&line, &capacity, log)) > 0; size += length) {
    json_auto_t *entry = json_loadb(line, length, 0, NULL);
    uint64_t generation = json_integer_value(json_object_get(entry, "generation"));
    if (line[length - 1] != '\n' || generation <= last || generation > done) break;
    last = generation;
  }
  free(line);
  if (log) fclose(log);
  return size;
}

FILE *chips_log_open(const char *path, uint64_t done) {
  bool is_file = g_file_test(path, G_FILE_TEST_IS_REGULAR);
  if (is_file && truncate(path, done ? sound_size(path, done) : 0) != 0) return NULL;
  return fopen(path, "ae");
}

void chips_log_write(FILE *log, const gg_chips_progress *best) {
  fprintf(log,
          "{\"schema\":1,\"generation\":%" PRIu64
          ",\"train_correct\":%u,\"validate_correct\":%u,\"gates\":%u}\n",
          best->generation, best->train_correct, best->validate_correct, best->gates);
}
