// The page is written here, readable without scripts; page.js adds the timeline from the data in
// it.
#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "run/symbols/stacks.h"
#include "run/view/race_picture.h"
#include "run/view/ranks/ranks_view.h"
#include "run/view/view.h"

extern const char run_page_css[], run_page_js[];

enum { CONTEXT_LINES = 2, MAX_FINDINGS = 500 };

static void append_paragraphs(GString *out, const char *class, const char *text) {
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (char **line = lines; *line; line++)
    if (**line) append_element(out, "p", class, *line);
}

static void append_figure(GString *out, const char *class, const char *value, const char *caption) {
  g_string_append_printf(out, "<div class=\"figure %s\">", class);
  append_element(out, "b", "value", value);
  append_element(out, "span", "caption", caption);
  g_string_append(out, "</div>");
}

static void append_step_figures(GString *out, const Ledger *ledger) {
  g_autoptr(GString) value = g_string_new(NULL);
  Unit unit = unit_for(ledger->step_us);
  g_autofree char *caption =
      g_strdup_printf("a step (p50 %.*f, p99 %.*f)", unit.decimals,
                      profile_step_quantile(ledger->profile, 0.5) / unit.us, unit.decimals,
                      profile_step_quantile(ledger->profile, 0.99) / unit.us);
  append_in_unit(value, ledger->step_us, unit);
  append_figure(out, "", value->str, caption);
  g_string_printf(value, "%.0f%%", 100 * ledger->idle_us / MAX(ledger->step_us, 1e-9));
  append_figure(out, "", value->str, "GPU idle, estimated");
  append_in_unit(g_string_truncate(value, 0), ledger->predicted_us, unit);
  append_figure(out, ledger->predicted_us < ledger->step_us ? "good" : "", value->str,
                "with every fix, estimated");
}

static void append_verdict(GString *out, const Scene *scene) {
  const Report *report = scene->analysis->report;
  g_autoptr(GString) value = g_string_new(NULL);
  g_string_append(out, "<section id=\"verdict\"><div class=\"figures\">");
  if (scene->ledger) append_step_figures(out, scene->ledger);
  guint races = 0;
  for (guint i = 0; i < report->findings->len; i++) {
    const Finding *finding = report->findings->pdata[i];
    races += g_str_equal(finding->rule, "stream-race") && finding->severity > SEVERITY_NOTE;
  }
  g_string_printf(value, "%u", races);
  append_figure(out, races ? "bad" : "", value->str, races == 1 ? "stream race" : "stream races");
  g_string_append(out, "</div></section>\n");
}

static void append_source(GString *out, const Finding *finding) {
  const char *path = g_intern_string(finding->path);
  if (!source_line(path, finding->line)) return;
  g_string_append(out, "<pre>");
  for (int line = finding->line - CONTEXT_LINES; line - CONTEXT_LINES <= finding->line; line++) {
    const char *text = source_line(path, line);
    if (!text) continue;
    g_string_append_printf(out, "<span data-line=\"%d\"%s>", line,
                           line == finding->line ? " class=\"here\"" : "");
    append_html_text(out, text);
    g_string_append(out, "</span>");
  }
  g_string_append(out, "</pre>");
}

static void append_trace(GString *out, const Finding *finding) {
  if (!finding->trace->len) return;
  g_string_append(out, "<details><summary>Stack</summary><ol>");
  for (guint i = 0; i < finding->trace->len; i++) {
    const TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    g_autofree char *text =
        g_strdup_printf("%s%s%.0d  %s", path_shorten(step->path), step->line ? ":" : "", step->line,
                        step->note ? step->note : "");
    append_element(out, "li", "frame", text);
  }
  g_string_append(out, "</ol></details>");
}

static void append_finding(GString *out, const Finding *finding, guint index) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_append_printf(out, "<article id=\"finding-%u\" class=\"%s\" tabindex=\"-1\"><h3>", index,
                         severity_name(finding->severity));
  append_element(out, "span", "rule", finding->rule);
  g_string_printf(text, "%s%s%.0d", path_shorten(finding->path), finding->line ? ":" : "",
                  finding->line);
  append_offset(text, finding);
  append_element(out, "code", "place", text->str);
  append_element(out, "span", "severity", severity_name(finding->severity));
  g_string_truncate(text, 0);
  if (finding->cost.measured) append_finding_cost(text, finding);
  append_element(out, "span", "cost", text->str);
  g_string_append(out, "</h3>");
  append_element(out, "p", "message", finding->message);
  append_source(out, finding);
  race_picture(out, finding);
  if (finding->hint) append_prose(out, "p", "hint", finding->hint);
  append_trace(out, finding);
  g_string_append(out, "</article>\n");
}

static void append_findings(GString *out, const Report *report) {
  g_string_append(out, "<section id=\"findings\"><h2>Findings, by what they are worth</h2>\n");
  for (guint i = 0; i < MIN(report->findings->len, MAX_FINDINGS); i++)
    append_finding(out, report->findings->pdata[i], i);
  if (!report->findings->len) g_string_append(out, "<p>None.</p>");
  if (report->findings->len > MAX_FINDINGS)
    g_string_append_printf(out, "<p>%u more are in the JSON report.</p>",
                           report->findings->len - MAX_FINDINGS);
  g_string_append(out, "</section>\n");
}

// The data is an element's text, so nothing in it can end a script.
static void append_step_data(GString *out, const Scene *scene) {
  json_t *step = typical_step_json(scene);
  char *text = json_dumps(step, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
  g_string_append(out, "<div id=\"data\" hidden>");
  append_html_text(out, text);
  g_string_append(out, "</div>\n");
  free(text);
  json_decref(step);
}

void view_html(GString *out, const Scene *scene, const char *remarks) {
  const Report *report = scene->analysis->report;
  g_string_append_printf(
      out,
      "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
      "<title>gpuguard run</title>\n<style>\n%s</style>\n<header><h1>gpuguard run</h1>",
      run_page_css);
  append_element(out, "code", "command", scene->main->command);
  g_string_append(out, "</header>\n<main>");
  append_verdict(out, scene);
  if (scene->ledger) html_append_ledger(out, scene);
  html_append_ranks(out, scene);
  append_paragraphs(out, "headline", remarks);
  if (scene->ledger) html_append_steps(out, scene);
  g_string_append(out, "<section id=\"timeline\" hidden><h2>A typical step</h2></section>\n");
  append_findings(out, report);
  if (scene->ledger) html_append_gpu_time(out, scene);
  g_string_append(out, "</main><footer>");
  append_paragraphs(out, "fact", report->footer->str);
  g_string_append(out, "</footer>\n");
  append_step_data(out, scene);
  g_string_append_printf(out, "<script>\n%s</script></html>\n", run_page_js);
}
