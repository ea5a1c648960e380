// The page's sections on the whole run: the ledger, step time, phases and GPU time.
#include "report/escape.h"
#include "run/view/view.h"

enum { GPU_TIME_ROWS = 8, CHART_HEIGHT = 100 };

void append_element(GString *out, const char *tag, const char *class, const char *text) {
  g_string_append_printf(out, "<%s class=\"%s\">", tag, class);
  append_html_text(out, text);
  g_string_append_printf(out, "</%s>", tag);
}

void append_prose(GString *out, const char *tag, const char *class, const char *text) {
  g_string_append_printf(out, "<%s class=\"%s\">", tag, class);
  g_auto(GStrv) parts = g_strsplit(text, "`", -1);
  for (size_t i = 0; parts[i]; i++) {
    if (i % 2 && parts[i + 1])
      append_element(out, "code", "quoted", parts[i]);
    else
      append_html_text(g_string_append(out, i % 2 ? "`" : ""), parts[i]);
  }
  g_string_append_printf(out, "</%s>", tag);
}

int row_finding_index(const Scene *scene, const LedgerRow *row) {
  guint index;
  return row && g_ptr_array_find(scene->analysis->report->findings, row->stall->finding, &index)
             ? (int)index
             : -1;
}

// Opens a row with its time, and a bar for its share of `whole_us`.
static void start_row(GString *out, const Ledger *ledger, const char *class, double us,
                      double whole_us) {
  g_string_append(out, "<tr><td class=\"amount\">");
  append_in_unit(out, us, unit_for(ledger->step_us));
  g_string_append_printf(
      out, "</td><td class=\"share\"><i class=\"%s\" style=\"width:%.1f%%\"></i></td>", class,
      100 * MIN(us / MAX(whole_us, 1e-9), 1));
}

static void append_device(GString *out, const Scene *scene, int index) {
  const Ledger *ledger = scene->ledger;
  const DeviceTotals *device = profile_device(ledger->profile, index);
  g_string_append(out, "<table class=\"card\">");
  if (ledger->profile->devices->len > 1)
    g_string_append_printf(out, "<caption>GPU %d</caption>", device->state.device);
  double folded_us = 0;
  for (guint i = 0; i < ledger->rows->len; i++) {
    const LedgerRow *row = ledger_row(ledger, i);
    bool small = row->device_idle_us[index] < folded_share * ledger->step_us;
    folded_us += small ? row->device_idle_us[index] : 0;
    if (small) continue;
    start_row(out, ledger, rule_is_idle_cause(row->rule) ? row->rule : "stall",
              row->device_idle_us[index], ledger->step_us);
    append_element(out, "td", "rule", row->rule);
    int finding = row_finding_index(scene, row);
    g_string_append(out, "<td>");
    if (finding >= 0) g_string_append_printf(out, "<a href=\"#finding-%d\">", finding);
    append_element(out, "code", "where", row->place);
    g_string_append(out, finding >= 0 ? "</a> " : " (accepted) ");
    append_prose(out, "span", "phrase", row->phrase);
    g_string_append(out, "</td></tr>");
  }
  double waits_us = ledger_even_wait_us(ledger, index);
  const struct {
    const char *class, *text;
    double us;
  } rest[] = {{"unexplained", "causes of under 1% of the step", folded_us},
              {"straggler", "in collectives, waiting for other ranks", waits_us},
              {"unexplained", "unexplained", ledger_unexplained_us(ledger, index) - waits_us},
              {"work", "GPU busy", profile_per_step(ledger->profile, device->busy_us)}};
  for (size_t i = 0; i < G_N_ELEMENTS(rest); i++) {
    if (rest[i].us < ledger->step_us / 1000) continue;
    start_row(out, ledger, rest[i].class, rest[i].us, ledger->step_us);
    g_string_append_printf(out, "<td colspan=\"2\">%s</td></tr>", rest[i].text);
  }
  g_string_append(out, "</table>");
}

