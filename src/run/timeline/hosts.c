#include "run/timeline/hosts.h"

typedef struct {
  int device;  // of its last work
  uint64_t work, switches;
  uint64_t first_ns, last_ns;
  bool helps;  // it works for a Python thread
} Feeder;

static void note_work(Feeder *feeder, const Process *process, const Event *event) {
  const LogSite *site = process_site(process, event->site)->record;
  int device = process_stream(process, event->stream)->device;
  if (!feeder->work) feeder->first_ns = event->start_ns;
  feeder->switches += feeder->work++ && device != feeder->device;
  feeder->device = device;
  feeder->last_ns = MAX(event->end_ns, feeder->first_ns);
  feeder->helps |= site->borrowed_count || (process->runs_python && !site->python_count);
}

// It stays with one device, for a good part of the time.
static bool leads(const Feeder *feeder, uint64_t longest_ns) {
  enum { STRAYS = 20, PART = 4 };
  return feeder->work && !feeder->helps && feeder->switches * STRAYS < feeder->work &&
         (feeder->last_ns - feeder->first_ns) * PART >= longest_ns;
}

Hosts hosts_find(Cursor cursor, uint32_t end_event) {
  const Process *process = cursor.process;
  Hosts one = {.list.count = 1}, hosts = {0};
  if (process->thread_count < 2 || !process->streams->several_devices) return one;
  g_autofree Feeder *feeders = g_new0(Feeder, process->thread_count + 1);
  uint64_t longest_ns = 0;
  while (cursor_next(&cursor) && cursor.event.index < end_event) {
    const Event *event = &cursor.event;
    if (!op_is_work(event->op) || !event->stream || !event_ran(event)) continue;
    Feeder *feeder = &feeders[event->thread];
    note_work(feeder, process, event);
    longest_ns = MAX(longest_ns, feeder->last_ns - feeder->first_ns);
  }
  HostList *list = &hosts.list;
  for (const Feeder *feeder = feeders; feeder <= feeders + process->thread_count; feeder++) {
    bool known =
        list->count && list->devices[host_of_device(list, feeder->device)] == feeder->device;
    if (leads(feeder, longest_ns) && !known && list->count < MAX_HOSTS)
      list->devices[list->count++] = feeder->device;
  }
  if (list->count < 2) return one;
  hosts.of_thread = g_new(uint8_t, process->thread_count + 1);
  for (uint32_t thread = 0; thread <= process->thread_count; thread++)
    hosts.of_thread[thread] = host_of_device(list, feeders[thread].device);
  return hosts;
}

void hosts_clear(Hosts *hosts) {
  g_clear_pointer(&hosts->of_thread, g_free);
}

uint8_t host_of_device(const HostList *list, int device) {
  for (unsigned host = 1; host < list->count; host++)
    if (list->devices[host] == device) return host;
  return 0;
}
