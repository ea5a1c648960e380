#include "check/knowledge/api.h"

#include <stdlib.h>

#include "check/knowledge/table.h"
#include "report/error.h"
#include "syntax/lower.h"

enum {
  IN_PYTHON = 1 << LANGUAGE_PYTHON,
  IN_RUST = 1 << LANGUAGE_RUST,
  IN_CUDA = 1 << LANGUAGE_CUDA,
  MOST_USER_ROWS = 50000,
};

#define LIBRARY(name, table, ...) extern const char api_table_##table[];
LIBRARIES(LIBRARY)
#undef LIBRARY

const LibraryInfo LIBRARY_INFO[LIBRARY_COUNT] = {
    {IN_PYTHON | IN_RUST | IN_CUDA, false, {NULL}, NULL},
#define LIBRARY(name, table, languages, arrays, ...) {languages, arrays, {__VA_ARGS__}, #table},
    LIBRARIES(LIBRARY)
#undef LIBRARY
};

typedef struct {
  GPtrArray *rows;
  GHashTable *by_name;
  Library reading;
} Rows;

struct Api {
  const Rows *built_in;
  Rows user;  // its ids go on from the built-in ones
  GArray *user_languages;
  GHashTable *user_names;  // the last part of each
};

#define X(name, word) word,
static const char *const EFFECT_WORDS[] = {EFFECTS(X) NULL};
static const char *const RESULT_WORDS[] = {RESULTS(X) NULL};
static const char *const TRAIT_WORDS[] = {TRAITS(X) NULL};
static const char *const SORT_WORDS[] = {SORTS(X) NULL};
#undef X

static const struct {
  const char *key;
  size_t offset;
} ARGUMENT_KEYS[] = {
    {"subject", offsetof(ApiRow, subject)},
    {"source", offsetof(ApiRow, source)},
    {"device", offsetof(ApiRow, device)},
    {"stream", offsetof(ApiRow, stream)},
    {"out", offsetof(ApiRow, out)},
    {"size", offsetof(ApiRow, size)},
    {"factory", offsetof(ApiRow, factory)},
    {"if-number", offsetof(ApiRow, number)},
    {"if-true", offsetof(ApiRow, switched_on)},
    {"if-pinned", offsetof(ApiRow, pinned)},
    {"unless-pinned", offsetof(ApiRow, not_pinned)},
    {"if-marked", offsetof(ApiRow, marked)},
    {"unless-marked", offsetof(ApiRow, not_marked)},
    {"if-mask", offsetof(ApiRow, mask)},
    {"if-matrix", offsetof(ApiRow, matrix)},
    {"if-device", offsetof(ApiRow, on_device)},
    {"if-equal", offsetof(ApiRow, equal)},
    {"if", offsetof(ApiRow, given)},
    {"unless", offsetof(ApiRow, absent)},
    {"if-false", offsetof(ApiRow, switched_off)},
    {"if-array", offsetof(ApiRow, array)},
    {"unless-array", offsetof(ApiRow, no_array)},
    {"unless-false", offsetof(ApiRow, not_switched_off)},
    {"if-host", offsetof(ApiRow, on_host)},
    {"unless-host", offsetof(ApiRow, not_on_host)},
};

static ArgumentRef *argument_field(ApiRow *row, size_t key) {
  return (ArgumentRef *)((char *)row + ARGUMENT_KEYS[key].offset);
}

// "1", "1+" for all from there on, "dim", or "1/dim".
static ArgumentRef read_argument(char *text) {
  if (!g_ascii_isdigit(*text)) return (ArgumentRef){-1, -1, text};
  int8_t first = (int8_t)strtol(text, &text, 10);
  const char *slash = strchr(text, '/');
  return (ArgumentRef){first, *text == '+' ? INT8_MAX : first, slash ? slash + 1 : NULL};
}

static uint32_t read_sorts(char *words) {
  uint32_t sorts = 0;
  for (char *word; (word = strsep(&words, ","));) sorts |= 1U << table_word_index(SORT_WORDS, word);
  return sorts;
}

