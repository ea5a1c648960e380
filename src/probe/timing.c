// Samples how long work takes on the device, with a pair of events around it. Each kind of work is
// timed a few times early, and after that the more often the longer it takes, so that sampling
// costs under a hundredth of the time that it measures. Results are collected later, without
// waiting. Each closing event is also timed against the one before, which tells how far the device
// is behind the host.
#include <pthread.h>
#include <stdlib.h>

#include "log/samples.h"
#include "probe/hook_support.h"
#include "probe/pulse.h"
#include "probe/ranks.h"

enum {
  RING = 1024,  // samples in flight, for each context
  MAX_CONTEXTS = 64,
  KINDS = 1 << 15,
  MIN_PERIOD = 2,
  MAX_PERIOD = 512,
  // A sample costs the host about 11 µs, so all the brief kinds together get one in this time, once
  // each has had its first few.
  BRIEF_PERIOD = 64,
  BRIEF_SPACING_NS = 5000 * 1000,
  FIRST_CALLS = 16,
  NS_PER_SAMPLE = 2500 * 1000,  // of device time
};

// Kinds that collide share a schedule, and threads may lose a count, which does no harm.
typedef struct {
  _Atomic uint32_t seen, next, period;  // read without the lock
  uint32_t last;
} Schedule;

typedef enum { SAMPLE_OPEN, SAMPLE_CLOSED, SAMPLE_VOID } SampleState;

typedef struct {
  void *start, *end;  // CUevent
  LogDuration record;
  LogFinish finish;
  SampleState state;
} Sample;

// Events belong to a context, and die with it. Its id is never given out again.
typedef struct {
  unsigned long long context;
  uint32_t head, tail;
  bool alive;      // no context has ended since its last sample
  void *last_end;  // the closing event of the sample that was collected last
  double last_end_ns;
  uint64_t clock;
  Sample samples[RING];
} Ring;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Schedule schedules[KINDS];
static Ring *rings[MAX_CONTEXTS];
static _Atomic uint32_t in_flight;
static uint32_t captures_starting;
static uint64_t noise = 1;

static Ring *current_ring(void) {
  unsigned long long context;
  if (captures_starting || captures_active()) return NULL;  // our events would spoil the capture
  if (DRIVER_CALL(cuCtxGetId, NULL, &context) != 0) return NULL;
  for (int i = 0; i < MAX_CONTEXTS; i++) {
    if (!rings[i] && (rings[i] = calloc(1, sizeof(Ring)))) rings[i]->context = context;
    if (!rings[i] || rings[i]->context == context) return rings[i];
  }
  return NULL;
}

static Schedule *schedule_of(uint64_t key) {
  return &schedules[key / 2 % KINDS];
}

static void adapt(const LogDuration *record) {
  uint64_t period = NS_PER_SAMPLE / (record->device_ns + 1);
  period = period < MIN_PERIOD ? MIN_PERIOD : period > MAX_PERIOD ? MAX_PERIOD : period;
  Schedule *schedule = schedule_of(record->key);
  schedule->period = schedule->period ? (3 * (uint64_t)schedule->period + period) / 4 : period;
}

static void log_finish(Ring *ring, Sample *sample) {
  static uint64_t clocks;
  float ms = 0;
  if (!ring->last_end || DRIVER_CALL(cuEventElapsedTime, &ms, ring->last_end, sample->end) != 0)
    ring->clock = ++clocks;
  ring->last_end_ns += ms * 1e6;
  sample->finish.length_ns = sample->record.device_ns;
  sample->finish.start_ns = (int64_t)ring->last_end_ns - (int64_t)sample->record.device_ns;
  sample->finish.clock = ring->clock;
  log_write(LOG_FINISH, &sample->finish, sizeof sample->finish);
  void *spare = ring->last_end;
  ring->last_end = sample->end;
  sample->end = spare;
}

static void collect(Ring *ring) {
  for (; ring && ring->head != ring->tail; ring->head++, in_flight--) {
    Sample *sample = &ring->samples[ring->head % RING];
    if (sample->state == SAMPLE_OPEN) return;
    if (sample->state == SAMPLE_VOID) continue;
    float ms;
    int result = DRIVER_CALL(cuEventElapsedTime, &ms, sample->start, sample->end);
    if (result == DRIVER_NOT_READY) return;
    if (result != 0 || ms < 0) continue;
    sample->record.device_ns = (uint64_t)(ms * 1e6);
    log_write(LOG_DURATION, &sample->record, sizeof sample->record);
    adapt(&sample->record);
    log_finish(ring, sample);
  }
}

// Counts the call. The first of a kind is never timed, since it may load code.
static bool is_due(Schedule *schedule) {
  uint32_t seen = schedule->seen + 1;
  atomic_store_explicit(&schedule->seen, seen, memory_order_relaxed);
  return seen >= 2 && seen >= schedule->next;
}

// Returns how many calls this one stands for. Jitter keeps samples out of step with the program.
static uint32_t take_turn(Schedule *schedule) {
  uint32_t seen = schedule->seen, early = 3 * seen;
  uint32_t weight = seen > schedule->last ? seen - schedule->last : 1;
  uint32_t period = schedule->period && schedule->period < early ? schedule->period : early;
  // The events also show --hang that the device gets on, and this kind of work may prove long.
  if (!schedule->period && seen < RING && pulse_start()) period = MIN_PERIOD;
  period = period < MAX_PERIOD ? period : MAX_PERIOD;
  noise = hash_mix(noise, seen);
  schedule->last = seen;
  schedule->next = seen + (period + 1) / 2 + noise % (period + 1);
  return weight;
}

