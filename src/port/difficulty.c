// The complexity score and the effort are weighted sums of the same counts.
#include <math.h>
#include <string.h>

#include "port/analyze.h"
#include "report/error.h"
#include "report/rules.h"

enum { MEDIUM_FROM = 15, HARD_FROM = 45 };

static const struct {
  const char *name, *meaning;
  double points, hours;  // for each
} TERMS[TERM_COUNT] = {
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

const char *term_name(Term term) {
  return TERMS[term].name;
}

static void count_terms(Analysis *analysis, const Sources *sources) {
  static const Term by_severity[] = {TERM_MEDIUM, TERM_HIGH, TERM_CRITICAL};
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  double *counts = analysis->counts;
  FOR_EACH(PortFile, file, sources->files) {
    FOR_EACH(Risk, risk, file->risks) {
      if (!risk->lacking) {
        counts[risk->fixable ? TERM_FIXED : by_severity[risk->level]]++;
      } else if (g_hash_table_add(seen, (char *)risk->lacking)) {
        g_ptr_array_add(analysis->unsupported, (char *)risk->lacking);
      }
    }
  }
  counts[TERM_KLOC] = analysis->lines / 1000.0;
  counts[TERM_KERNELS] = analysis->kernels;
  counts[TERM_LIBRARIES] = analysis->libraries->len;
  counts[TERM_MULTI_GPU] = analysis->multi_gpu_reason != NULL;
  counts[TERM_UNSUPPORTED] = analysis->unsupported->len;
}

static void add_score(Analysis *analysis) {
  double score = 0, largest = -1;
  int main_term = 0;
  for (int term = 0; term < TERM_COUNT; term++) {
    double points = TERMS[term].points * analysis->counts[term];
    score += points;
    if (points > largest) largest = points, main_term = term;
  }
  analysis->score = (int)MIN(round(score), 100);
  analysis->difficulty = analysis->score >= HARD_FROM     ? "Hard"
                         : analysis->score >= MEDIUM_FROM ? "Medium"
                                                          : "Easy";
  analysis->difficulty_reason = intern_taken(g_strdup_printf(
      "the largest share is from %s (%g)", TERMS[main_term].meaning, analysis->counts[main_term]));
}

static bool read_weights(const char *setting, double *hours, GError **error) {
  for (int term = 0; term < TERM_COUNT; term++) hours[term] = TERMS[term].hours;
  g_auto(GStrv) pairs = g_strsplit(setting ?: "", ",", -1);
  for (char **pair = pairs; *pair; pair++) {
    g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
    char *end = NULL;
    double value = parts[0] && parts[1] ? g_ascii_strtod(g_strstrip(parts[1]), &end) : -1;
    int term = 0;
    while (end && term < TERM_COUNT && strcmp(g_strstrip(parts[0]), TERMS[term].name) != 0) term++;
    if (!end || end == parts[1] || *end || !(value >= 0 && value < 1e6) || term == TERM_COUNT) {
      return error_set(error,
                       "--effort: '%s' is not TERM=HOURS; the terms are kloc, kernels, libraries, "
                       "multi_gpu, fixed, critical, high, medium and unsupported",
                       *pair);
    }
    hours[term] = value;
  }
  return true;
}

static bool add_effort(Analysis *analysis, const PortOptions *options, GError **error) {
  if (!read_weights(options->effort, analysis->hours_each, error)) return false;
  g_autoptr(GString) formula = g_string_new("");
  double hours = 0;
  for (int term = 0; term < TERM_COUNT; term++) {
    double count = analysis->counts[term], each = analysis->hours_each[term];
    hours += count * each;
    if (count)
      g_string_append_printf(formula, "%s%g h × %g %s", formula->len ? " + " : "", each, count,
                             TERMS[term].name);
  }
  analysis->hours = round(hours * 100) / 100;
  analysis->cost = round(analysis->hours * options->rate);
  analysis->formula = intern(formula->str);
  return true;
}

static void add_predictions(Analysis *analysis, const Sources *sources) {
  for (const Rule *rule = RULES; rule < RULES + RULE_COUNT; rule++) {
    bool at_build = text_in(text_of(rule->id),
                            "wave-mask wave-ptx wave-tensor-core port-unsupported port-skipped");
    Prediction prediction = {rule->id, rule->summary,
                             at_build ? "the build fails" : "results may be wrong", 0, 0};
    FOR_EACH(PortFile, file, sources->files) {
      FOR_EACH(Risk, risk, file->risks) {
        if (risk->level == SEVERITY_NOTE || strcmp(risk->finding.rule, rule->id) != 0) continue;
        prediction.places++;
        prediction.fixable += risk->fixable;
      }
    }
    if (prediction.places) g_array_append_val(analysis->predictions, prediction);
  }
}

bool analyze_difficulty(Analysis *analysis, const Sources *sources, const PortOptions *options,
                        GError **error) {
  count_terms(analysis, sources);
  add_score(analysis);
  add_predictions(analysis, sources);
  return add_effort(analysis, options, error);
}