void html_append_ledger(GString *out, const Scene *scene) {
  g_string_append(out, "<section id=\"ledger\"><h2>Where a step goes</h2>");
  for (guint i = 0; i < scene->ledger->profile->devices->len; i++)
    append_device(out, scene, (int)i);
  g_string_append(out, "</section>\n");
}

// Each bin is a column: busy below, idle above, and a thin line up to its longest step.
void html_append_steps(GString *out, const Scene *scene) {
  const Ledger *ledger = scene->ledger;
  const StepTotals *series = ledger->profile->series;
  Unit unit = unit_for(ledger->step_us);
  int bins = 0;
  while (bins < SERIES_BINS && series[bins].steps) bins++;
  // The steps that were only counted lie evenly among the others.
  double steps_in_bin = (double)ledger->profile->steps_in_bin * (double)ledger->loop->led_steps /
                        (double)MAX(ledger->loop->folded_steps, 1);
  double top = MAX(ledger->profile->all.longest_us, 1e-9), scale = CHART_HEIGHT / top;
  g_string_append(out,
                  "<section id=\"steps\"><h2>Step time over the run</h2><div class=\"card\"><div "
                  "class=\"scale\"><span>");
  append_in_unit(out, top, unit);
  g_string_append_printf(
      out,
      "</span><span><i class=\"work\"></i>busy <i class=\"unexplained\"></i>idle</span></div>"
      "<svg role=\"img\" aria-label=\"The time of each step\" viewBox=\"0 0 %d %d\" "
      "preserveAspectRatio=\"none\">",
      MAX(bins, 1), CHART_HEIGHT);
  for (int i = 0; i < bins; i++) {
    double mean = series[i].us / series[i].steps, busy = mean - series[i].idle_us / series[i].steps;
    g_string_append_printf(
        out, "<g><title>step %.0f: ", i * steps_in_bin + (double)ledger->loop->warm_steps + 1);
    append_in_unit(out, mean, unit);
    g_string_append_printf(out,
                           "</title><path class=\"idle\" d=\"M%d.4 %dv-%.1fh.2V%dM%d "
                           "%dv-%.1fh1V%d\"/><path class=\"busy\" d=\"M%d %dv-%.1fh1V%d\"/></g>",
                           i, CHART_HEIGHT, series[i].longest_us * scale, CHART_HEIGHT, i,
                           CHART_HEIGHT, mean * scale, CHART_HEIGHT, i, CHART_HEIGHT,
                           MAX(busy, 0) * scale, CHART_HEIGHT);
  }
  g_string_append_printf(out,
                         "</svg><div class=\"scale\"><span>step %lu</span><span>step "
                         "%lu</span></div></div></section>\n",
                         ledger->loop->warm_steps + 1, ledger->loop->steps);
}

static void append_gpu_times(GString *out, const Ledger *ledger, const GArray *list,
                             const char *by) {
  g_string_append_printf(out, "<table class=\"card\"><caption>By %s</caption>", by);
  for (guint i = 0; i < MIN(list->len, GPU_TIME_ROWS); i++) {
    const GpuTime *time = &g_array_index(list, GpuTime, i);
    start_row(out, ledger, "work", time->us, ledger->step_us - ledger->idle_us);
    append_element(g_string_append(out, "<td>"), "code", "name", time->name);
    g_string_append(out, "</td></tr>");
  }
  g_string_append(out, "</table>");
}

void html_append_gpu_time(GString *out, const Scene *scene) {
  g_string_append(out,
                  "<section id=\"gpu-time\"><h2>GPU time in a step, estimated from "
                  "samples</h2><div class=\"pair\">");
  append_gpu_times(out, scene->ledger, scene->by_line, "line");
  append_gpu_times(out, scene->ledger, scene->by_kernel, "kernel");
  g_string_append(out, "</div></section>\n");
}
