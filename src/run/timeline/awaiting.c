#include "run/timeline/awaiting.h"

bool site_shows_awaiting(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  return site->record->borrowed_count &&
         site->record->borrowed_count == site->record->python_count &&
         (python_frame_traits(process, site->python) & CODE_AWAITS_DEVICE);
}

uint64_t awaiting_since(Samples *samples, const Process *process, uint32_t thread, uint64_t from_ns,
                        const Event *event) {
  SampleRange range = samples_between(samples, thread, from_ns, event->end_ns);
  const Frame *place = site_place(process, event->site);
  uint64_t next_ns = event->end_ns;
  for (guint i = range.count; i-- > 0; next_ns = range.items[i]->time_ns) {
    const LogSample *sample = range.items[i];
    const Whereabouts *at = sample->node ? sample_whereabouts(samples, sample->node) : NULL;
    if (!at || (at->traits & CODE_AWAITS_DEVICE)) continue;
    if (sample->state == THREAD_LOCKED && at->place.path == place->path &&
        at->place.line == place->line)
      continue;
    return sample->time_ns + MIN(next_ns - sample->time_ns, SAMPLE_PERIOD_NS) / 2;
  }
  return from_ns;
}
