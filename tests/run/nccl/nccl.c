// A libnccl.so.2 for the test driver. It moves no data, but a collective's kernel really lasts
// until every rank has started its own, and for ever if they called different ones. A unique id is
// the path of a file that the ranks share. Sends and receives don't wait.
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../driver/cuda_api.h"
#include "../driver/meeting.h"

#pragma GCC visibility push(default)
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum { MAX_RANKS = 64, TRANSFER_NS = 200000, SYSTEM_ERROR = 2, INVALID_ARGUMENT = 4 };
enum { ALL_REDUCE = 1, ALL_GATHER, REDUCE_SCATTER, BROADCAST };

typedef struct {
  char path[128];
} UniqueId;

// No rank is more than one collective ahead of another.
typedef struct {
  struct {
    _Atomic uint64_t sequence, kind, start_ns;
  } arrivals[2][MAX_RANKS];
  atomic_int colours[MAX_RANKS];  // plus 1
} Shared;

typedef struct {
  UniqueId id;
  int rank, size;
  uint64_t sequence;
  Shared *shared;
  CUfunction meets, passes;
} Communicator;

static _Thread_local struct {
  int depth;
  Communicator *communicator;
  uint64_t kind;
  CUstream stream;
} group;

int ncclCommInitRank(Communicator **out, int size, UniqueId id, int rank) {
  if (rank < 0 || rank >= size || size > MAX_RANKS) return INVALID_ARGUMENT;
  int file = open(id.path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0 || ftruncate(file, sizeof(Shared)) != 0) return SYSTEM_ERROR;
  Shared *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (shared == MAP_FAILED) return SYSTEM_ERROR;
  Communicator *made = *out = malloc(sizeof *made);
  *made = (Communicator){id, rank, size, .shared = shared};
  cuModuleGetFunction(&made->meets, NULL, MEETING_KERNEL);
  cuModuleGetFunction(&made->passes, NULL, "ncclDevKernel_SendRecv");
  return 0;
}

// Once for each communicator, and the ranks keep their order.
int ncclCommSplit(Communicator *parent, int colour, int key, Communicator **out, void *config) {
  atomic_int *colours = parent->shared->colours;
  colours[parent->rank] = colour + 1;
  int rank = 0, size = 0;
  for (int other = 0; other < parent->size; other++) {
    while (!colours[other]) usleep(1000);
    size += colours[other] == colour + 1;
    rank += colours[other] == colour + 1 && other < parent->rank;
  }
  UniqueId id = {0};
  snprintf(id.path, sizeof id.path, "%.110s.%d", parent->id.path, colour);
  return ncclCommInitRank(out, size, id, rank);
}

// The driver may still ask about its last collective, so its memory stays.
int ncclCommDestroy(Communicator *communicator) {
  return 0;
}

int ncclCommCount(const Communicator *communicator, int *size) {
  *size = communicator->size;
  return 0;
}

int ncclCommUserRank(const Communicator *communicator, int *rank) {
  *rank = communicator->rank;
  return 0;
}

static void arrive(const Meeting *meeting, uint64_t start_ns) {
  const Communicator *own = meeting->communicator;
  __auto_type arrival = &own->shared->arrivals[meeting->sequence % 2][own->rank];
  arrival->kind = meeting->kind;
  arrival->start_ns = start_ns;
  arrival->sequence = meeting->sequence;
}

static uint64_t end_ns(const Meeting *meeting) {
  const Communicator *own = meeting->communicator;
  uint64_t last = 0;
  for (int rank = 0; rank < own->size; rank++) {
    __auto_type arrival = &own->shared->arrivals[meeting->sequence % 2][rank];
    if (arrival->sequence != meeting->sequence || arrival->kind != meeting->kind) return 0;
    if (arrival->start_ns > last) last = arrival->start_ns;
  }
  return last + TRANSFER_NS;
}

int ncclGroupStart(void) {
  group.depth++;
  return 0;
}

// A group's calls share one kernel.
int ncclGroupEnd(void) {
  Communicator *own = group.communicator;
  if (--group.depth || !own) return 0;
  group.communicator = NULL;
  Meeting meeting = {arrive, end_ns, own, group.kind ? ++own->sequence : 0, group.kind};
  return cuLaunchKernel(group.kind ? own->meets : own->passes, 1, 1, 1, 1, 1, 1, 0, group.stream,
                        (void *[]){&meeting}, NULL);
}

static int queue(uint64_t kind, Communicator *communicator, CUstream stream) {
  group.communicator = communicator;
  group.kind = kind;
  group.stream = stream;
  ncclGroupStart();
  return ncclGroupEnd();
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation,
                  Communicator *communicator, CUstream stream) {
  return queue(ALL_REDUCE, communicator, stream);
}

int ncclAllGather(const void *from, void *to, size_t count, int type, Communicator *communicator,
                  CUstream stream) {
  return queue(ALL_GATHER, communicator, stream);
}

int ncclReduceScatter(const void *from, void *to, size_t count, int type, int operation,
                      Communicator *communicator, CUstream stream) {
  return queue(REDUCE_SCATTER, communicator, stream);
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root,
                  Communicator *communicator, CUstream stream) {
  return queue(BROADCAST, communicator, stream);
}

int ncclSend(const void *from, size_t count, int type, int peer, Communicator *communicator,
             CUstream stream) {
  return queue(0, communicator, stream);
}

int ncclRecv(void *to, size_t count, int type, int peer, Communicator *communicator,
             CUstream stream) {
  return queue(0, communicator, stream);
}
