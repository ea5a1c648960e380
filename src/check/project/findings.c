// Turns the stalls that stand in hot code into findings.
#include "check/frequency/heat.h"
#include "check/rules/rules.h"
#include "report/rules.h"

// How sure it is that the stall is paid for on every step.
static Certainty heat_for(const Stall *stall, Site site, const CheckFile *file, bool infers) {
  if (file->listed_hot && stall->anywhere_if_listed) return CERTAINTY_KNOWN;
  bool is_listed = file->listed_hot && !site.is_rare;
  Certainty heat = is_listed ? CERTAINTY_KNOWN : site_heat(site);
  site.strength.of[REACH_LISTED] = 0;
  Certainty inferred = site_heat(site);
  bool is_sure = is_listed || (site_reach(site) <= REACH_STEP && inferred >= CERTAINTY_LIKELY);
  switch (stall->when) {
    case WHEN_ALWAYS:
      if (file->all_default_streams || is_sure) return CERTAINTY_KNOWN;
      if (!infers) return CERTAINTY_NONE;
      return MAX(heat, CERTAINTY_POSSIBLE);
    case WHEN_WRONG:
      return infers ? CERTAINTY_KNOWN : heat;
    case WHEN_ASKED:
      if (file->all_default_streams) return CERTAINTY_KNOWN;
      return stall->related_line && is_sure ? heat : CERTAINTY_NONE;
    case WHEN_INFERRED:
      return inferred || (is_listed && site.in_loop) ? heat : CERTAINTY_NONE;
    case WHEN_REPEATED:
      return is_listed || site_reach(site) <= REACH_INTERFACE ? heat : CERTAINTY_NONE;
    case WHEN_IN_LOOP:
      if (site.in_loop)
        return is_listed ? MIN(heat, CERTAINTY_LIKELY) : MIN(inferred, CERTAINTY_POSSIBLE);
      return is_sure ? CERTAINTY_POSSIBLE : CERTAINTY_NONE;
    case WHEN_LARGE:
      return is_listed && site.in_loop ? heat : MIN(inferred, CERTAINTY_POSSIBLE);
    case WHEN_TIMING:
    case WHEN_FREE:
      return is_listed ? heat : MIN(heat, CERTAINTY_POSSIBLE);
    case WHEN_IN_STEP:
      return is_sure ? heat : CERTAINTY_NONE;
    default:
      // Where both the stall and the heat are in doubt, even a note is too much.
      return stall->certainty > CERTAINTY_POSSIBLE || is_sure ||
                     (site.in_loop && heat > CERTAINTY_POSSIBLE)
                 ? heat
                 : CERTAINTY_NONE;
  }
}

Certainty stall_verdict(const Project *project, const Unit *unit, const Stall *stall) {
  Site site = site_of_stall(project->heat, unit, stall);
  if (site.is_excluded || (stall->is_check && project->skips_checks)) return CERTAINTY_NONE;
  if (project->entry != NONE && !site_heat(site)) return CERTAINTY_NONE;
  Certainty certainty =
      MIN(stall->certainty, heat_for(stall, site, unit->file, project->request->infer));
  bool is_for_cpu = unit->summary.outline.head.at->is_cpu_only && !unit->file->listed_hot &&
                    (unit_language(unit) != LANGUAGE_PYTHON || stall->certainty < CERTAINTY_KNOWN);
  return is_for_cpu ? MIN(certainty, CERTAINTY_POSSIBLE) : certainty;
}

static char *message_of(const Advice *advice, const char *code, Certainty certainty) {
  const char *place = strstr(advice->why, "%s");
  GString *message = g_string_new_len(advice->why, place - advice->why);
  g_string_append_c(g_string_append(g_string_append_c(message, '`'), code), '`');
  g_string_append(message, place + 2);
  if (certainty == CERTAINTY_POSSIBLE)
    g_string_append(message, " (if the data lives where it seems to)");
  return g_string_free(message, FALSE);
}

static Finding *finding_of(const Unit *unit, const Stall *stall, const char *strings,
                           Certainty certainty) {
  const Outline *outline = &unit->summary.outline;

  const Advice *advice = advice_at(stall->advice);
  bool is_native = outline->head.at->language != LANGUAGE_PYTHON;
  Finding *finding = finding_new(check_rule_id(stall->rule), certainty - CERTAINTY_POSSIBLE,
                                 unit->full_path, stall->line);
  finding->column = stall->column;
  finding->end_line = stall->end_line;
  finding->end_column = stall->end_column;
  finding->message = message_of(advice, strings + stall->code,
                                stall->when == WHEN_HOT ? stall->certainty : CERTAINTY_KNOWN);
  if (stall->when == WHEN_LARGE && certainty == CERTAINTY_POSSIBLE) {
    g_autofree char *plain = finding->message;
    finding->message = g_strconcat(plain, " (if it is over 1 MiB)", NULL);
  }
  finding->hint = g_strdup(is_native && *advice->native_hint ? advice->native_hint : advice->hint);
  finding->source = g_strdup(strings + stall->source);
  StringRef title = outline->functions.at[outline->regions.at[stall->region].function].title;
  finding->scope = title ? g_strdup(outline->strings.at + title) : NULL;
  return finding;
}

