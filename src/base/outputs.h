// The check that a command makes before any work: that it can write its outputs, and that none of
// them is an input or another output.
#pragma once

#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
  const char *path;  // NULL if the option was not given
  const char *role;  // for the message: "--html", "the data"
} NamedFile;

typedef struct {
  char message[2 * PATH_MAX + 256];
} OutputsError;

// A file that is meant to be read and then written again belongs among the outputs alone.
bool outputs_check(const NamedFile *outputs, size_t output_count, const NamedFile *inputs,
                   size_t input_count, OutputsError *error);
