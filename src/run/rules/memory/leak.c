#include "run/rules/memory/leak.h"

#include <math.h>

#include "report/writers.h"

static void append_span(GString *out, double seconds) {
  if (seconds < 120)
    append_duration(out, seconds * 1e6);
  else if (seconds < 2 * 3600)
    g_string_append_printf(out, "%.0f minutes", seconds / 60);
  else if (seconds < 48 * 3600)
    g_string_append_printf(out, "%.0f hours", seconds / 3600);
  else
    g_string_append_printf(out, "%.0f days", seconds / (24 * 3600));
}

static void set_whole(Finding *finding, const char *name, double value) {
  json_object_set_new(finding->extra, name, json_integer(llround(MIN(value, 1e18))));
}

static void append_rise(GString *text, const Leak *leak) {
  bool in_lumps = leak->pace.steps > STEPS_IN_STAIR;
  double steps = in_lumps ? leak->pace.steps : leak->by_step ? 1 : leak->steps;
  g_autofree char *size = bytes_describe(round(leak->pace.bytes / leak->pace.steps * steps));
  g_autofree char *what = store_describe(leak->store);
  g_autofree char *from = bytes_describe((double)leak->from);
  g_autofree char *to = bytes_describe((double)leak->to);
  if (in_lumps)
    g_string_append_printf(text, "%s is allocated here every %.0f steps", size, steps);
  else if (leak->by_step)
    g_string_append_printf(text, "%s a step is allocated here", size);
  else
    g_string_append_printf(text, "%s is allocated here after the last step", size);
  g_string_append_printf(text, " and stays: %s%s rose from %s to %s in ",
                         leak->of_line ? "its part of " : "", what, from, to);
  if (leak->by_step)
    g_string_append_printf(text, "%.0f steps", leak->steps);
  else
    append_span(text, leak->seconds);
}

static void describe(Finding *finding, const Leak *leak) {
  const Store *store = leak->store;
  double step_bytes = leak->pace.bytes / leak->pace.steps,
         step_seconds = leak->seconds / leak->steps;
  GString *text = g_string_new("");
  append_rise(text, leak);
  json_object_set_new(finding->extra, "memory", json_string(store_kind_name(store)));
  if (store->device >= 0) set_whole(finding, "device", store->device);
  if (leak->by_step) set_whole(finding, "bytes_per_step", step_bytes);
  set_whole(finding, "bytes_per_second", step_bytes / step_seconds);
  set_whole(finding, "held_bytes", (double)store->held);
  if (store->room) {
    double left = (double)MAX(store->room - store->held, 0) / leak->store_step_bytes;
    g_string_append(text, ". At this rate the card is full after about ");
    if (leak->by_step) g_string_append_printf(text, "%.0f more, or ", round(left));
    append_span(text, left * step_seconds);
    if (leak->by_step) set_whole(finding, "full_in_steps", left);
    set_whole(finding, "full_in_us", left * step_seconds * 1e6);
  }
  finding->message = g_string_free(text, FALSE);
}

double leak_urgency(const Finding *finding) {
  if (finding->severity == SEVERITY_NOTE) return 0;
  const json_t *full = json_object_get(finding->extra, "full_in_us");
  return full ? 1 / (1 + json_number_value(full))
              : json_number_value(json_object_get(finding->extra, "bytes_per_second"));
}

// `keys` has one for each of `found`.
static void keep_most_urgent(GPtrArray *found, GPtrArray *keys, Finding *finding, const char *key) {
  guint at = 0;
  if (!g_ptr_array_find(keys, key, &at)) {
    g_ptr_array_add(keys, (void *)key);
    g_ptr_array_add(found, finding);
  } else if (leak_urgency(finding) > leak_urgency(found->pdata[at])) {
    finding_free(found->pdata[at]);
    found->pdata[at] = finding;
  } else {
    finding_free(finding);
  }
}

Leaks leaks_new(const Process *process) {
  return (Leaks){process, g_ptr_array_new(), g_ptr_array_new()};
}

void leaks_add(Leaks *leaks, const Leak *leak) {
  const Process *process = leaks->process;
  g_autofree char *key =
      g_strdup_printf("%d %s", leak->store->kind, site_place_key(process, leak->site));
  // A last evaluation may well keep its outputs.
  Severity severity = leak->by_step ? SEVERITY_WARNING : SEVERITY_NOTE;
  Finding *finding = finding_at(process, leak->site, "memory-growth", severity);
  describe(finding, leak);
  finding->hint = g_strdup(
      process->runs_python
          ? "look for what keeps each step's arrays, such as a list, or a sum of losses without "
            "`.detach()`; keep a small summary, or move them to the host"
          : "free it in each step, or allocate it once before the loop");
  keep_most_urgent(leaks->found, leaks->keys, finding, g_intern_string(key));
}

void leaks_finish(Leaks *leaks, Report *report) {
  for (guint i = 0; i < leaks->found->len; i++) report_add(report, leaks->found->pdata[i]);
  g_ptr_array_unref(leaks->found);
  g_ptr_array_unref(leaks->keys);
}
