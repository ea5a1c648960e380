#include "run/follow/pause.h"

#include <string.h>

#include "log/samples.h"

enum { MOST_SAMPLES = 1 << 14 };

Pause pause_new(void) {
  return (Pause){g_array_new(FALSE, FALSE, sizeof(LogSample)),
                 g_array_new(FALSE, FALSE, sizeof(LogSample))};
}

void pause_clear(Pause *pause) {
  g_array_unref(pause->kept);
  g_array_unref(pause->lent);
}

static LogSample *sample_at(const GArray *samples, guint index) {
  return &g_array_index(samples, LogSample, index);
}

static void halve(GArray *samples) {
  g_autofree bool *skips = g_new0(bool, UINT16_MAX + 1);  // by thread
  guint count = 0;
  for (guint i = 0; i < samples->len; i++) {
    bool *skip = &skips[sample_at(samples, i)->thread];
    if (!*skip) *sample_at(samples, count++) = *sample_at(samples, i);
    *skip = !*skip;
  }
  samples->len = count;
}

// Each sample stands for the time up to its thread's next, so it is repeated there.
static void lend(Pause *pause, GPtrArray *samples) {
  g_autofree guint *previous = g_new0(guint, UINT16_MAX + 1);  // by thread: an index, plus 1
  for (guint i = 0; i < pause->kept->len; i++) {
    const LogSample *sample = sample_at(pause->kept, i);
    if (previous[sample->thread]) {
      LogSample again = *sample_at(pause->kept, previous[sample->thread] - 1);
      again.time_ns = MAX(again.time_ns, sample->time_ns - 1);
      g_array_append_val(pause->lent, again);
    }
    g_array_append_val(pause->lent, *sample);
    previous[sample->thread] = i + 1;
  }
  guint own = samples->len, lent = pause->lent->len;
  g_ptr_array_set_size(samples, (int)(own + lent));
  memmove(samples->pdata + lent, samples->pdata, own * sizeof *samples->pdata);
  for (guint i = 0; i < lent; i++) samples->pdata[i] = sample_at(pause->lent, i);
}

void pause_pass(Pause *pause, Process *process, uint64_t since_ns, bool goes_on) {
  pause->lent->len = 0;
  if (pause->kept->len && (process->event_count || !goes_on)) {
    lend(pause, process->samples);
    pause->kept->len = 0;
  }
  if (!goes_on) return;
  uint64_t from_ns = MAX(since_ns, process->last_call_ns);
  for (guint i = pause->lent->len; i < process->samples->len; i++) {
    const LogSample *sample = process->samples->pdata[i];
    if (sample->time_ns <= from_ns || sample->time_ns > process->end_ns) continue;
    if (pause->kept->len >= MOST_SAMPLES) halve(pause->kept);
    g_array_append_val(pause->kept, *sample);
  }
  process->end_ns = MIN(process->end_ns, from_ns);
}
