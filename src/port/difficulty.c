// The complexity score and the effort are weighted sums of the same counts.
#include <math.h>
#include <string.h>

#include "port/analyze.h"
#include "port/fields.h"
#include "report/error.h"
#include "report/rules.h"

enum { MEDIUM_FROM = 15, HARD_FROM = 45 };

static const struct Term {
  const char *name, *meaning;
  double points, hours;  // for each
} TERMS[] = {
    {"kloc", "thousands of lines", 2, 0.5},
    {"kernels", "kernels", 1, 0.25},
    {"libraries", "libraries", 5, 1},
    {"multi_gpu", "work on several GPUs", 15, 4},
    {"fixed", "wavefront risks that are fixed mechanically", 1, 0.1},
    {"critical", "critical risks that need a person", 15, 3},
    {"high", "high risks that need a person", 5, 1},
    {"medium", "medium risks that need a person", 1, 0.25},
    {"unsupported", "features that HIP lacks", 15, 4},
};

static json_t *count_terms(json_t *analysis, const Sources *sources) {
  json_t *counts = json_pack("{sf,si,si,si}", "kloc", field_number(analysis, "lines") / 1000,
                             "kernels", field_count(analysis, "kernels"), "libraries",
                             (int)json_array_size(json_object_get(analysis, "libraries")),
                             "multi_gpu", field_true(analysis, "multi_gpu"));
  json_auto_t *lacking = json_object();
  FOR_EACH(PortFile, file, sources->files) {
    FOR_EACH(Finding, finding, file->findings) {
      if (*field_text(finding->extra, "name")) {
        field_add(lacking, field_text(finding->extra, "name"), 1);
      } else {
        field_add(counts, risk_is_fixable(finding) ? "fixed" : risk_name(finding->severity), 1);
      }
    }
  }
  json_t *names = json_array(), *uses;
  const char *name;
  json_object_foreach(lacking, name, uses) json_array_append_new(names, json_string(name));
  field_add(counts, "unsupported", (json_int_t)json_array_size(names));
  json_object_set_new(analysis, "unsupported", names);
  return counts;
}

static void add_score(json_t *analysis, const json_t *counts) {
  double score = 0, largest = -1;
  const struct Term *main_term = TERMS;
  for (const struct Term *term = TERMS; term < TERMS + G_N_ELEMENTS(TERMS); term++) {
    double points = term->points * field_number(counts, term->name);
    score += points;
    if (points > largest) largest = points, main_term = term;
  }
  int shown = (int)MIN(round(score), 100);
  field_add(analysis, "score", shown);
  field_set_text(analysis, "difficulty",
                 shown >= HARD_FROM     ? "Hard"
                 : shown >= MEDIUM_FROM ? "Medium"
                                        : "Easy");
  json_object_set_new(analysis, "difficulty_reason",
                      json_sprintf("the largest share is from %s (%g)", main_term->meaning,
                                   field_number(counts, main_term->name)));
}

static bool read_weights(const char *setting, json_t *hours, GError **error) {
  for (size_t i = 0; i < G_N_ELEMENTS(TERMS); i++)
    json_object_set_new(hours, TERMS[i].name, json_real(TERMS[i].hours));
  g_auto(GStrv) pairs = g_strsplit(setting ?: "", ",", -1);
  for (char **pair = pairs; *pair; pair++) {
    g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
    char *end = NULL;
    double value = parts[0] && parts[1] ? g_ascii_strtod(g_strstrip(parts[1]), &end) : -1;
    if (!end || end == parts[1] || *end || !(value >= 0 && value < 1e6) ||
        !json_object_get(hours, g_strstrip(parts[0]))) {
      return error_set(error,
                       "--effort: '%s' is not TERM=HOURS; the terms are kloc, kernels, libraries, "
                       "multi_gpu, fixed, critical, high, medium and unsupported",
                       *pair);
    }
    json_object_set_new(hours, parts[0], json_real(value));
  }
  return true;
}

static bool add_effort(json_t *analysis, json_t *counts, const PortOptions *options,
                       GError **error) {
  json_auto_t *weights = json_object();
  if (!read_weights(options->effort, weights, error)) return false;
  g_autoptr(GString) formula = g_string_new("");
  double hours = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(TERMS); i++) {
    double count = field_number(counts, TERMS[i].name), each = field_number(weights, TERMS[i].name);
    hours += count * each;
    if (count)
      g_string_append_printf(formula, "%s%g h × %g %s", formula->len ? " + " : "", each, count,
                             TERMS[i].name);
  }
  hours = round(hours * 100) / 100;
  json_object_set_new(analysis, "effort",
                      json_pack("{ss,sf,sf,sf,ss,sO,sO}", "origin", "estimated", "hours", hours,
                                "rate", options->rate, "cost", round(hours * options->rate),
                                "formula", formula->str, "hours_each", weights, "counts", counts));
  return true;
}

static void add_predictions(json_t *analysis, const Sources *sources) {
  json_t *predictions = json_array();
  for (const Rule *rule = RULES; rule < RULES + RULE_COUNT; rule++) {
    int places = 0, fixable = 0;
    FOR_EACH(PortFile, file, sources->files) {
      FOR_EACH(Finding, finding, file->findings) {
        if (finding->severity == SEVERITY_NOTE || strcmp(finding->rule, rule->id) != 0) continue;
        places++;
        fixable += risk_is_fixable(finding);
      }
    }
    bool at_build =
        text_in(text_of(rule->id), "wave-mask wave-ptx wave-tensor-core port-unsupported");
    if (places) {
      json_array_append_new(
          predictions, json_pack("{ss,ss,ss,si,si}", "rule", rule->id, "cause", rule->summary,
                                 "effect", at_build ? "the build fails" : "results may be wrong",
                                 "places", places, "fixable", fixable));
    }
  }
  json_object_set_new(analysis, "predictions", predictions);
}

bool analyze_difficulty(json_t *analysis, const Sources *sources, const PortOptions *options,
                        GError **error) {
  json_auto_t *counts = count_terms(analysis, sources);
  add_score(analysis, counts);
  add_predictions(analysis, sources);
  return add_effort(analysis, counts, options, error);
}
