#include "workspace/config.h"

#include <cyaml/cyaml.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/paths.h"
#include "report/error.h"
#include "report/files.h"
#include "report/rules.h"

enum { LARGEST_FILE = 1 << 20 };

// A key may be left out, or left empty.
#define OPTIONAL (CYAML_FLAG_OPTIONAL | CYAML_FLAG_POINTER_NULL)
#define CHOICE(key, type, member, choices)                                       \
  CYAML_FIELD_ENUM_PTR(key, OPTIONAL | CYAML_FLAG_STRICT, type, member, choices, \
                       G_N_ELEMENTS(choices))
#define LIST(key, flags, type, member, entry) \
  CYAML_FIELD_SEQUENCE(key, flags, type, member, entry, 0, CYAML_UNLIMITED)
#define TEXT(key, flags, type, member) \
  CYAML_FIELD_STRING_PTR(key, flags, type, member, 1, CYAML_UNLIMITED)

// libcyaml's own booleans take any misspelling for true.
static const cyaml_strval_t BOOLEANS[] = {{"true", 1}, {"false", 0}, {"yes", 1},
                                          {"no", 0},   {"on", 1},    {"off", 0}};
static const cyaml_strval_t LEVELS[] = {{"error", SEVERITY_ERROR},
                                        {"warning", SEVERITY_WARNING},
                                        {"note", SEVERITY_NOTE},
                                        {"off", RULE_OFF}};
static const cyaml_schema_value_t PATTERN = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 1, CYAML_UNLIMITED)};

static const cyaml_schema_field_t RULE_FIELDS[] = {
#define RULE(name, id, commands, summary) CHOICE(id, RuleLevels, of.name, LEVELS),
#include "report/rules.def"
#undef RULE
    CYAML_FIELD_END};

#define SETTINGS_FIELDS(type)                                                      \
  CYAML_FIELD_MAPPING_PTR("rules", OPTIONAL, type, settings.rules, RULE_FIELDS),   \
      CHOICE("all_default_streams", type, settings.all_default_streams, BOOLEANS), \
      CHOICE("new_suppressions", type, settings.new_suppressions, BOOLEANS)

static const cyaml_schema_field_t PATH_FIELDS[] = {
    LIST("match", CYAML_FLAG_POINTER, PathSettings, match, &PATTERN), SETTINGS_FIELDS(PathSettings),
    CYAML_FIELD_END};
static const cyaml_schema_value_t PATH_ENTRY = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, PathSettings, PATH_FIELDS)};

static const cyaml_schema_field_t API_FIELDS[] = {
    TEXT("call", CYAML_FLAG_POINTER, CheckApiRow, call),
    TEXT("language", OPTIONAL, CheckApiRow, language),
    TEXT("effect", OPTIONAL, CheckApiRow, effect), TEXT("returns", OPTIONAL, CheckApiRow, returns),
    CYAML_FIELD_END};
static const cyaml_schema_value_t API_ENTRY = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, CheckApiRow, API_FIELDS)};

static const cyaml_schema_field_t CONFIG_FIELDS[] = {
    LIST("hot", OPTIONAL, Config, hot, &PATTERN),
    LIST("exclude", OPTIONAL, Config, exclude, &PATTERN),
    LIST("budgets", OPTIONAL, Config, budgets, &PATTERN),
    TEXT("baseline", OPTIONAL, Config, baseline),
    CHOICE("infer", Config, infer, BOOLEANS),
    SETTINGS_FIELDS(Config),
    LIST("paths", OPTIONAL, Config, paths, &PATH_ENTRY),
    LIST("api", OPTIONAL, Config, api, &API_ENTRY),
    CYAML_FIELD_END,
};
static const cyaml_schema_value_t CONFIG = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER_NULL, Config, CONFIG_FIELDS)};

// What libcyaml logs about a fault: its cause, then where it was, innermost first.
typedef struct {
  char *cause;
  char *key;
  int line;
  bool has_more_documents;
} Fault;

