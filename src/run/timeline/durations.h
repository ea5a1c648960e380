// How long each kind of work takes on the device, from the probe's samples.
#pragma once

#include "log/effects.h"
#include "log/hook_records.h"
#include "log/recording.h"

enum { BUS_BYTES_PER_US = 45000 };  // typical of PCIe 5

typedef struct Durations Durations;

Durations *durations_new(void);
void durations_free(Durations *durations);
// Takes a LOG_DURATION record.
void durations_add(Durations *durations, const LogHead *record);
// Takes over the samples of the kinds of work that it has none of.
void durations_inherit(Durations *durations, const Durations *earlier);

// In microseconds. Work that was never sampled gets the time of its kernel elsewhere, or a guess.
// `blocks` says that the host waits for it inside the call.
float durations_estimate(Durations *durations, const Event *work, bool blocks);

static inline bool event_crosses_bus(const Event *event) {
  return event->op == OP_COPY && is_host_memory(event->dst_kind) != is_host_memory(event->src_kind);
}

// What a copy between host and device takes once its memory is pinned.
float pinned_copy_us(uint64_t bytes);
// Whether most launches so far were of kernels that the probe never timed.
bool durations_are_guesses(const Durations *durations);
