// A collective's kernel ends when other processes have reached theirs, which is not known when it
// is queued. Until then its stream's time is a number far in the future, made of the meeting's
// number and the time that is queued behind it. One meeting may be open; the next launch waits for
// it, as for room in a full queue.
#include <pthread.h>
#include <unistd.h>

#include "model.h"

enum { BEHIND_BITS = 40, KEPT = 4096, POLL_US = 100 };
static const uint64_t far = 1ULL << 62;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Meeting open_meeting;
static uint64_t count, ends_ns[KEPT];

uint64_t settled(uint64_t ns) {
  if (ns < far) return ns;
  uint64_t number = (ns - far) >> BEHIND_BITS, *end = &ends_ns[number % KEPT];
  pthread_mutex_lock(&lock);
  if (!*end && number == count) *end = open_meeting.end_ns(&open_meeting);
  if (*end) ns = *end + ns % (1ULL << BEHIND_BITS);
  pthread_mutex_unlock(&lock);
  return ns;
}

uint64_t wait_until_settled(uint64_t ns) {
  while ((ns = settled(ns)) >= far) usleep(POLL_US);
  return ns;
}

void enqueue_meeting(CUstream stream, const Meeting *meeting) {
  stream = resolve(stream);
  if (stream->capture) return;
  if (count) wait_until_settled(far + (count << BEHIND_BITS));
  enqueue(stream, 1);
  meeting->arrive(meeting, stream->ends_ns);
  pthread_mutex_lock(&lock);
  open_meeting = *meeting;
  ends_ns[++count % KEPT] = 0;
  stream->context->ends_ns = stream->ends_ns = far + (count << BEHIND_BITS);
  pthread_mutex_unlock(&lock);
}
