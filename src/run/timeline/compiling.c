// A compiler in Python shows in a site's frames. A native tuner shows in the symbols of its waits,
// which are few, so only those are read; the calls between and beside them are then its own too.
#include "run/timeline/compiling.h"

#include <string.h>

#include "run/symbols/known_code.h"

enum { MAX_EVENTS_BETWEEN = 64 };
typedef enum { SITE_PLAIN, SITE_COMPILES, SITE_TUNES } SiteKind;

static SiteKind kind_of(const Process *process, uint32_t id) {
  const Site *site = process_site(process, id);
  if (site_python_traits(process, id) & CODE_COMPILES) return SITE_COMPILES;
  if (!strstr(site->call, "Synchronize") || strstr(site->call, "Stream")) return SITE_PLAIN;
  const Stack *stack = site_stack(process, id);
  for (unsigned i = 0; i < stack->count; i++)
    if (function_traits(stack->frames[i].function) & CODE_COMPILES) return SITE_TUNES;
  return SITE_PLAIN;
}

static bool is_housekeeping(const Event *event) {
  return !op_is_work(event->op) && event_effect(event) != EFFECT_WAIT;
}

void compiling_find(Process *process) {
  g_autofree uint8_t *kinds = g_new0(uint8_t, process->sites->len);
  bool any = false;
  for (uint32_t id = 1; id < process->sites->len; id++) any |= kinds[id] = kind_of(process, id);
  if (!any) return;
  bool *marks = process->compiling = g_new0(bool, process->event_count + 1);
  uint32_t quiet_since = 0, after_tuning = 0, tuner = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    uint32_t at = event->index;
    if (kinds[event->site] == SITE_TUNES) {
      bool goes_on = after_tuning && at - after_tuning < MAX_EVENTS_BETWEEN;
      uint32_t from = goes_on ? after_tuning : quiet_since;
      memset(marks + from, true, at - from);
      after_tuning = at + 1;
      tuner = event->site;
    } else if (after_tuning && !sites_share_python_stack(process, tuner, event->site)) {
      after_tuning = 0;
    }
    marks[at] = kinds[event->site] ||
                (is_housekeeping(event) && quiet_since && quiet_since == after_tuning);
    if (!is_housekeeping(event)) quiet_since = at + 1;
  }
}
