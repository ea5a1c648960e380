// What the `gpuguard chips` commands share: their common options, and their way of answering.
#pragma once

#include <glib.h>
#include <gpuguard/chips.h>
#include <jansson.h>

#include "base/outputs.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chip, gg_chip_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chips_data, gg_chips_data_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chips_engine, gg_chips_engine_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chips_batch, gg_chips_batch_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chips_resident, gg_chips_resident_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gg_chips_search, gg_chips_search_free)

typedef struct {
  char *output, *format;
  char *data, *label, *charset, *separator, *header;
  char **ignore;
  char *test, *backend, *simd;
  int threads;
  bool json;
  gg_chips_file_kind output_kind;  // what the command writes to -o
} ChipsOptions;

void chips_options_clear(ChipsOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ChipsOptions, chips_options_clear)

// Each adds options to the one before it.
typedef enum { CHIPS_USES_OUTPUT, CHIPS_USES_FORMAT, CHIPS_USES_DATA, CHIPS_USES_ENGINE } ChipsUses;

// Parses the shared options and the command's `own`, which may be NULL. Prints why if it fails.
bool chips_options_parse(ChipsOptions *options, ChipsUses uses, const char *usage,
                         const GOptionEntry *own, int *argc, char ***argv);
// Refuses an output that could not be written, or that is an input: a data file, one of the chips
// named in `chips` (which ends with NULL), or `more_input`; and an -o that fails chips_check_kind.
// Prints why.
bool chips_check_files(const ChipsOptions *options, const NamedFile *more_outputs,
                       size_t more_count, char *const *chips, const char *more_input);
// Refuses to replace a chip or a saved search with a file of another kind. Prints why.
bool chips_check_kind(NamedFile output, gg_chips_file_kind kind);
// Refuses a file that holds anything, and names --overwrite.
bool chips_check_unused(const char *path);
bool chips_holds_something(const char *path);
gg_chips_table_options chips_table_options(const ChipsOptions *options);
// Reads a data file, and warns on stderr of categories that the encoding does not list.
gg_chips_data *chips_load(const char *path, const gg_chips_table_options *options,
                          gg_chips_error *error);
// `paths` ends with NULL.
GPtrArray *chips_read_all(char *const *paths, gg_chips_error *error);
gg_chips_engine *chips_open_engine(const ChipsOptions *options, gg_chips_error *error);
bool chips_score_once(gg_chips_engine *engine, const gg_chip *const *chips, size_t count,
                      const gg_chips_data *data, uint32_t *correct, gg_chips_error *error);

// A new object with `schema` and `tool`; and, given an engine, what traces a result to its code.
json_t *chips_json_new(const gg_chips_engine *engine);
// Appends "  NAME 97.50% (39/40)", or nothing if the total is 0.
void chips_append_accuracy(GString *text, const char *name, uint32_t correct, size_t total);

// These write to `path`, or to stdout if it is NULL, and return the exit status.
int chips_send(const char *path, const char *text);
int chips_send_json(const char *path, const json_t *document);

int chips_eval(int argc, char **argv);
int chips_evolve(int argc, char **argv);
int chips_predict(int argc, char **argv);
int chips_vote(int argc, char **argv);
int chips_export(int argc, char **argv);
