// One watched call on its way through the probe (see intercept.c), and what a hook may use.
#pragma once

#include <stdatomic.h>
#include <stddef.h>

#include "log/race_records.h"
#include "probe/cuda_types.h"
#include "probe/foresight.h"

enum { MAX_ARGUMENTS = 11 };

// Between a framework's launches the probe leaves the caches, so a launch costs as much as the
// lines that it touches. This keeps the code that it seldom runs out of them.
#define OFF_LAUNCH_PATH __attribute__((cold, noinline))

// What an argument means. Those from ARG_DST on are about memory or batches. NEW_ ones are written
// by the driver; _LIST ones hold a batch's items.
typedef enum {
  ARG_END,
  ARG_ANY,
  ARG_STREAM,
  ARG_CONTEXT,
  ARG_HANDLE,
  ARG_GRID_X,
  ARG_GRID_Y,
  ARG_GRID_Z,
  ARG_BLOCK_X,
  ARG_BLOCK_Y,
  ARG_BLOCK_Z,
  ARG_RECORDED_EVENT,
  ARG_AWAITED_EVENT,
  ARG_PARAMS,
  ARG_EXTRA,
  ARG_LAUNCH_CONFIG,
  ARG_DST,
  ARG_SRC,
  ARG_DST_ARRAY,
  ARG_SRC_ARRAY,
  ARG_PATH,
  ARG_BYTES,
  ARG_SHORTS,
  ARG_INTS,
  ARG_PITCH,
  ARG_ROWS,
  ARG_COPY_2D,
  ARG_COPY_3D,
  ARG_COPY_3D_PEER,
  ARG_COPY_3D_ITEM,
  ARG_PEER,
  ARG_COPY_ATTRIBUTES,
  ARG_ITEMS,
  ARG_ITEMS32,
  ARG_DST_LIST,
  ARG_SRC_LIST,
  ARG_BYTES_LIST,
  ARG_COPY_3D_LIST,
  ARG_ATTRIBUTES_LIST,  // the next two arguments say which items each is for
  ARG_LAUNCH_LIST,
  // What an edit makes of a graph's node, which is the argument before.
  ARG_KERNEL_NODE_V1,
  ARG_KERNEL_NODE,
  ARG_COPY_NODE,
  ARG_MEMSET_NODE,
  ARG_ANY_NODE,
  ARG_CHILD_GRAPH,
  ARG_ENABLED,
  ARG_NEW_HANDLE,
  ARG_NEW_DST,
  ARG_NEW_PITCH,
  ARG_NEW_ROWS,
} Role;

#define ROLE_BIT(role) ((uint64_t)1 << (role))

// A row of calls.def. Every argument of these calls travels as one integer.
typedef struct {
  const char *name;    // as cuGetProcAddress takes it
  const char *symbol;  // as it is exported
  int version;
  bool per_thread;  // stream 0 means the per-thread stream
  uint8_t op, memory;
  uint8_t roles[MAX_ARGUMENTS + 1];
  uint64_t role_set;  // their ROLE_BITs
  void *wrapper;
} CallRow;

// Lives as long as the process.
typedef struct {
  uint32_t id;
  LogStream info;             // info.handle works with the driver's plain entry points
  _Atomic(void *) hook_data;  // the hooks' own; NULL at first
  atomic_bool began_capture;
} ProbeStream;

typedef struct {
  const CallRow *row;
  const uint64_t *arguments;
  // As it will be logged. The site is head.value. Times, CALL_FAILED and whatever the driver
  // returns through a pointer are set only for the after hook.
  LogCall record;
  LogShape shape;       // with CALL_STRIDED
  ProbeStream *stream;  // or NULL
  size_t items;         // 1, or a batch's size; the hooks see only its first item
  bool batch, hooked;
  LogGeometry geometry;
  const LaunchAttributes *attributes;  // or NULL
  void **params, **extra;
  uint64_t entered_ns;  // when the probe began on it, now and then; else 0
  int result;
  uint64_t scratch[3];  // the hooks' own; 0 at first
} ProbeCall;

// The hooks, one row each in hooks.def. They run on the calling thread, outside the
// timed span and with no lock held. Watched calls that they make pass straight through, and errno
// is kept for them. `forked` runs in a new child, whose log and ids start afresh.
#define HOOK(name, sees_launches)      \
  void name##_before(ProbeCall *call); \
  void name##_after(ProbeCall *call);  \
  void name##_forked(void);
#include "probe/hooks.def"
#undef HOOK

// Adds a record that the reader delivers with this call. One call's attachments may take up to
// LOG_MAX_RECORD bytes; beyond that they are dropped.
void call_attach(uint8_t type, const void *payload, size_t size);
// The same without a copy: room for a payload of up to `size` bytes, or NULL; then what was used.
void *call_attach_begin(size_t size);
void call_attach_end(uint8_t type, size_t size);
// The call reads this, and will again when it next follows the same site.
void call_foresee(Ahead what, const void *address);
// Adds a record at once, from any thread. The reader delivers it with the next call in the log.
void log_write(uint8_t type, const void *payload, size_t size);
// The id of this text, which is logged the first time.
uint32_t log_string(const char *text);

// Sets the record's addresses and bytes, and the shape, from a CUDA_MEMCPY3D.
void decode_copy_3d(ProbeCall *call, const void *description);

// An export of the real driver, or NULL. Slow: keep the result.
void *driver_symbol(const char *symbol);
// Whether any stream of the process is being captured.
bool captures_active(void);
// The run's folder, which holds the logs.
const char *probe_folder(void);
// Writing past the limit on a file's size would kill the program with SIGXFSZ.
bool file_may_reach(uint64_t size);
// The value of a `name=value` line in the run's settings file, or NULL.
const char *probe_setting(const char *name);
uint64_t now_ns(void);
