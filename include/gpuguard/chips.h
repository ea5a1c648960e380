// Evaluates and evolves chips: small Boolean circuits that classify rows of bits.
//
// A function that can fail returns NULL or false and, if `error` is not NULL, says why in it.
// What a function returns through a non-const pointer belongs to the caller; every _free function
// accepts NULL. A zeroed options struct, or NULL, asks for the defaults. Chips and data never
// change once made, so threads may share them. An engine, and all that was made on it, serves one
// thread at a time, and is freed last.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

enum {
  GG_CHIPS_MAX_FEATURES = 16384,
  GG_CHIPS_MAX_GATES = 65536,
  GG_CHIPS_MAX_WIRES = 1 << 21,  // the inputs of all of a chip's gates together
  GG_CHIPS_MAX_TERMS = 1 << 18,  // of all its scores together
  GG_CHIPS_MAX_SCORE = 1 << 24,  // one score's bias and weights together, without their signs
  GG_CHIPS_MAX_SAMPLES = 1 << 28,
  GG_CHIPS_MAX_CLASSES = 256,
  GG_CHIPS_MAX_POPULATION = 4096,
};

typedef struct {
  char message[512];
} gg_chips_error;

// Chips

typedef struct gg_chip gg_chip;

typedef enum { GG_GATE_AND, GG_GATE_OR, GG_GATE_NOT, GG_GATE_THRESH } gg_gate_kind;

// A signal is a number: feature i is i, and gate j is the number of features plus j.
typedef struct {
  gg_gate_kind kind;
  uint32_t k;  // THRESH is true when at least k inputs are
  uint32_t input_count;
  const uint32_t *inputs;
} gg_gate;

// Checks and copies the gates. There is no way to make a chip that skips these checks.
gg_chip *gg_chip_new(uint32_t features, const gg_gate *gates, uint32_t gate_count, uint32_t output,
                     gg_chips_error *error);

// A chip of more than two classes has a score for each, and gives the first with the highest.
typedef struct {
  int32_t weight;  // counts if the signal is true
  uint32_t signal;
} gg_term;

typedef struct {
  int32_t bias;
  uint32_t term_count;
  const gg_term *terms;
} gg_score;

gg_chip *gg_chip_new_scored(uint32_t features, const gg_gate *gates, uint32_t gate_count,
                            const gg_score *scores, uint32_t classes, gg_chips_error *error);
// `name` stands for the text in messages.
gg_chip *gg_chip_parse(const char *text, size_t size, const char *name, gg_chips_error *error);
gg_chip *gg_chip_read(const char *path, gg_chips_error *error);
// Replaces the file whole or not at all, and keeps its mode and its link.
bool gg_chip_write(const gg_chip *chip, const char *path, gg_chips_error *error);
// The same chip with only the tests that it reads, unless its features are columns of 0s and 1s.
gg_chip *gg_chip_trim(const gg_chip *chip, gg_chips_error *error);
// One chip from several with the same classes. Of two classes, it gives the second if more than
// half of them do. Of more, it adds up their scores.
gg_chip *gg_chip_vote(const gg_chip *const *chips, size_t count, gg_chips_error *error);
void gg_chip_free(gg_chip *chip);

uint32_t gg_chip_features(const gg_chip *chip);
uint32_t gg_chip_gate_count(const gg_chip *chip);
// The gates that the output depends on. Only these are evaluated.
uint32_t gg_chip_live_gates(const gg_chip *chip);
const gg_gate *gg_chip_gates(const gg_chip *chip);
uint32_t gg_chip_classes(const gg_chip *chip);
// A chip of two classes has an output, and no scores.
uint32_t gg_chip_output(const gg_chip *chip);
const gg_score *gg_chip_scores(const gg_chip *chip);
// A class's name, or NULL if the chip carries no encoding.
const char *gg_chip_class(const gg_chip *chip, uint32_t index);
// The class that an output stands for: "0" or "1" unless the chip carries an encoding.
const char *gg_chip_class_name(const gg_chip *chip, bool output);
// Whether two chips turn a data file into the same bits.
bool gg_chip_same_encoding(const gg_chip *a, const gg_chip *b);

// The reference: one sample, one gate at a time. `signals` has room for the features and the
// gates, and starts with the features, each 0 or 1.
uint32_t gg_chip_classify(const gg_chip *chip, uint8_t *signals);
// Whether that class is not 0.
bool gg_chip_run(const gg_chip *chip, uint8_t *signals);

typedef enum {
  GG_CHIP_TEXT,
  GG_CHIP_C,
  GG_CHIP_VERILOG,
  GG_CHIP_BLIF,
  GG_CHIP_DOT,
  GG_CHIP_RULES,  // for people to read
  GG_CHIP_C_RAW,  // these two take the columns' values, and need an encoding
  GG_CHIP_VERILOG_RAW,
} gg_chip_format;

// Returns a string to release with free(). `name` names the function or module; NULL is "chip".
char *gg_chip_export(const gg_chip *chip, gg_chip_format format, const char *name,
                     gg_chips_error *error);

