#include "base/outputs.h"

#include <stdio.h>

#include "base/paths.h"
#include "base/save.h"

static const NamedFile *find_same(const char *path, const NamedFile *files, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (files[i].path && path_is_same_file(path, files[i].path)) return &files[i];
  }
  return NULL;
}

bool outputs_check(const NamedFile *outputs, size_t output_count, const NamedFile *inputs,
                   size_t input_count, OutputsError *error) {
  for (size_t i = 0; i < output_count; i++) {
    const NamedFile *output = &outputs[i];
    if (!output->path) continue;
    const NamedFile *other = find_same(output->path, inputs, input_count);
    if (other) {
      snprintf(error->message, sizeof error->message,
               "%s %s would overwrite an input, %s (%s): choose another file", output->role,
               output->path, other->path, other->role);
      return false;
    }
    other = find_same(output->path, outputs, i);
    if (other) {
      snprintf(error->message, sizeof error->message,
               "%s and %s would both write %s: give each its own file", other->role, output->role,
               output->path);
      return false;
    }
    int cause = save_check(output->path);
    if (cause) {
      snprintf(error->message, sizeof error->message, "cannot write %s: %s", output->path,
               save_strerror(cause));
      return false;
    }
  }
  return true;
}