static bool is_same_place(const Finding *finding, const Stall *stall) {
  return finding && finding->line == stall->line && finding->column == stall->column &&
         finding->end_line == stall->end_line && finding->end_column == stall->end_column;
}

typedef struct {
  const Stall *stall;
  const char *strings;
  Certainty verdict;
} Reported;

static int compare_stalls(const void *left, const void *right) {
  const Stall *a = ((const Reported *)left)->stall, *b = ((const Reported *)right)->stall;
  const int differences[] = {a->line - b->line, a->column - b->column, a->end_line - b->end_line,
                             a->end_column - b->end_column};
  for (size_t i = 0; i < G_N_ELEMENTS(differences); i++) {
    if (differences[i]) return differences[i];
  }
  return a->rule - b->rule;
}

static void add_findings(const Project *project, const Heat *heat, const Unit *unit,
                         Report *report) {
  g_autoptr(GArray) stalls = g_array_new(FALSE, FALSE, sizeof(Reported));
  for (size_t task = 0; task < unit->summary.outline.tasks.count; task++) {
    const Evaluation *evaluation = latest_in_turn(project, unit->first_task + task);
    for (uint32_t i = 0; i < evaluation->stall_count; i++) {
      const Stall *stall = &evaluation_stalls(evaluation)[i];
      Reported reported = {stall, evaluation_strings(evaluation),
                           stall_verdict(project, unit, stall)};
      if (reported.verdict) g_array_append_val(stalls, reported);
    }
  }
  g_array_sort(stalls, compare_stalls);
  Finding *last = NULL;
  for (guint i = 0; i < stalls->len; i++) {
    Reported reported = g_array_index(stalls, Reported, i);
    const Stall *stall = reported.stall;
    Site site = heat_at(heat, unit, stall->region);
    if (is_same_place(last, stall)) continue;
    report_add(report, last = finding_of(unit, stall, reported.strings, reported.verdict));
    FindingFacts facts = {site_frequency(site), site_certainty(site), stall->certainty,
                          LIBRARY_INFO[stall->library].name, stall->advice};
    g_hash_table_insert(project->finding_facts, last, g_memdup2(&facts, sizeof facts));
    heat_explain(heat, unit, stall->region, last);
    if (stall->related_line) {
      finding_add_trace(last, unit->full_path, stall->related_line,
                        stall->when == WHEN_ALWAYS || stall->when == WHEN_ASKED
                            ? "uses a stream of its own"
                            : "the data comes down here");
    }
  }
}

// Of the findings on the measured line, one of the same rule is the one that stalled.
static Finding *finding_for(const Report *report, const Unit *unit,
                            const CheckProfileLine *measured) {
  Finding *best = NULL;
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *finding = g_ptr_array_index(report->findings, i);
    if (measured->line < finding->line || measured->line > finding->end_line ||
        finding->cost.measured)
      continue;
    if (strcmp(finding->path, unit->full_path) != 0 || strcmp(finding->rule, "cpu-device") == 0)
      continue;
    if (strcmp(finding->rule, measured->rule) == 0) return finding;
    if (!best) best = finding;
  }
  return best;
}

// What stalled in a run is certain, whether or not the source shows it.
static void add_measured(const Project *project, const CheckProfileLine *measured, Report *report) {
  const Unit *unit = project_find_unit(project, measured->path);
  const Rule *rule = measured->rule ? rule_find(measured->rule) : NULL;
  if (!unit || !(unit->file->reported || project->request->with_context) || !rule) return;
  Finding *finding = finding_for(report, unit, measured);
  if (!finding) {
    finding = finding_new(rule->id, SEVERITY_ERROR, unit->full_path, measured->line);
    finding->message = g_strconcat("measured on this line: ", rule->summary, NULL);
    finding->hint = g_strconcat("see `gpuguard explain ", rule->id,
                                "`, and the run's report for the calls behind it", NULL);
    finding_add_trace(finding, unit->full_path, measured->line,
                      "the profile saw this run on every step");
    report_add(report, finding);
  }
  finding->severity = SEVERITY_ERROR;
  finding->cost = measured->cost;
  FindingFacts *facts = g_hash_table_lookup(project->finding_facts, finding);
  if (!facts) g_hash_table_insert(project->finding_facts, finding, facts = g_new0(FindingFacts, 1));
  facts->frequency = MAX(facts->frequency, FREQUENCY_STEP);
  facts->how_often = facts->stalls = CERTAINTY_KNOWN;
}

static int compare_findings(const void *left, const void *right) {
  const Finding *a = *(Finding *const *)left, *b = *(Finding *const *)right;
  int by_path = strcmp(a->path, b->path);
  return by_path ? by_path : a->line - b->line;
}

void project_report(const Project *project, Report *report) {
  const Heat *heat = project->heat;
  for (const Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    if (unit->file->reported || project->request->with_context)
      add_findings(project, heat, unit, report);
  }
  for (size_t i = 0; i < project->request->profile_count; i++)
    add_measured(project, &project->request->profile[i], report);
  if (project->request->profile_count > 0) g_ptr_array_sort(report->findings, compare_findings);
}