// Data

typedef struct gg_chips_data gg_chips_data;

typedef struct {
  const gg_chip *for_chip;    // encode a CSV file as this chip expects...
  const gg_chips_data *like;  // ...or as this data was. With neither, an encoding is chosen.
  const char *label;          // the column of classes
  const char *const *ignore;  // columns to leave out of a new encoding; ends with NULL
  uint32_t bins;              // the most ranges that a numeric column is cut into; 0 is 16
  bool unlabelled;            // labels are not needed, and not read
} gg_chips_data_options;

// `rows` is samples × features bytes, a row at a time. Any byte but 0 is true. `labels` may be
// NULL.
gg_chips_data *gg_chips_data_new(const uint8_t *rows, const uint8_t *labels, size_t samples,
                                 uint32_t features, gg_chips_error *error);
// PLA if `name` ends in .pla or the text starts with a PLA keyword, otherwise CSV.
gg_chips_data *gg_chips_data_parse(const char *text, size_t size, const char *name,
                                   const gg_chips_data_options *options, gg_chips_error *error);
gg_chips_data *gg_chips_data_read(const char *path, const gg_chips_data_options *options,
                                  gg_chips_error *error);

// Tables: CSV with more choices than the above has, and columns in memory.

typedef enum { GG_CHIPS_HEADER_AUTO, GG_CHIPS_HEADER_YES, GG_CHIPS_HEADER_NO } gg_chips_header;

typedef struct {
  gg_chips_data_options data;
  // A new encoding offers many cuts for a search to choose from: 63 a column, if `bins` is 0. It
  // also takes the spellings of a word, in any script's letter case or Unicode form, as one.
  bool candidates;
  const char *charset;  // the file's encoding, as iconv names it; NULL is UTF-8
  char separator;       // 0 finds it from the file
  gg_chips_header header;
} gg_chips_table_options;

// Has either numbers or words, one for each sample. A missing value is NAN or NULL.
typedef struct {
  const char *name;
  const double *numbers;
  const char *const *words;
} gg_chips_column;

// Whether a CSV file means a missing value by this word, as by "", "?" and "NA".
bool gg_chips_word_is_missing(const char *word);

typedef struct {
  size_t samples, column_count;
  const gg_chips_column *columns;
  const uint8_t *labels;  // each sample's class, or NULL
  // For a new encoding: the names of the label and of the classes.
  const char *label;
  const char *const *classes;
  uint32_t class_count;
} gg_chips_table;

gg_chips_data *gg_chips_data_load(const char *path, const gg_chips_table_options *options,
                                  gg_chips_error *error);
// Keeps no pointer to the table. Of the options, only for_chip, like, bins and candidates apply.
gg_chips_data *gg_chips_data_from_table(const gg_chips_table *table,
                                        const gg_chips_table_options *options,
                                        gg_chips_error *error);
void gg_chips_data_free(gg_chips_data *data);

size_t gg_chips_data_samples(const gg_chips_data *data);
uint32_t gg_chips_data_features(const gg_chips_data *data);
bool gg_chips_data_feature(const gg_chips_data *data, size_t sample, uint32_t feature);
uint32_t gg_chips_data_classes(const gg_chips_data *data);
uint32_t gg_chips_data_class(const gg_chips_data *data, size_t sample);
// Whether the class is not 0.
bool gg_chips_data_label(const gg_chips_data *data, size_t sample);
// The CSV column that held the labels, or NULL.
const char *gg_chips_data_label_column(const gg_chips_data *data);

// A column with categories that the encoding does not list. They pass none of its tests.
typedef struct {
  const char *column;
  const char *example;  // the commonest
  size_t rows;
} gg_chips_unseen;

const gg_chips_unseen *gg_chips_data_unseen(const gg_chips_data *data, size_t *count);
// How many rows have no value in any column that the encoding reads.
size_t gg_chips_data_blank_rows(const gg_chips_data *data);

// Writes the chip's class for each sample, counting from 0. Runs on the CPU.
bool gg_chip_predict(const gg_chip *chip, const gg_chips_data *data, uint8_t *outputs,
                     gg_chips_error *error);

// Scoring

typedef struct gg_chips_engine gg_chips_engine;
typedef struct gg_chips_batch gg_chips_batch;        // chips, compiled and kept on the device
typedef struct gg_chips_resident gg_chips_resident;  // labelled data, kept on the device

typedef struct {
  const char *backend;  // "cuda", "webgpu", "cpu", or "auto": the first of those with hardware
  const char *simd;     // for the CPU: "avx512", "avx2" or "portable"; NULL is the best there is
  uint32_t threads;     // for the CPU; 0 is one a core
} gg_chips_engine_options;

gg_chips_engine *gg_chips_engine_new(const gg_chips_engine_options *options, gg_chips_error *error);
void gg_chips_engine_free(gg_chips_engine *engine);
const char *gg_chips_engine_backend(const gg_chips_engine *engine);
const char *gg_chips_engine_adapter(const gg_chips_engine *engine);
// XXH3-128, in hex, of the back end's kernels: the CUDA binaries, the WGSL or the CPU source.
const char *gg_chips_engine_shader_hash(const gg_chips_engine *engine);

