// Tells each allocation's device. Now and then, and when memory runs out, it also asks what is
// free, since contexts, code and other processes take memory that no watched call shows.
#include "log/memory_records.h"
#include "probe/hook_support.h"

enum { OUT_OF_MEMORY = 2, DEVICES = 64, ASKING_PERIOD_NS = 1000 * 1000 * 1000 };

static _Atomic uint64_t ask_from_ns[DEVICES];

void memory_before(ProbeCall *call) {
  (void)call;
}

void memory_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  if (record->head.op != OP_ALLOC || record->flags & CALL_CAPTURED) return;
  LogMemory memory = {.out_of_memory = call->result == OUT_OF_MEMORY};
  DRIVER_CALL(cuCtxGetDevice, &memory.device);
  _Atomic uint64_t *from_ns = &ask_from_ns[(uint32_t)memory.device % DEVICES];
  if ((memory.out_of_memory || record->start_ns >= *from_ns) && !captures_active()) {
    *from_ns = record->start_ns + ASKING_PERIOD_NS;
    DRIVER_CALL(cuMemGetInfo_v2, &memory.free, &memory.total);
  }
  call_attach(LOG_MEMORY, &memory, sizeof memory);
}

void memory_forked(void) {}
