// What the probe's files on ranks share:
//
//   rank.c           which rank the process is
//   communicators.c  NCCL's communicators, under names that are equal in all their ranks
//   collectives.c    NCCL's collectives
#pragma once

#include "log/rank_records.h"
#include "probe/call.h"

enum { NCCL_SYSTEM_ERROR = 2 };

// NCCL's own function of that name: what the code at `caller` would have got, or NULL.
void *nccl_find(const char *name, const void *caller);

#define NEXT(name, caller)                              \
  __extension__({                                       \
    static _Atomic(void *) function;                    \
    if (!function) function = nccl_find(#name, caller); \
    atomic_load(&function);                             \
  })

// Given a call's kind, rank, size and peer, this sets its communicator and sequence number.
void communicator_count_call(uint64_t handle, LogCollective *call);
void communicators_forked(void);

// With the log's lock held. The first may read the environment, which a thread of our own must not:
// setenv() frees it.
LogRank rank_identity(void);
LogRank rank_known(void);
// The process has joined a communicator, or uses it for the first time.
void rank_note_communicator(uint64_t identity, int rank, int size);

// Whether NCCL makes this launch, and it should be timed whether or not its turn has come.
bool collectives_want_timing(void);