// Neither keeps a pointer to the chips or data. A batch's chips all have the same features and
// classes.
gg_chips_batch *gg_chips_batch_new(gg_chips_engine *engine, const gg_chip *const *chips,
                                   size_t count, gg_chips_error *error);
gg_chips_resident *gg_chips_resident_new(gg_chips_engine *engine, const gg_chips_data *data,
                                         gg_chips_error *error);
void gg_chips_batch_free(gg_chips_batch *batch);
void gg_chips_resident_free(gg_chips_resident *resident);

// Writes how many samples each chip gets right. Returns when the counts are there.
bool gg_chips_score(gg_chips_batch *batch, const gg_chips_resident *data, uint32_t *correct,
                    gg_chips_error *error);

// Evolving

typedef struct gg_chips_search gg_chips_search;

typedef struct {
  const gg_chips_data *train;
  const gg_chips_data *validate;  // if given, it picks the best chip; it never shapes one
  uint64_t seed;
  uint32_t gates;       // the most that the result may have; 0 is 256
  uint32_t population;  // 0 is 128
  bool no_tallies;      // don't offer the search THRESH gates over all the features
} gg_chips_search_options;

// The best chip so far.
typedef struct {
  uint64_t generation;  // how many have run
  uint32_t train_correct;
  uint32_t validate_correct;
  uint32_t gates;
} gg_chips_progress;

// Hears of every generation, in order. Returning false stops the run; a GPU may first finish,
// and report, the generations that it has queued.
typedef bool (*gg_chips_observer)(const gg_chips_progress *progress, void *context);

typedef enum {
  GG_CHIPS_METHOD_AUTO,     // rules for tables, a circuit for functions; see docs/chips.md
  GG_CHIPS_METHOD_CIRCUIT,  // evolves one circuit, for two classes
  GG_CHIPS_METHOD_RULES,    // learns many small ones, which vote with points
} gg_chips_method;

#define GG_CHIPS_NONE UINT32_MAX

// `holdout` and `patience` may be GG_CHIPS_NONE. That is also their default for data with no
// encoding.
typedef struct {
  gg_chips_search_options search;  // for rules of many classes, `gates` of 0 is 512 a class
  gg_chips_method method;
  uint32_t holdout;   // without validation data, the percentage of rows to use as that; 0 is 20
  uint32_t patience;  // generations that it may go without improving; 0 is 30, or 200 for a circuit
} gg_chips_fit_options;

typedef enum {
  GG_CHIPS_STOP_NONE,
  GG_CHIPS_STOP_PATIENCE,  // the validation rows no longer improve
  GG_CHIPS_STOP_GATES,     // no more rules fit
  GG_CHIPS_STOP_SETTLED,   // no rule is left to learn
} gg_chips_stop;

typedef struct {
  gg_chips_method method;
  gg_chips_stop stop;  // why no more generations will run
  size_t train_total, validate_total;
} gg_chips_status;

// Neither keeps a pointer to the options or the data. The first is for tables, best read with
// `candidates`. The second evolves a circuit on exactly the data given, and never stops by itself.
gg_chips_search *gg_chips_fit_new(gg_chips_engine *engine, const gg_chips_fit_options *options,
                                  gg_chips_error *error);
gg_chips_search *gg_chips_search_new(gg_chips_engine *engine,
                                     const gg_chips_search_options *options, gg_chips_error *error);
void gg_chips_search_free(gg_chips_search *search);
// Runs this many more generations, or until the search stops. The result depends only on the
// options and the total: not on the back end, nor on how the total is split between calls.
// `observer` may be NULL.
bool gg_chips_search_run(gg_chips_search *search, uint64_t generations, gg_chips_observer observer,
                         void *context, gg_chips_error *error);
gg_chips_progress gg_chips_search_progress(const gg_chips_search *search);
gg_chips_status gg_chips_search_status(const gg_chips_search *search);
// Has no dead gates, and carries the training data's encoding.
gg_chip *gg_chips_search_best(const gg_chips_search *search, gg_chips_error *error);

// The search's state, to release with free(). It can be restored, on any back end, into a search
// made with the same options and data.
void *gg_chips_search_save(const gg_chips_search *search, size_t *size, gg_chips_error *error);
bool gg_chips_search_restore(gg_chips_search *search, const void *state, size_t size,
                             gg_chips_error *error);
// 1 if it was made by gg_chips_search_new, 2 if by gg_chips_fit_new, and 0 if it is no state.
uint32_t gg_chips_state_version(const void *state, size_t size);

typedef enum { GG_CHIPS_FILE_OTHER, GG_CHIPS_FILE_CHIP, GG_CHIPS_FILE_STATE } gg_chips_file_kind;
// What a regular file holds, by how it begins, so that no other output is written over it.
gg_chips_file_kind gg_chips_kind_of_file(const char *path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
