// `.gpuguard.yaml`. A key is a field here and a row of the schema in config.c.
#pragma once

#include "report/finding.h"
#include "workspace/pattern.h"
#include "workspace/source_file.h"

#define CONFIG_FILE ".gpuguard.yaml"
#define CONFIG_FILE_SHORT ".gpuguard.yml"

enum { RULE_OFF = -1 };

// For each rule: a Severity, RULE_OFF, or NULL to leave it alone.
typedef struct {
#define RULE(name, id, commands, summary) int *name;
#include "report/rules.def"
#undef RULE
} NamedRuleLevels;

typedef union {
  NamedRuleLevels of;
  int *in_order[sizeof(NamedRuleLevels) / sizeof(int *)];  // as in RULES
} RuleLevels;

// What the top level sets for all files, and an entry of `paths` for some.
typedef struct {
  RuleLevels *rules;
  int *all_default_streams;
  int *new_suppressions;
} Settings;

typedef struct {
  char **match;
  unsigned match_count;
  Settings settings;
} PathSettings;

// An absent list is empty; any other absent key is NULL.
typedef struct {
  char **hot;
  unsigned hot_count;
  char **exclude;
  unsigned exclude_count;
  char **budgets;
  unsigned budgets_count;
  char *baseline;  // from the project's root
  int *infer;
  Settings settings;
  PathSettings *paths;
  unsigned paths_count;
  CheckApiRow *api;
  unsigned api_count;
} Config;

// The path of the folder's configuration, under either name; NULL if it has none.
char *config_file_in(const char *folder);
// Puts the file and the line of one of its `api` rows in front of the error.
void config_blame_api_row(const char *root, const CheckApiRow *row, GError **error);
// Reads the file in the folder `root`. Without one, gives the defaults.
Config *config_load(const char *root, GError **error);
// `path` is only for messages.
Config *config_parse(const char *path, GBytes *content, GError **error);
void config_free(Config *config);

// In all of these, `path` is relative to the project's root.
bool config_excludes(const Config *config, const char *path);
bool config_lists_hot(const Config *config, const char *path);
bool config_reports_all_default_streams(const Config *config, const char *path);
bool config_allows_new_suppressions(const Config *config, const char *path);
// Gives the finding its configured severity. Returns false if its rule is off.
bool config_adjust(const Config *config, const char *path, Finding *finding);
