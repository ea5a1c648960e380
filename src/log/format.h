// The log that the probe writes and `gpuguard run` reads, one for each process:
//
//   NAME.gglog     LogHeader | staging area | the first segment of the records
//   NAME.1.ggpart  the next segment, and so on; the command removes each once it is folded
//
// Records gather in the staging area, which is mapped, and move to the last segment when it fills.
// The header's two counters say where every record is at any instant, so the log outlives a crash
// or SIGKILL. A record comes after every string, module, stream and site that it names. Version 1
// has one segment of any size.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LOG_MAGIC "gpuguard"
#define LOG_SUFFIX ".gglog"
#define SEGMENT_SUFFIX ".ggpart"
#define SEGMENT_ENDING ".%llu" SEGMENT_SUFFIX
// The command's copy of the records that last, for when their segments are gone.
#define TABLES_SUFFIX ".ggtables"

enum {
  LOG_VERSION = 2,
  LOG_STAGING_OFFSET = 4096,
  LOG_STAGING_SIZE = 256 * 1024,
  LOG_RECORDS_OFFSET = LOG_STAGING_OFFSET + LOG_STAGING_SIZE,
  LOG_MAX_RECORD = 32 * 1024,
  LOG_LEAST_SEGMENT = 4096,
};

typedef enum {
  LOG_RECORDING,
  LOG_STOPPED_AT_CAP,
  LOG_STOPPED_BY_ERROR,
  LOG_DAMAGED,
  LOG_STOPPED_ON_REQUEST,
  LOG_STATE_LAST = LOG_STOPPED_ON_REQUEST,
} LogState;

typedef struct {
  char magic[8];
  uint32_t version;
  uint32_t state;  // LogState
  int32_t error;   // the errno that stopped the recording
  int32_t pid;
  uint64_t written;  // bytes of records in all
  uint64_t flushed;  // how many of them have left the staging area
  char command[1024];
  uint64_t segment_size;
  uint64_t lost_calls;  // those that came while the log had no room
} LogHeader;

// Ids count from 1 in the order of the records of their type; 0 means none.
typedef enum {
  LOG_CALL = 1,   // LogCall
  LOG_STRING,     // text, ending in a NUL
  LOG_MODULE,     // LogModule
  LOG_SITE,       // LogSite
  LOG_STREAM,     // LogStream
  LOG_UNWATCHED,  // the name of a call whose version the probe doesn't know, ending in a NUL
  LOG_SHAPE,      // LogShape, attached to a 2D or 3D call
  // Types from here on belong to the probe's hooks; the reader passes them on unread.
  LOG_FIRST_EXTRA = 32,
  LOG_GAP = 96,  // uint64_t, how many regions are open now; calls before it were lost
} LogType;

// Starts every record. Records are 8-aligned; a payload that needs that starts at byte 8.
typedef struct {
  uint16_t words;  // the record's size, in units of 8 bytes
  uint8_t type;    // LogType
  uint8_t op;      // Op, in a call
  uint32_t value;  // a call's site; in any other record, the payload's exact size
} LogHead;

typedef enum {
  OP_NONE,               // seen by the hooks, never logged
  OP_INIT,               //
  OP_LAUNCH,             // handle: CUfunction or CUkernel
  OP_GRAPH_LAUNCH,       // handle: CUgraphExec
  OP_HOST_FUNCTION,      //
  OP_COPY,               // dst, src, bytes
  OP_MEMSET,             // dst, bytes
  OP_PREFETCH,           // dst, bytes
  OP_STREAM_MEMORY_OP,   // waits for a value or writes one; dst, unless it is a batch
  OP_ALLOC,              // dst, dst_kind, bytes; stream-ordered with CALL_ASYNC
  OP_FREE,               // dst, dst_kind; stream-ordered with CALL_ASYNC
  OP_STREAM_CREATE,      //
  OP_STREAM_DESTROY,     //
  OP_STREAM_WAIT_EVENT,  // handle: CUevent. Without a stream, the whole context waits
  OP_STREAM_SYNC,        //
  OP_STREAM_QUERY,       // bytes: how many queries the record stands for, with CALL_POLLED
  OP_CONTEXT_SYNC,       // stream: the context's legacy stream
  OP_EVENT_CREATE,       // handle: CUevent, here and in the next four
  OP_EVENT_DESTROY,      //
  OP_EVENT_RECORD,       // without a stream, it records the whole context
  OP_EVENT_SYNC,         //
  OP_EVENT_QUERY,        // as OP_STREAM_QUERY
  OP_CAPTURE_BEGIN,      //
  OP_CAPTURE_END,        // handle: CUgraph
  OP_GRAPH_INSTANTIATE,  // handle: CUgraphExec; src: CUgraph. An update counts as one
  OP_GRAPH_EDIT,         // handle: the CUgraphExec of which one node changed
  OP_MODULE_LOAD,        // handle: CUmodule or CUlibrary; src: the image, or its path
  OP_MODULE_UNLOAD,      // handle; 0 for all those of a context
  OP_HOT_BEGIN,          // handle: the string id of the region's name, here and in the next
  OP_HOT_END,            //
  OP_WAKE,               // a host function ran; the site is where Python was then
  OP_COUNT,
} Op;