static void read_setting(ApiRow *row, const char *key, char *text) {
  // What an argument is compared with follows it, after `@`.
  char *value = strsep(&text, "@");
  if (strcmp(key, "if-marked") == 0) row->wanted_sorts = read_sorts(text);
  if (strcmp(key, "unless-marked") == 0) row->unwanted_sorts = read_sorts(text);
  if (strcmp(key, "if-equal") == 0) row->constants = text;
  for (size_t i = 0; i < G_N_ELEMENTS(ARGUMENT_KEYS); i++) {
    if (strcmp(key, ARGUMENT_KEYS[i].key) != 0) continue;
    *argument_field(row, i) = read_argument(value);
    row->has_conditions |= g_str_has_prefix(key, "if") || g_str_has_prefix(key, "unless");
    return;
  }
  static const char *const keys[] = {"scalar", "rank",    "arity",    "text", "no-text",
                                     "mark",   "outside", "receiver", NULL};
  switch (table_word_index(keys, key)) {
    case 0:
      g_assert(row->scalar_count < MOST_SCALAR_ARGUMENTS);
      row->scalars[row->scalar_count++] = read_argument(value);
      break;
    case 1:
      row->rank = *value - '0';
      break;
    case 2:
      row->arity = *value - '0';
      break;
    case 3:
      row->text = value;
      break;
    case 4:
      row->no_text = value;
      break;
    case 5:
      row->sort = table_word_index(SORT_WORDS, value);
      break;
    case 6:
      row->outside = value;
      break;
    default:
      row->receiver |= name_class_called(value);
  }
}

static ApiRow blank_row(Library library) {
  ApiRow row = {.library = library, .rank = RANK_UNKNOWN, .arity = -1};
  for (size_t i = 0; i < G_N_ELEMENTS(ARGUMENT_KEYS); i++) {
    *argument_field(&row, i) = (ArgumentRef){-1, -1, NULL};
  }
  row.subject = (ArgumentRef){0, 0, "input"};
  return row;
}

// Takes the name.
static ApiRow *add_row(Rows *rows, char *name, const ApiRow *model) {
  ApiRow *row = g_memdup2(model, sizeof *model);
  g_ptr_array_add(rows->rows, row);
  row->id = rows->rows->len;
  ApiRow *last = g_hash_table_lookup(rows->by_name, name);
  if (!last) {
    g_hash_table_insert(rows->by_name, name, row);
    return row;
  }
  g_free(name);
  while (last->next) last = (ApiRow *)last->next;
  last->next = row;
  return row;
}

// A name that ends in `:` is the namespace of those after it. `~name` is a method as well.
static void add_names(Rows *rows, char *names, const ApiRow *model) {
  const char *namespace = "";
  for (char *name; (name = table_next_word(&names));) {
    if (g_str_has_suffix(name, ":") && name[1]) {
      name[strlen(name) - 1] = '.';
      namespace = name;
      continue;
    }
    if (*name == '~') add_row(rows, g_strconcat(".", ++name, NULL), model);
    add_row(rows, g_strconcat(*name == '.' ? "" : namespace, name, NULL), model);
  }
}

static void read_row(char **cells, void *data) {
  Rows *rows = data;
  ApiRow row = blank_row(rows->reading);
  row.effect = table_word_index(EFFECT_WORDS, cells[1]);
  row.result = table_word_index(RESULT_WORDS, cells[2]);
  for (char *word; (word = table_next_word(&cells[3]));) {
    char *key = strsep(&word, "=");
    if (word) {
      read_setting(&row, key, word);
    } else {
      row.traits |= 1ULL << table_word_index(TRAIT_WORDS, key);
    }
  }
  row.has_conditions |= row.arity >= 0 || row.text || row.no_text || row.outside || row.receiver;
  if (*cells[4]) row.advice = advice_called(cells[4]);
  add_names(rows, cells[0], &row);
}

