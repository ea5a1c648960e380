// NCCL's kernels find their buffers through tables in device memory, where no analysis of their
// code can follow. So the probe stands in front of NCCL's own functions, and gives their ranges to
// the launch that they lead to: at once, or when the outermost group ends. It also logs each call,
// so that the ranks of a job can be compared.
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "probe/hook_support.h"
#include "probe/pulse.h"
#include "probe/ranks.h"

enum { MAX_RANGES = 256, ABSENT = -1 };

typedef enum { ONCE, PER_RANK, ROOT_ONLY, ROOT_PER_RANK } Extent;

// The place of each argument, and how many times `count` elements each buffer holds. A root comes
// just before the communicator, and the stream just after.
typedef struct {
  CollectiveKind kind;
  int send, receive, count, communicator;
  Extent sent, received;
} Signature;

typedef struct {
  unsigned depth, count;
  bool inside;  // NCCL is running; between its calls the program may launch kernels of its own
  LogCollectiveLaunch last;  // without a communicator, the group has no call yet
  struct {
    LogRange range;
    uint64_t stream;
  } items[MAX_RANGES];
} Group;

atomic_int collectives_pending;
// A pointer, so that it fits the room that the loader keeps for libraries opened late.
static _Thread_local Group *group __attribute__((tls_model("initial-exec")));

static void begin_group(void) {
  if (!group && (group = malloc(sizeof *group))) memset(group, 0, offsetof(Group, items));
  if (group) group->depth++;
}

static int call_and_end_group(void *real, const uint64_t *given) {
  bool outermost = group && group->depth == 1;
  if (outermost) group->inside = true;
  int result = real ? invoke(real, given) : NCCL_SYSTEM_ERROR;
  if (!group || --group->depth) return result;
  collectives_pending -= (int)group->count + (group->last.communicator != 0);
  free(group);
  group = NULL;
  return result;
}

static void add_range(LogRange range, uint64_t stream) {
  if (!group || group->count == MAX_RANGES || !range.address || !range.bytes) return;
  group->items[group->count].range = range;
  group->items[group->count++].stream = stream;
  collectives_pending++;
}

static uint64_t element_bytes(uint32_t type) {
  static const uint8_t sizes[] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};  // by ncclDataType_t
  return type < sizeof sizes ? sizes[type] : 0;
}

static void log_collective(uint64_t communicator, LogCollective call) {
  int saved_errno = errno;
  Thread *thread = thread_enter();
  if (thread) {
    communicator_count_call(communicator, &call);
    call.time_ns = now_ns();
    call.thread = thread->id;
    log_write(LOG_COLLECTIVE_CALL, &call, sizeof call);
    pulse_note_collective(thread, &call);
    thread_leave(thread);
  }
  errno = saved_errno;
  if (!group || !call.communicator) return;
  collectives_pending += !group->last.communicator;
  group->last = (LogCollectiveLaunch){call.communicator, call.sequence, call.kind,
                                      group->last.bytes + call.bytes};
}

static bool has_peer(const Signature *places) {
  return places->sent >= ROOT_ONLY || places->received >= ROOT_ONLY ||
         collective_is_pairwise(places->kind);
}

