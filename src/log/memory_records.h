// The record that says where an allocation went, and how full that card is.
#pragma once

#include "log/format.h"

enum { LOG_MEMORY = 80 };  // LogMemory, attached to an allocation

typedef struct {
  int32_t device;
  uint32_t out_of_memory;  // the driver refused for this reason
  uint64_t free, total;    // bytes of the card after the call; both 0 where it was not asked
} LogMemory;
