// Which records are needed beyond their stretch. The reader keeps them, and the probe writes them
// even while it has no room for calls.
#pragma once

#include "log/hook_records.h"
#include "log/rank_records.h"
#include "log/samples.h"

static inline bool log_type_lasts(uint8_t type) {
  switch (type) {
    case LOG_STRING:
    case LOG_MODULE:
    case LOG_SITE:
    case LOG_STREAM:
    case LOG_UNWATCHED:
    case LOG_KERNEL:
    case LOG_SAMPLE_NODE:
    case LOG_LIMITATION:
    case LOG_RANK:
      return true;
    default:
      return false;
  }
}
