// Copies of pulses are of one hang if their times overlap. They last for the limit at least, so the
// nodes' clocks need agree only that well.
#include <string.h>

#include "run/rules/hang/hang.h"
#include "run/rules/hang/still.h"

static void read_folder(const char *folder, int depth, GPtrArray *stills, Report *report) {
  enum { DEEPEST = 3 };
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (!g_str_has_suffix(name, HANG_SUFFIX)) {
      if (depth < DEEPEST && !g_file_test(path, G_FILE_TEST_IS_SYMLINK))
        read_folder(path, depth + 1, stills, report);
      continue;
    }
    g_autoptr(GError) error = NULL;
    Still *still = still_read(path, &error);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    if (still)
      g_ptr_array_add(stills, still);
    else
      report_skip(report, absolute, "%s", error->message);
  }
}

static int by_start(const void *a, const void *b) {
  uint64_t first = (*(Still *const *)a)->pulse.head.verdict.from_ns;
  uint64_t second = (*(Still *const *)b)->pulse.head.verdict.from_ns;
  return (first > second) - (first < second);
}

static bool has_process(const GPtrArray *hang, const PulseHead *head) {
  for (guint i = 0; i < hang->len; i++) {
    const PulseHead *other = &((const Still *)hang->pdata[i])->pulse.head;
    if (other->pid == head->pid && other->rank.rank == head->rank.rank &&
        strcmp(other->rank.host, head->rank.host) == 0)
      return true;
  }
  return false;
}

static double seconds_of(const Finding *finding) {
  return json_number_value(json_object_get(finding->extra, "seconds"));
}

// A line that hangs again and again has one finding, of its longest hang.
static void add_finding(Report *report, guint first, Finding *finding) {
  json_int_t times = 1;
  for (guint i = first; i < report->findings->len && times == 1; i++) {
    Finding *other = report->findings->pdata[i];
    if (other->line != finding->line || other->severity != finding->severity ||
        strcmp(other->path, finding->path) != 0)
      continue;
    times += json_integer_value(json_object_get(other->extra, "times"));
    g_ptr_array_steal_index(report->findings, i);
    bool longer = seconds_of(finding) > seconds_of(other);
    finding_free(longer ? other : finding);
    finding = longer ? finding : other;
  }
  json_object_set_new(finding->extra, "times", json_integer(times));
  report_add(report, finding);
}

// Takes the copies of the next hang from those that are in order of their starts.
static GPtrArray *next_hang(const GPtrArray *stills, guint *at) {
  GPtrArray *hang = g_ptr_array_new();
  for (uint64_t until_ns = 0; *at < stills->len; ++*at) {
    const PulseHead *head = &((Still *)stills->pdata[*at])->pulse.head;
    if (hang->len && head->verdict.from_ns >= until_ns) break;
    if (!has_process(hang, head)) g_ptr_array_add(hang, stills->pdata[*at]);
    until_ns = MAX(until_ns, head->verdict.until_ns);
  }
  return hang;
}

void hangs_find(const GPtrArray *folders, Report *report) {
  g_autoptr(GPtrArray) stills = g_ptr_array_new_with_free_func((GDestroyNotify)still_free);
  for (guint i = 0; i < folders->len; i++) read_folder(folders->pdata[i], 0, stills, report);
  g_ptr_array_sort(stills, by_start);
  guint first = report->findings->len;
  for (guint at = 0; at < stills->len;) {
    g_autoptr(GPtrArray) hang = next_hang(stills, &at);
    add_finding(report, first, hang_finding(hang, true, NULL));
  }
}

bool hang_lasts_in(const char *folder) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    PulseHead head;
    if (g_str_has_suffix(name, HANG_SUFFIX) && still_read_head(path, &head) && !head.verdict.ended)
      return true;
  }
  return false;
}

guint hang_find_lasting(const char *folder, Report *report, int *missing) {
  g_autoptr(GPtrArray) stills = g_ptr_array_new_with_free_func((GDestroyNotify)still_free);
  read_folder(folder, 0, stills, report);
  g_ptr_array_sort(stills, by_start);
  g_autoptr(GPtrArray) lasting = g_ptr_array_new();
  for (guint i = 0; i < stills->len; i++)
    if (!((Still *)stills->pdata[i])->pulse.head.verdict.ended)
      g_ptr_array_add(lasting, stills->pdata[i]);
  for (guint at = 0; at < lasting->len;) {
    g_autoptr(GPtrArray) hang = next_hang(lasting, &at);
    if (at < lasting->len) continue;
    report_add(report, hang_finding(hang, false, report->footer));
    *missing = MAX(((Still *)hang->pdata[0])->pulse.head.rank.size - (int)hang->len, 0);
    return hang->len;
  }
  return 0;
}