static OFF_LAUNCH_PATH bool may_take_turn(Schedule *schedule) {
  static _Atomic uint64_t last_ns;
  if (schedule->period < BRIEF_PERIOD || schedule->seen <= FIRST_CALLS) return true;
  uint64_t now = now_ns();
  if (now - last_ns >= BRIEF_SPACING_NS) {
    last_ns = now;
    return true;
  }
  schedule->next = schedule->seen + 1 + now % (2 * BRIEF_PERIOD);
  return false;
}

static Sample *open_sample(const ProbeCall *call, LogDuration record) {
  Ring *ring = current_ring();
  collect(ring);
  if (!ring || ring->tail - ring->head == RING) return NULL;
  if (ring->head == ring->tail) ring->head = ring->tail = 0;  // so that few events are ever made
  Sample *sample = &ring->samples[ring->tail % RING];
  if ((!sample->start && DRIVER_CALL(cuEventCreate, &sample->start, 0U) != 0) ||
      (!sample->end && DRIVER_CALL(cuEventCreate, &sample->end, 0U) != 0))
    return NULL;
  sample->finish.marked_ns = now_ns();
  if (DRIVER_CALL(cuEventRecord, sample->start, as_pointer(call->stream->info.handle)) != 0)
    return NULL;
  sample->record = record;
  sample->state = SAMPLE_OPEN;
  ring->alive = true;
  ring->tail++;
  in_flight++;
  return sample;
}

static OFF_LAUNCH_PATH void start_timing(ProbeCall *call, uint64_t key) {
  pthread_mutex_lock(&lock);
  uint64_t start = now_ns();
  LogDuration record = {key, call->record.handle, 0, 0, take_turn(schedule_of(key))};
  call->scratch[0] = (uintptr_t)open_sample(call, record);
  call->scratch[1] = now_ns();
  call->scratch[2] = call->scratch[1] - start;
  pthread_mutex_unlock(&lock);
}

static void maybe_open(ProbeCall *call) {
  const LogCall *record = &call->record;
  uint64_t size = record->head.op == OP_LAUNCH ? call_blocks(call) : record->bytes;
  uint64_t key = work_key(record->head.value, record->handle, size);
  call_foresee(AHEAD_SCHEDULE, schedule_of(key));
  if ((is_due(schedule_of(key)) && may_take_turn(schedule_of(key))) ||
      (collectives_pending && collectives_want_timing()))
    start_timing(call, key);
}

static OFF_LAUNCH_PATH void close_sample(ProbeCall *call) {
  Sample *sample = as_pointer(call->scratch[0]);
  uint64_t start = now_ns();
  pthread_mutex_lock(&lock);
  bool closed = call_ran(call) && !captures_starting && !captures_active() &&
                DRIVER_CALL(cuEventRecord, sample->end, as_pointer(call->stream->info.handle)) == 0;
  uint64_t end = now_ns(), host_ns = end - call->scratch[1];
  sample->record.host_ns = host_ns < UINT32_MAX ? host_ns : UINT32_MAX;
  sample->finish.call_ns = call->record.start_ns;
  sample->state = closed ? SAMPLE_CLOSED : SAMPLE_VOID;
  pthread_mutex_unlock(&lock);
  attach_overhead(call->scratch[2], end - start);
}

static OFF_LAUNCH_PATH void count_capture(int change) {
  pthread_mutex_lock(&lock);
  captures_starting += change;
  pthread_mutex_unlock(&lock);
}

static OFF_LAUNCH_PATH void collect_now(void) {
  if (!in_flight) return;
  uint64_t start = now_ns();
  pthread_mutex_lock(&lock);
  collect(current_ring());
  pthread_mutex_unlock(&lock);
  attach_overhead(0, now_ns() - start);
}

static OFF_LAUNCH_PATH void doubt_contexts(void) {
  pthread_mutex_lock(&lock);
  for (int i = 0; i < MAX_CONTEXTS && rings[i]; i++) rings[i]->alive = false;
  pthread_mutex_unlock(&lock);
}

unsigned timing_count_unfinished(void) {
  unsigned count = 0;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < MAX_CONTEXTS && rings[i] && !captures_starting && !captures_active(); i++) {
    for (uint32_t at = rings[i]->head; rings[i]->alive && at != rings[i]->tail; at++) {
      const Sample *sample = &rings[i]->samples[at % RING];
      count += sample->state == SAMPLE_CLOSED &&
               DRIVER_CALL(cuEventQuery, sample->end) == DRIVER_NOT_READY;
    }
  }
  pthread_mutex_unlock(&lock);
  return count;
}

void timing_before(ProbeCall *call) {
  Op op = call->record.head.op;
  if (call->entered_ns && op == OP_LAUNCH)
    call_attach(LOG_OWN_TIME, &(uint64_t){now_ns() - call->entered_ns}, sizeof(uint64_t));
  if (op == OP_CAPTURE_BEGIN) count_capture(1);
  if (op == OP_MODULE_UNLOAD && !call->record.handle) doubt_contexts();
  if (op_is_work(op) && call->stream && call->items == 1) maybe_open(call);
}

void timing_after(ProbeCall *call) {
  if (call->scratch[0]) close_sample(call);
  if (call->record.head.op == OP_CAPTURE_BEGIN) count_capture(-1);
  if (call_is_wait(call) && call_ran(call)) collect_now();
}

void timing_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  for (int i = 0; i < MAX_CONTEXTS; i++) rings[i] = NULL;
  in_flight = captures_starting = 0;
}
