// The records that only `stream-race` reads: what orders work besides streams and events, and what
// work touches besides its pointers.
#pragma once

#include "log/format.h"

typedef enum {
  LOG_PARAMETERS = 64,  // LogParameters, before the first launch that names it
  LOG_LAUNCH_EVENT,     // LogLaunchEvent, attached to a launch
  LOG_GRAPH_ORDER,      // LogGraphOrder, after the graph's LOG_GRAPH
  LOG_HOST_QUEUED,      // LogHostFunction, attached to the call that queues it
  LOG_HOST_STARTED,     // LogHostFunction, just before it runs
  LOG_RELEASED,         // LogRange: addresses that the driver may use for anything from now on
  LOG_COLLECTIVE,       // LogRange, attached to the launch that carries the collective out
  LOG_HOST_ACCESS,      // LogHostAccess
  LOG_GRAPH_HANDLE,     // LogGraphHandle
  LOG_CAPTURED_NODE,    // uint64_t, the CUgraphNode that the collective's launch has become
  LOG_HOST_TOUCH,       // LogHostTouch
} RaceLogType;

enum {
  MAX_LOGGED_PARAMETERS = 4352,  // bytes
  // A launch's last LogArgument has this offset if its value is the key of a LogParameters.
  PARAMETERS_KEY_OFFSET = 0x7fff,
  PARAMETERS_LEFT_OUT = 2,  // a key that no record has
};

typedef struct {
  uint32_t grid[3], block[3];
} LogGeometry;

// All that a launch is given but its pointers, which are zeros here. Launches share one.
typedef struct {
  uint64_t key;
  LogGeometry geometry;
  uint8_t bytes[];
} LogParameters;

// An event that is recorded through a launch's attributes.
typedef struct {
  uint64_t event;
  uint64_t at_start;  // it says that the kernel has begun, and nothing of its results
} LogLaunchEvent;

typedef enum {
  GRAPH_RECORDS_EVENT,
  GRAPH_WAITS_FOR_EVENT,
  GRAPH_WAITS_FOR_VALUE,  // or for an external semaphore
  GRAPH_CALLS_HOST,       // or signals an external semaphore
} GraphOrderKind;

// A node, of a graph or of its children, that orders it with work outside.
typedef struct {
  uint64_t exec, event;
  uint64_t kind;  // GraphOrderKind
} LogGraphOrder;

typedef enum {
  NODE_ADDED,     // the graph's next LOG_GRAPH_NODE is this one
  NODE_REPLACED,  // that takes its place
  NODE_ENABLED,
  NODE_DISABLED,
} NodeChange;

// Names a node as the program does when it edits the instantiated graph.
typedef struct {
  uint64_t exec, node;
  uint64_t change;  // NodeChange
} LogGraphHandle;

typedef struct {
  uint32_t ticket;  // from 1
  uint32_t stream;
} LogHostFunction;

typedef struct {
  uint64_t address, bytes;
  uint64_t writes;
} LogRange;

// The host's own code touched memory that a queued download fills.
typedef struct {
  uint64_t address;
  uint32_t site, writes;
} LogHostAccess;

// Since its last call, the host has read or written a byte that queued work may write.
typedef struct {
  uint64_t address;
  LogNativeFrame by;
} LogHostTouch;