static void collect_fault(G_GNUC_UNUSED cyaml_log_t level, void *data, const char *format,
                          va_list arguments) {
  Fault *fault = data;
  g_autofree char *text = g_strstrip(g_strdup_vprintf(format, arguments));
  fault->has_more_documents |= strstr(text, "documents after first") != NULL;
  const char *line = strstr(text, "(line: ");
  if (g_str_has_prefix(text, "in ") && line) {
    if (!fault->line) fault->line = (int)strtol(line + strlen("(line: "), NULL, 10);
    g_auto(GStrv) parts = g_strsplit(text, "'", 3);
    if (!fault->key && parts[1]) fault->key = g_strdup(parts[1]);
  } else if (!fault->cause && g_str_has_prefix(text, "Load: ") && !strstr(text, "Backtrace")) {
    fault->cause = g_strdup(text + strlen("Load: "));
  }
}

// libcyaml knows only the line of the last value that it took, so the key is looked for from there.
// `value` is its value, or empty for any.
static int line_of_key(GBytes *content, const char *key, const char *value, int from) {
  g_autoptr(GPtrArray) lines =
      text_lines(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
  g_autofree char *quoted = g_regex_escape_string(key, -1);
  g_autofree char *quoted_value = g_regex_escape_string(value, -1);
  g_autofree char *pattern = g_strdup_printf("^([^#]*[\\s{,])?['\"]?%s['\"]?\\s*:\\s*['\"]?%s%s",
                                             quoted, quoted_value, *value ? "(?![\\w.:])" : "");
  for (guint i = MAX(from, 1) - 1; i < lines->len; i++) {
    if (g_regex_match_simple(pattern, lines->pdata[i], G_REGEX_RAW, 0)) return (int)i + 1;
  }
  return MAX(from, 1);
}

static void explain_fault(const Fault *fault, cyaml_err_t code, const char *path, GBytes *content,
                          GError **error) {
  const char *cause = fault->cause ? fault->cause : cyaml_strerror(code);
  const char *detail = strstr(cause, ": ") ? strstr(cause, ": ") + 2 : cause;
  int line = MAX(fault->line, 1);
  if (code == CYAML_ERR_INVALID_KEY) {
    error_set(error, "%s:%d: unknown key '%s'", path, line_of_key(content, detail, "", line),
              detail);
  } else if (code == CYAML_ERR_INVALID_ALIAS || strstr(cause, "expected alphabetic")) {
    error_set(error, "%s: at or after line %d: put a pattern that starts with * in quotes", path,
              line);
  } else if (code == CYAML_ERR_LIBYAML_PARSER) {
    error_set(error, "%s: not valid YAML, at or after line %d: %s", path, line, detail);
  } else if (strstr(cause, "Expecting SEQUENCE") && fault->key) {
    error_set(error, "%s:%d: '%s' must be a list, such as [a, b]", path, line, fault->key);
  } else if (strstr(cause, "ENUM value") && fault->key) {
    error_set(error, "%s:%d: '%s' must be %s, not '%s'", path, line, fault->key,
              rule_find(fault->key) ? "error, warning, note or off" : "true or false", detail);
  } else if (fault->key) {
    error_set(error, "%s:%d: at '%s': %s", path, line, fault->key, cause);
  } else {
    error_set(error, "%s:%d: %s", path, line, cause);
  }
}

char *config_file_in(const char *folder) {
  static const char *const NAMES[] = {CONFIG_FILE, CONFIG_FILE_SHORT};
  for (size_t i = 0; i < G_N_ELEMENTS(NAMES); i++) {
    g_autofree char *path = g_build_filename(folder, NAMES[i], NULL);
    struct stat status;
    if (lstat(path, &status) == 0) return g_steal_pointer(&path);
  }
  return NULL;
}

void config_blame_api_row(const char *root, const CheckApiRow *row, GError **error) {
  g_autofree char *path = config_file_in(root);
  g_autoptr(GBytes) content = path ? file_read(path, NULL) : NULL;
  if (!content) return;
  g_prefix_error(error, "%s:%d: ", path_shorten(path), line_of_key(content, "call", row->call, 1));
}

static cyaml_config_t reader_settings(Fault *fault) {
  return (cyaml_config_t){.log_fn = fault ? collect_fault : NULL,
                          .log_ctx = fault,
                          .mem_fn = cyaml_mem,
                          .log_level = CYAML_LOG_WARNING,
                          .flags = CYAML_CFG_CASE_INSENSITIVE};
}

Config *config_parse(const char *path, GBytes *content, GError **error) {
  if (g_bytes_get_size(content) > LARGEST_FILE) {
    error_set(error, "%s is larger than the limit of 1 MiB", path);
    return NULL;
  }
  Fault fault = {0};
  cyaml_config_t settings = reader_settings(&fault);
  Config *config = NULL;
  cyaml_err_t code = cyaml_load_data(g_bytes_get_data(content, NULL), g_bytes_get_size(content),
                                     &settings, &CONFIG, (cyaml_data_t **)&config, NULL);
  if (code != CYAML_OK) explain_fault(&fault, code, path, content, error);
  g_free(fault.cause);
  g_free(fault.key);
  if (code != CYAML_OK) return NULL;
  if (fault.has_more_documents) {
    config_free(config);
    error_set(error, "%s holds more than one YAML document: remove the --- between them", path);
    return NULL;
  }
  return config ? config : g_new0(Config, 1);
}

Config *config_load(const char *root, GError **error) {
  g_autofree char *path = root ? config_file_in(root) : NULL;
  if (!path) return g_new0(Config, 1);
  g_autofree char *other = g_build_filename(root, CONFIG_FILE_SHORT, NULL);
  if (g_file_test(other, G_FILE_TEST_EXISTS) && !path_is_same_file(path, other)) {
    error_set(error, "%s has " CONFIG_FILE_SHORT " beside it: keep one", path_shorten(path));
    return NULL;
  }
  g_autoptr(GBytes) content = file_read(path, error);
  return content ? config_parse(path_shorten(path), content, error) : NULL;
}

void config_free(Config *config) {
  cyaml_config_t settings = reader_settings(NULL);
  cyaml_free(&settings, &CONFIG, config, 0);
}

bool config_excludes(const Config *config, const char *path) {
  return patterns_exclude(config->exclude, config->exclude_count, path);
}

bool config_lists_hot(const Config *config, const char *path) {
  return any_pattern_matches(config->hot, config->hot_count, path);
}

// Where several entries of `paths` match, the later one wins for each key that it sets.
static Settings settings_for(const Config *config, const char *path, const Rule *rule, int *level) {
  Settings merged = {0};
  for (unsigned i = 0; i <= config->paths_count; i++) {
    const PathSettings *entry = i ? &config->paths[i - 1] : NULL;
    if (entry && !any_pattern_matches(entry->match, entry->match_count, path)) continue;
    const Settings *settings = entry ? &entry->settings : &config->settings;
    if (settings->all_default_streams) merged.all_default_streams = settings->all_default_streams;
    if (settings->new_suppressions) merged.new_suppressions = settings->new_suppressions;
    const int *set = rule && settings->rules ? settings->rules->in_order[rule - RULES] : NULL;
    if (set) *level = *set;
  }
  return merged;
}

bool config_reports_all_default_streams(const Config *config, const char *path) {
  const int *set = settings_for(config, path, NULL, NULL).all_default_streams;
  return set && *set;
}

bool config_allows_new_suppressions(const Config *config, const char *path) {
  const int *set = settings_for(config, path, NULL, NULL).new_suppressions;
  return !set || *set;
}

bool config_adjust(const Config *config, const char *path, Finding *finding) {
  int level = (int)finding->severity;
  settings_for(config, path, rule_find(finding->rule), &level);
  if (level != RULE_OFF) finding->severity = level;
  return level != RULE_OFF;
}