static Rows rows_new(void) {
  return (Rows){.rows = g_ptr_array_new_with_free_func(g_free),
                .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

static void *read_built_in(G_GNUC_UNUSED void *data) {
  static Rows rows;
  rows = rows_new();
#define LIBRARY(name, table, ...) \
  rows.reading = LIBRARY_##name;  \
  table_each_row(api_table_##table, read_row, &rows);
  LIBRARIES(LIBRARY)
#undef LIBRARY
  return &rows;
}

typedef struct {
  const char *word;
  int meaning;
} UserWord;

static const UserWord USER_LANGUAGES[] = {
    {"python", IN_PYTHON}, {"rust", IN_RUST}, {"cuda", IN_CUDA}, {0}};
static const UserWord USER_EFFECTS[] = {
    {"none", EFFECT_NONE},
    {"readback", EFFECT_DOWNLOAD},
    {"sync", EFFECT_SYNC},
    {"blocking-upload", EFFECT_UPLOAD},
    {"hot-alloc", EFFECT_ALLOC},
    {"round-trip", EFFECT_ROUND_TRIP},
    {"default-stream", EFFECT_DEFAULT_STREAM},
    {"cpu-device", EFFECT_CPU_DEVICE},
    {0},
};
static const UserWord USER_RESULTS[] = {
    {"device", RESULT_GPU_ARRAY}, {"host", RESULT_HOST_ARRAY}, {0}};

// Leaves `*meaning` alone if the word is NULL.
static bool read_user_word(const CheckApiRow *row, const char *word, const UserWord *known,
                           int *meaning, GError **error) {
  if (!word) return true;
  g_autoptr(GString) choices = g_string_new("");
  for (; known->word; known++) {
    if (g_ascii_strcasecmp(word, known->word) == 0) {
      *meaning = known->meaning;
      return true;
    }
    g_string_append_printf(choices, "%s%s", choices->len ? ", " : "", known->word);
  }
  return error_set(error, "the API row for '%s' has '%s', which is not one of: %s", row->call, word,
                   choices->str);
}

static bool add_user_row(Api *api, const CheckApiRow *given, GError **error) {
  int languages = (int)LIBRARY_INFO[LIBRARY_USER].languages;
  int effect = EFFECT_NONE, result = RESULT_UNKNOWN;
  if (!read_user_word(given, given->language, USER_LANGUAGES, &languages, error) ||
      !read_user_word(given, given->effect, USER_EFFECTS, &effect, error) ||
      !read_user_word(given, given->returns, USER_RESULTS, &result, error)) {
    return false;
  }
  ApiRow model = blank_row(LIBRARY_USER);
  model.effect = effect;
  model.result = result;
  model.traits = 1U << TRAIT_ANY_RECEIVER;
  model.advice = advice_called("configured");
  GString *name = g_string_new("");
  append_dotted(name, (Text){given->call, strlen(given->call)});
  const char *dot = strrchr(name->str, '.');
  g_hash_table_add(api->user_names, g_strdup(dot ? dot + 1 : name->str));
  add_row(&api->user, g_string_free(name, FALSE), &model)->id += api->built_in->rows->len;
  g_array_append_val(api->user_languages, languages);
  return true;
}

static void put_in_front(void *name, void *first, void *built_in) {
  ApiRow *last = first;
  while (last->next) last = (ApiRow *)last->next;
  last->next = g_hash_table_lookup(built_in, name);
}

Api *api_new(const CheckApiRow *user_rows, size_t count, GError **error) {
  static GOnce once = G_ONCE_INIT;
  if (count > MOST_USER_ROWS) {
    error_set(error, "the configuration has more than %d API rows", MOST_USER_ROWS);
    return NULL;
  }
  g_autoptr(Api) api = g_new(Api, 1);
  *api =
      (Api){g_once(&once, read_built_in, NULL), rows_new(), g_array_new(FALSE, FALSE, sizeof(int)),
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  for (size_t i = 0; i < count; i++) {
    if (!add_user_row(api, &user_rows[i], error)) return NULL;
  }
  g_hash_table_foreach(api->user.by_name, put_in_front, api->built_in->by_name);
  return g_steal_pointer(&api);
}

void api_free(Api *api) {
  g_ptr_array_unref(api->user.rows);
  g_hash_table_unref(api->user.by_name);
  g_array_unref(api->user_languages);
  g_hash_table_unref(api->user_names);
  g_free(api);
}

const ApiRow *api_find(const Api *api, const char *name) {
  const ApiRow *row = api->user.rows->len ? g_hash_table_lookup(api->user.by_name, name) : NULL;
  return row ? row : g_hash_table_lookup(api->built_in->by_name, name);
}

bool api_is_configured(const Api *api, const char *name) {
  return g_hash_table_contains(api->user_names, name);
}

const ApiRow *api_row(const Api *api, uint16_t id) {
  const GPtrArray *built_in = api->built_in->rows;
  if (id == 0) return NULL;
  if (id <= built_in->len) return g_ptr_array_index(built_in, id - 1);
  return g_ptr_array_index(api->user.rows, id - 1 - built_in->len);
}

bool api_row_is_for(const Api *api, const ApiRow *row, Language language) {
  unsigned languages = LIBRARY_INFO[row->library].languages;
  if (row->library == LIBRARY_USER) {
    languages = g_array_index(api->user_languages, int, row->id - 1 - api->built_in->rows->len);
  }
  return languages >> language & 1;
}

Library api_array_library(const ApiRow *row, Library otherwise) {
  bool has_arrays = LIBRARY_INFO[row->library].has_gpu_arrays || row->library == LIBRARY_NUMPY ||
                    row->library == LIBRARY_CUDA || row->library == LIBRARY_NUMBA;
  return has_arrays ? row->library : otherwise;
}

Value api_fixed_value(const ApiRow *row, Library otherwise) {
  static const struct {
    ValueKind kind;
    Place place;
  } values[] = {
      [RESULT_NUMBER] = {KIND_NUMBER, PLACE_UNKNOWN},
      [RESULT_TEXT] = {KIND_TEXT, PLACE_UNKNOWN},
      [RESULT_OBJECT] = {KIND_OBJECT, PLACE_UNKNOWN},
      [RESULT_MODULE] = {KIND_MODULE, PLACE_UNKNOWN},
      [RESULT_GPU_ARRAY] = {KIND_ARRAY, PLACE_DEVICE},
      [RESULT_LIKELY_GPU_ARRAY] = {KIND_ARRAY, PLACE_LIKELY_DEVICE},
      [RESULT_HOST_ARRAY] = {KIND_ARRAY, PLACE_HOST},
      [RESULT_BATCH] = {KIND_ARRAY, PLACE_LIKELY_HOST},
      [RESULT_GPU] = {KIND_DEVICE, PLACE_DEVICE},
      [RESULT_CPU] = {KIND_DEVICE, PLACE_HOST},
      [RESULT_DEVICE] = {KIND_DEVICE, PLACE_LIKELY_DEVICE},
      [RESULT_NOTHING] = {KIND_NOTHING, PLACE_UNKNOWN},
  };
  if (row->result == RESULT_NOTHING) return value_of(KIND_NOTHING);
  if (values[row->result].kind == KIND_NOTHING) return value_of(KIND_UNKNOWN);
  Value value = value_of(values[row->result].kind);
  value.place = values[row->result].place;
  if (value.kind == KIND_ARRAY || value.kind == KIND_MODULE)
    value.library = api_array_library(row, otherwise);
  return value;
}

Value api_wrap_result(const ApiRow *row, Value value) {
  if (row->rank != RANK_UNKNOWN) value.rank = row->rank;
  if (row->sort) value.sort = row->sort;
  value.mask |= row_has(row, TRAIT_MASK);
  value.pinned |= row_has(row, TRAIT_PINNED);
  value.unsure |= row_has(row, TRAIT_UNSURE) && value.kind == KIND_ARRAY;
  if (row_has(row, TRAIT_LIST) || row_has(row, TRAIT_MAPPING)) value = value_list_of(value);
  value.tuple |= row_has(row, TRAIT_TUPLE);
  value.mapping |= row_has(row, TRAIT_MAPPING);
  return value;
}
