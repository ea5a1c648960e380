// What calls do with host memory that a copy is still using, from data/check/host_memory.txt.
#pragma once

#include <stdbool.h>

typedef enum {
  HOST_SHARES,
  HOST_WRAPS,
  HOST_IGNORES,
  HOST_KEEPS,
  HOST_WAITS,
  HOST_ORDERS,
  HOST_GUARDS,
  HOST_ROLE_COUNT,
} HostRole;

bool host_role_names(HostRole role, const char *name);
// Whether the text holds one of the role's names anywhere, in any letter case.
bool host_role_is_within(HostRole role, const char *text, long size);
