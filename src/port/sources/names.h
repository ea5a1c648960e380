// What CUDA's names, headers and warp functions are called in HIP.
#pragma once

#include "port/sources/tokens.h"

// A row of data/hip-names.tsv.
typedef struct {
  Text hip;
  bool lacking;  // HIP has no equivalent
  Text library;  // "runtime", "driver", "cublas"...
  Text rule;     // how the row was derived
} NameRow;

bool name_find(Text cuda, NameRow *row);

typedef struct {
  const char *cuda;  // ending in / or *, it stands for every header that starts so
  const char *hip;   // NULL if HIP has none; it may be one of translate/compat
  const char *library;
  const char *advice;  // for one that HIP lacks
} HeaderRow;

const HeaderRow *header_find(const char *name);

typedef enum {
  WARP_BROADCAST,  // a shuffle from a numbered lane
  WARP_SHIFT,      // a shuffle up or down
  WARP_BUTTERFLY,
  WARP_LANE_SET,  // gives one bit for each lane
  WARP_VOTE,
  WARP_REDUCE,
  WARP_BARRIER,
} WarpKind;

typedef struct {
  const char *cuda;
  WarpKind kind;
  bool masked;         // its first argument is a mask
  const char *pinned;  // in gpuguard_warp32.h, where it keeps to 32 lanes
  const char *native;  // HIP's own, over the whole wavefront and with no mask; or NULL
} WarpFunction;

const WarpFunction *warp_function_find(Text name);