typedef enum {
  MEMORY_NONE,
  MEMORY_PAGEABLE,
  MEMORY_PINNED,
  MEMORY_DEVICE,
  MEMORY_MANAGED,
  MEMORY_ARRAY,     // the address is a CUarray
  MEMORY_PHYSICAL,  // the address is a handle from cuMemCreate
} MemoryKind;

typedef enum {
  CALL_ASYNC = 1 << 0,            // it takes a stream
  CALL_FAILED = 1 << 1,           // the driver returned an error, or "not ready" to a query
  CALL_CAPTURED = 1 << 2,         // it went into a graph and did not run
  CALL_CONTINUED = 1 << 3,        // a further item of the batch in the record before; takes no time
  CALL_POLLED = 1 << 4,           // the last query of a loop; start_ns is that of the first
  CALL_STRIDED = 1 << 5,          // 2D or 3D: `bytes` is the payload, and a LOG_SHAPE is attached
  CALL_SYNC_MEMOPS = 1 << 6,      // the pointer or context asks for synchronous copies
  CALL_FROM_FILE = 1 << 7,        // OP_MODULE_LOAD: src points to a path
  CALL_FORBIDDEN = 1 << 8,        // --abort-on stopped it; handle: the string id of the rule
  CALL_ACROSS_DEVICES = 1 << 12,  // a peer copy, or a launch on several devices
  CALL_SOURCE_READ = 1 << 13,     // a copy that is done with its source when it returns
} CallFlag;

// The record ends after `handle` when the rest is 0. Records attached to a call come just before.
typedef struct {
  LogHead head;
  uint64_t start_ns;  // CLOCK_MONOTONIC
  uint64_t duration_ns : 48;
  uint64_t thread : 16;  // from 1, in order of first call
  uint32_t stream;
  uint16_t flags;              // CallFlag
  uint8_t dst_kind, src_kind;  // MemoryKind
  uint64_t handle;
  uint64_t dst, src, bytes;
} LogCall;

typedef struct {
  uint64_t pitch, slice;  // bytes from one row, and from one plane, to the next
} LogStride;

typedef struct {
  uint64_t width, height, depth;  // the width is in bytes
  LogStride dst, src;
} LogShape;

typedef enum { STREAM_CREATED, STREAM_LEGACY, STREAM_PER_THREAD } StreamKind;

// Each context has a legacy stream of its own, and each thread in it a per-thread stream. A handle
// that is used again after cuStreamDestroy is a new stream.
typedef struct {
  uint64_t handle, context;
  int32_t device;
  uint8_t kind;  // StreamKind
  uint8_t non_blocking;
} LogStream;

typedef struct {
  uint32_t path;  // a string id
  uint32_t build_id_size;
  uint8_t build_id[32];
} LogModule;

typedef struct {
  uint32_t module;
  uint32_t address;  // a return address, less the module's load bias
} LogNativeFrame;

typedef struct {
  uint32_t path, function;  // string ids
  uint32_t line, end_line;
  uint16_t column, end_column;  // in bytes, from 1; 0 if unknown
} LogPythonFrame;

// A driver function and the stack that called it, innermost frame first. Where there are Python
// frames, the native ones end at the interpreter.
typedef struct {
  uint32_t call;  // the string id of the driver function's name
  uint16_t native_count;
  uint16_t python_count;
  // The last so many Python frames are those of the thread for which this one works.
  uint16_t borrowed_count;
  uint16_t in_backward;  // that thread is inside backward()
  // LogNativeFrame[native_count], then LogPythonFrame[python_count]
} LogSite;

static inline const void *log_payload(const LogHead *head) {
  return head + 1;
}

// The others are the probe's own marks.
static inline bool op_is_driver_call(Op op) {
  return op < OP_HOT_BEGIN;
}
