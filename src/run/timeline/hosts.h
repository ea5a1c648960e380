// A process is one host, whose threads take turns, unless several GPUs each have a thread of their
// own. Those run side by side, each as a host with its own clock.
#pragma once

#include "log/recording.h"

enum { MAX_HOSTS = 16 };

typedef struct {
  unsigned count;          // at least 1
  int devices[MAX_HOSTS];  // that each feeds, if there are several
} HostList;

typedef struct {
  HostList list;
  uint8_t *of_thread;  // NULL for one host
} Hosts;

// For the events after the cursor's and before `end_event`.
Hosts hosts_find(Cursor cursor, uint32_t end_event);
void hosts_clear(Hosts *hosts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Hosts, hosts_clear)

static inline uint8_t host_of_thread(const Hosts *hosts, uint32_t thread) {
  return hosts->of_thread ? hosts->of_thread[thread] : 0;
}

// The first host stands in for a device without one.
uint8_t host_of_device(const HostList *list, int device);