static void note_collective(const Signature *places, const uint64_t *given, const void *caller) {
  int (*get_size)(uint64_t, int *) = NEXT(ncclCommCount, caller);
  int (*get_rank)(uint64_t, int *) = NEXT(ncclCommUserRank, caller);
  uint64_t communicator = given[places->communicator], stream = given[places->communicator + 1];
  int ranks = 0, rank = 0;
  // A communicator of one rank only copies, which is seen like any other copy.
  if (!communicator || !get_size || !get_rank || get_size(communicator, &ranks) != 0 ||
      get_rank(communicator, &rank) != 0 || ranks < 2)
    return;
  bool is_root = (int)given[places->communicator - 1] == rank;
  const uint64_t times[] = {
      [ONCE] = 1, [PER_RANK] = ranks, [ROOT_ONLY] = is_root, [ROOT_PER_RANK] = is_root ? ranks : 0};
  uint64_t bytes = given[places->count] * element_bytes(given[places->count + 1]);
  int peer = has_peer(places) ? (int)given[places->communicator - 1] : -1;
  log_collective(communicator,
                 (LogCollective){.bytes = bytes, .rank = rank, .size = ranks, peer, places->kind});
  LogRange read = {0}, written = {0};
  if (places->send != ABSENT)
    read = (LogRange){given[places->send], bytes * times[places->sent], false};
  if (places->receive != ABSENT)
    written = (LogRange){given[places->receive], bytes * times[places->received], true};
  // In place, what a rank hands on as it is stays as it is.
  bool hands_on =
      places->sent == ROOT_ONLY || places->sent == ROOT_PER_RANK ||
      (places->sent == ONCE && places->received != ONCE && places->received != ROOT_ONLY);
  add_range(read, stream);
  if (hands_on && read.bytes && written.address - read.address < read.bytes &&
      written.bytes <= read.bytes)
    return;
  if (hands_on && read.bytes && read.address - written.address < written.bytes) {
    uint64_t before = read.address - written.address;
    add_range((LogRange){written.address, before, true}, stream);
    written = (LogRange){read.address + read.bytes, written.bytes - before - read.bytes, true};
  }
  add_range(written, stream);
}

static int call_collective(void *real, const Signature *places, const uint64_t *given,
                           const void *caller) {
  begin_group();
  note_collective(places, given, caller);
  return call_and_end_group(real, given);
}

#define WRAP(name, ...)                                                                        \
  EXPORT int name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f,      \
                  uint64_t g, uint64_t h);                                                     \
  int name(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g, \
           uint64_t h) {                                                                       \
    const void *caller = __builtin_return_address(0);                                          \
    return call_collective(NEXT(name, caller), &(const Signature){__VA_ARGS__},                \
                           (const uint64_t[MAX_ARGUMENTS]){a, b, c, d, e, f, g, h}, caller);   \
  }

#define COLLECTIVE(name, ...) WRAP(nccl##name, COLLECTIVE_##name, __VA_ARGS__)
#include "log/collectives.def"
#undef COLLECTIVE

EXPORT int ncclGroupStart(void);
int ncclGroupStart(void) {
  int (*real)(void) = NEXT(ncclGroupStart, __builtin_return_address(0));
  begin_group();
  return real ? real() : NCCL_SYSTEM_ERROR;
}

EXPORT int ncclGroupEnd(void);
int ncclGroupEnd(void) {
  return call_and_end_group(NEXT(ncclGroupEnd, __builtin_return_address(0)),
                            (const uint64_t[MAX_ARGUMENTS]){0});
}

// How long a collective waits differs from one to the next, so each is timed, unless they come so
// thick and fast that this would cost more than a few hundredths of the host's time.
bool collectives_want_timing(void) {
  enum { SPACING_NS = 200 * 1000, BURST = 64 };
  static _Atomic uint64_t paid_until_ns;
  if (!group || !group->inside || !group->last.communicator) return false;
  uint64_t now = now_ns(), paid = paid_until_ns;
  if (paid > now + (uint64_t)BURST * SPACING_NS) return false;
  paid_until_ns = (paid > now ? paid : now) + SPACING_NS;
  return true;
}

void collectives_attach(const ProbeCall *launch) {
  if (!group || !group->inside || !launch->stream) return;
  if (group->last.communicator)
    call_attach(LOG_COLLECTIVE_LAUNCH, &group->last, sizeof group->last);
  for (unsigned i = 0; i < group->count; i++) {
    LogRange *range = &group->items[i].range;
    if (!range->bytes ||
        (group->items[i].stream ?: DRIVER_STREAM_LEGACY) != launch->stream->info.handle)
      continue;
    call_attach(LOG_COLLECTIVE, range, sizeof *range);
    range->bytes = 0;
  }
}
