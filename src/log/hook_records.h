// The records that the probe's hooks add to the log, for savings, races and wasted copies.
#pragma once

#include "log/format.h"
#include "log/hash.h"

typedef enum {
  LOG_KERNEL = LOG_FIRST_EXTRA,  // LogKernel
  LOG_ARGUMENTS,                 // LogArguments, attached to a launch
  LOG_DURATION,                  // LogDuration
  LOG_OVERHEAD,                  // LogOverhead, attached to the call that it delayed
  LOG_CONTENT,                   // LogContent
  LOG_REWRITTEN,                 // uint64_t, the ticket of an upload whose source has changed since
  LOG_GRAPH,                     // LogGraph; its nodes and edges follow
  LOG_GRAPH_NODE,                // LogGraphNode, then LogArguments for a kernel
  LOG_GRAPH_EDGE,                // LogGraphEdge
  LOG_OWN_TIME,                  // uint64_t, the nanoseconds that finding one call's stack took
} HookLogType;

// Starts a file of machine code beside the log; fatbin entries follow. A bare cubin has no prefix.
#define IMAGE_SUFFIX ".ggcode"
enum { FATBIN_CUBIN = 2, FATBIN_LZ4 = 0x2000, FATBIN_ZSTD = 0x8000 };
static const uint32_t fatbin_magic = 0xba55ed50;

typedef struct {
  uint32_t magic;
  uint16_t version, header_size;
  uint64_t size;  // of the entries
} FatbinHeader;

typedef struct {
  uint16_t kind, version;
  uint32_t header_size;
  uint64_t size;  // of the payload, padded
  uint32_t packed_size, unused1;
  uint32_t format, arch;
  uint64_t unused2, flags, unused3, unpacked_size;
} FatbinEntry;

enum {
  MAX_PARAMETERS = 256,
  MAX_ARGUMENT_WORDS = 512,
  SMALL_PARAMETERS = 192,  // bytes, up to which scalars are recorded too
};

typedef struct {
  uint32_t id;           // from 1
  uint32_t name, image;  // string ids; the image is a file in the run's folder, or 0
  uint32_t count;
  uint16_t offsets[MAX_PARAMETERS];  // of `count` parameters; the record ends after the last
} LogKernel;

// An argument that may be a pointer to memory the GPU can reach. A kernel with few arguments also
// has those of its other 32-bit words that aren't zero, since they may be offsets.
typedef struct {
  uint64_t value : 48;
  uint64_t offset : 15;
  uint64_t is_pointer : 1;
} LogArgument;

typedef struct {
  uint32_t kernel;  // or 0
  uint32_t blocks;
  LogArgument words[];
} LogArguments;

// Work of one kind: calls of one site that start one kernel or graph, at about one size.
static inline uint64_t work_key(uint32_t site, uint64_t handle, uint64_t size) {
  int dropped = size < 8 ? 0 : 61 - __builtin_clzll(size);
  return hash_mix(hash_mix(site, handle << 16), size >> dropped << dropped) | 1;
}

// One sample of the time between two events that were recorded around a call.
typedef struct {
  uint64_t key;     // work_key()
  uint64_t handle;  // of the kernel or graph; 0 for a copy or memset
  uint64_t device_ns;
  uint32_t host_ns;  // between the two records
  uint32_t weight;   // how many calls the sample stands for
} LogDuration;

// Host time that a hook took.
typedef struct {
  uint32_t before_ns, after_ns;
} LogOverhead;

// The host side of a copy. An upload's is attached to it; a download's to the call that completed
// it.
typedef struct {
  uint64_t address, bytes;
  uint64_t sample;  // a hash of the whole if it is small, else of evenly spaced pieces
  uint64_t whole;   // a hash of the whole, or 0 where that cost too much
  uint64_t ticket;  // of an upload whose source is being watched, or 0
  uint64_t is_download;
} LogContent;

// A child graph goes by its CUgraph, and comes before the node that holds it.
typedef struct {
  uint64_t exec;
  uint32_t site;
  uint16_t complete;  // 0 if the graph's contents are left out
  uint16_t is_update;
} LogGraph;

typedef struct {
  uint64_t exec;
  // OP_LAUNCH, OP_COPY, OP_MEMSET, or OP_NONE for a node that touches no memory. OP_GRAPH_LAUNCH
  // holds the child graph `dst`, or without one, work that is unknown.
  uint64_t op;
  uint64_t dst, src, bytes;
} LogGraphNode;

typedef struct {
  uint64_t exec;
  uint32_t from, to;  // nodes count from 0, in the order of their records
} LogGraphEdge;
