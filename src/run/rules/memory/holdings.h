// The memory that a process holds from the driver, by the site that allocated it.
#pragma once

#include "log/memory_records.h"
#include "run/symbols/stacks.h"

typedef struct {
  int64_t all,
      outside;  // that are held; of those, that were allocated outside the main loop's steps
} BlockCounts;

// A card's memory, or all that is pinned, or all that is managed.
typedef struct {
  guint index;
  MemoryKind kind;
  int device;  // -1 if it is no card's, or the log doesn't say
  int64_t held, peak;
  uint64_t changes;
  BlockCounts blocks;
  int64_t card, room;   // the card's size, and the most that `held` could be; 0 if unknown
  GHashTable *by_site;  // site → bytes; none is 0
} Store;

typedef struct {
  const Process *process;
  GPtrArray *stores;     // of Store
  GHashTable *by_start;  // address → Block
  GHashTable *by_handle;
  GHashTable *unmapped;  // size → a queue of the handles' blocks that were never mapped
  GTree *mappings;       // address → Block
  bool outside_steps;    // the present event is; the caller sets it
} Holdings;

Holdings *holdings_new(const Process *process);
// Returns the store that an allocation asked for, even in vain; NULL for any other call.
const Store *holdings_add_event(Holdings *holdings, const Event *event);
void holdings_free(Holdings *holdings);

// NULL in logs without the probe's hooks, and those of 0.1.0.
const LogMemory *event_memory(const Event *event);
// "device", "pinned" or "managed"
const char *store_kind_name(const Store *store);
// "memory on GPU 0". The caller frees these two.
char *store_describe(const Store *store);
char *bytes_describe(double bytes);
// A copy of `by_site`.
GHashTable *store_snapshot(const Store *store);

typedef struct {
  uint32_t site;  // the line's largest
  int64_t bytes, site_bytes;
} Holder;

// Of Holder: for each line, the bytes in `now` less those in `before`, which may be NULL. The
// largest comes first.
GArray *holders_list(const Process *process, GHashTable *now, GHashTable *before);
