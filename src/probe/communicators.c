// A communicator's handle means nothing to another process. Its identity is a hash of what all its
// ranks gave NCCL to make it: the unique id, or the parent and the colour of a split.
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "probe/pulse.h"
#include "probe/ranks.h"

enum { NCCL_IN_PROGRESS = 7, NO_COLOUR = -1, MAX_UNCLAIMED = 16 };

typedef struct {
  char bytes[128];
} UniqueId;

typedef struct {
  uint64_t identity, collectives, splits;
  bool announced;
  Map pairwise;  // peer and direction → calls
} Communicator;

// These are under the log's lock.
static Map communicators;  // by handle
// A split in a group, or one that doesn't block, has no handle yet when it returns.
static uint64_t unclaimed[MAX_UNCLAIMED], unclaimed_count;
static uint64_t strangers;

static void *unless_ours(void *function) {
  Dl_info ours, theirs;
  return function && dladdr(&communicators, &ours) && dladdr(function, &theirs) &&
                 ours.dli_fbase != theirs.dli_fbase
             ? function
             : NULL;
}

static void *find_in(const char *library, const char *name) {
  void *handle = library ? dlopen(library, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  return handle ? unless_ours(dlsym(handle, name)) : NULL;
}

// A global definition, or one among the caller's own dependencies.
OFF_LAUNCH_PATH void *nccl_find(const char *name, const void *caller) {
  int saved_errno = errno;
  Dl_info module = {0};
  dladdr(caller, &module);
  void *function = dlsym(RTLD_NEXT, name);
  if (!function) function = find_in(module.dli_fname, name);
  if (!function) function = find_in("libnccl.so.2", name);
  dlerror();
  errno = saved_errno;
  return function;
}

static Communicator *known(uint64_t handle) {
  return (Communicator *)(uintptr_t)map_get(&communicators, handle);  // NOLINT(*-int-to-ptr)
}

// With the identity 0, the handle is forgotten. NULL if memory ran out.
static Communicator *name_handle(uint64_t handle, uint64_t identity) {
  Communicator *communicator = known(handle);
  if (!communicator && (communicator = calloc(1, sizeof *communicator)) &&
      !map_put(&communicators, handle, (uintptr_t)communicator)) {
    free(communicator);
    return NULL;
  }
  if (!communicator) return NULL;
  map_clear(&communicator->pairwise);
  *communicator = (Communicator){.identity = identity};
  return communicator;
}

// Ranks mostly meet the communicators that we didn't see made in one order.
static Communicator *communicator_of(uint64_t handle) {
  Communicator *communicator = known(handle);
  if (communicator && communicator->identity) return communicator;
  if (!unclaimed_count) return name_handle(handle, hash_mix(1, ++strangers) | 1);
  communicator = name_handle(handle, unclaimed[0]);
  memmove(unclaimed, unclaimed + 1, --unclaimed_count * sizeof *unclaimed);
  return communicator;
}

void communicator_count_call(uint64_t handle, LogCollective *call) {
  log_lock();
  Communicator *communicator = communicator_of(handle);
  bool first = communicator && !communicator->announced;
  if (communicator) {
    communicator->announced = true;
    call->communicator = communicator->identity;
    uint64_t pair = (uint64_t)(uint32_t)call->peer << 8 | call->kind;
    if (collective_is_pairwise(call->kind)) {
      call->sequence = map_get(&communicator->pairwise, pair) + 1;
      map_put(&communicator->pairwise, pair, call->sequence);
    } else {
      call->sequence = ++communicator->collectives;
    }
  }
  log_unlock();
  if (first) rank_note_communicator(call->communicator, call->rank, call->size);
}

// `rank` is -1 where only NCCL knows it.
static int made(int result, const uint64_t *handle, uint64_t identity, int rank, int size) {
  pulse_note_joining(identity | 1, rank, size, false);
  if ((result && result != NCCL_IN_PROGRESS) || !handle) return result;
  int saved_errno = errno;
  Thread *thread = thread_enter();
  uint64_t value = __atomic_load_n(handle, __ATOMIC_ACQUIRE);
  log_lock();
  if (value)
    name_handle(value, identity | 1);
  else if (unclaimed_count < MAX_UNCLAIMED)
    unclaimed[unclaimed_count++] = identity | 1;
  log_unlock();
  if (rank >= 0 && size > 1) rank_note_communicator(identity | 1, rank, size);
  if (thread) thread_leave(thread);
  errno = saved_errno;
  return result;
}

static uint64_t id_hash(const UniqueId *id) {
  return XXH3_64bits(id, sizeof *id);
}

#define WRAP(name, ...)         \
  EXPORT int name(__VA_ARGS__); \
  int name(__VA_ARGS__)
#define CALL_NEXT(name, ...)                                          \
  __extension__({                                                     \
    __typeof__(name) *real = NEXT(name, __builtin_return_address(0)); \
    real ? real(__VA_ARGS__) : NCCL_SYSTEM_ERROR;                     \
  })

WRAP(ncclCommInitRank, uint64_t *handle, int size, UniqueId id, int rank) {
  pulse_note_joining(id_hash(&id) | 1, rank, size, true);
  return made(CALL_NEXT(ncclCommInitRank, handle, size, id, rank), handle, id_hash(&id), rank,
              size);
}

WRAP(ncclCommInitRankConfig, uint64_t *handle, int size, UniqueId id, int rank, void *config) {
  pulse_note_joining(id_hash(&id) | 1, rank, size, true);
  return made(CALL_NEXT(ncclCommInitRankConfig, handle, size, id, rank, config), handle,
              id_hash(&id), rank, size);
}

WRAP(ncclCommInitRankScalable, uint64_t *handle, int size, int rank, int count, UniqueId *ids,
     void *config) {
  if (ids && count > 0) pulse_note_joining(id_hash(ids) | 1, rank, size, true);
  int result = CALL_NEXT(ncclCommInitRankScalable, handle, size, rank, count, ids, config);
  return made(result, handle, ids && count > 0 ? id_hash(ids) : 0, rank, size);
}

WRAP(ncclCommInitAll, uint64_t *handles, int size, const int *devices) {
  int result = CALL_NEXT(ncclCommInitAll, handles, size, devices);
  uint64_t identity = hash_mix(1, now_ns());
  for (int rank = 0; handles && rank < size; rank++)
    made(result, &handles[rank], identity, rank, size);
  return result;
}

// Every rank of the parent calls this, with a colour or without.
WRAP(ncclCommSplit, uint64_t parent, int colour, int key, uint64_t *handle, void *config) {
  Thread *thread = thread_enter();
  log_lock();
  Communicator *from = parent ? communicator_of(parent) : NULL;
  uint64_t identity = from ? hash_mix(hash_mix(from->identity, ++from->splits), colour) : 0;
  log_unlock();
  if (thread) thread_leave(thread);
  int result = CALL_NEXT(ncclCommSplit, parent, colour, key, handle, config);
  return colour == NO_COLOUR ? result : made(result, handle, identity, -1, 0);
}

static void forget(uint64_t handle) {
  log_lock();
  if (handle && known(handle)) name_handle(handle, 0);
  log_unlock();
}

WRAP(ncclCommDestroy, uint64_t handle) {
  forget(handle);
  return CALL_NEXT(ncclCommDestroy, handle);
}

WRAP(ncclCommAbort, uint64_t handle) {
  forget(handle);
  return CALL_NEXT(ncclCommAbort, handle);
}

// A child can't use its parent's communicators.
void communicators_forked(void) {
  communicators = (Map){0};
  unclaimed_count = strangers = 0;
}
