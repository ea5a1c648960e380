// The device can't reach an event before the host has queued it, and reaches it at once when it is
// idle. So the least lag nearby is the offset between the two clocks, less what they may drift.
#include "run/timeline/device_clock.h"

#include "log/samples.h"

static const double most_drift = 100e-6, queued_ns = 20e3;

static const LogFinish *logged(const GPtrArray *records, guint index) {
  return records->pdata[index];
}

static int by_clock_and_time(const void *a, const void *b) {
  const LogFinish *first = *(LogFinish *const *)a, *second = *(LogFinish *const *)b;
  if (first->clock != second->clock) return first->clock > second->clock ? 1 : -1;
  return (first->marked_ns > second->marked_ns) - (first->marked_ns < second->marked_ns);
}

static int by_call(const void *a, const void *b) {
  uint64_t first = ((const Finish *)a)->call_ns, second = ((const Finish *)b)->call_ns;
  return (first > second) - (first < second);
}

static double lag_of(const LogFinish *record) {
  return (double)record->start_ns - (double)record->marked_ns;
}

static void bound_by_neighbour(const GPtrArray *records, double *offsets, guint at, guint from) {
  const LogFinish *here = logged(records, at), *there = logged(records, from);
  double apart = ABS((double)here->marked_ns - (double)there->marked_ns);
  if (here->clock == there->clock)
    offsets[at] = MIN(offsets[at], offsets[from] + most_drift * apart);
}

GArray *device_clock_finishes(const Process *process) {
  enum { LONGEST_SHIFT = 50 };  // keeps the sums of a damaged log in range
  g_autoptr(GPtrArray) records = g_ptr_array_copy(process->finishes, NULL, NULL);
  for (guint i = 0; records->len && i < process->clock_marks->len; i++)
    g_ptr_array_add(records, &g_array_index(process->clock_marks, LogFinish, i));
  g_ptr_array_sort(records, by_clock_and_time);
  guint count = records->len;
  g_autofree double *offsets = g_new0(double, count + 1);
  for (guint i = 0; i < count; i++) offsets[i] = lag_of(logged(records, i));
  for (guint i = 1; i < count; i++) bound_by_neighbour(records, offsets, i, i - 1);
  for (guint i = count; i-- > 1;) bound_by_neighbour(records, offsets, i - 1, i);
  GArray *finishes = g_array_sized_new(FALSE, FALSE, sizeof(Finish), count);
  for (guint i = 0; i < count; i++) {
    const LogFinish *record = logged(records, i);
    double lag = CLAMP(lag_of(record) - offsets[i], 0, (double)(1ULL << LONGEST_SHIFT));
    Finish finish = {record->call_ns, record->marked_ns + (uint64_t)lag + record->length_ns,
                     record->length_ns, lag > queued_ns};
    g_array_append_val(finishes, finish);
  }
  g_array_sort(finishes, by_call);
  return finishes;
}

void device_clock_pass(Process *process) {
  enum { MAX_CLOCKS = 64 };
  GArray *marks = process->clock_marks;
  for (guint i = 0; i < process->finishes->len; i++) {
    const LogFinish *record = logged(process->finishes, i);
    guint at = 0;
    while (at < marks->len && g_array_index(marks, LogFinish, at).clock != record->clock) at++;
    if (at == marks->len) {
      if (at == MAX_CLOCKS) g_array_remove_index(marks, 0);
      g_array_append_vals(marks, record, 1);
      continue;
    }
    LogFinish *mark = &g_array_index(marks, LogFinish, at);
    double later_ns = (double)record->marked_ns - (double)mark->marked_ns;
    if (lag_of(record) <= lag_of(mark) + most_drift * later_ns) *mark = *record;
  }
}
