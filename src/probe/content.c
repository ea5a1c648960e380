// Hashes the host side of copies.
//
// Every copy gets a hash of a few pieces. A copy that repeats gets a hash of the whole, ever more
// rarely, and only while that has taken under 0.2 s plus a fiftieth of the run.
//
// The source of a pinned upload is watched: it is hashed again whenever the host is about to learn
// that work has finished. A change up to then is a race however the timing fell; the analysis
// decides whether the host knew that this copy was done.
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "probe/hook_support.h"

enum {
  SMALL = 8192,  // bytes, up to which the sample is the whole
  PIECE = 64,
  PIECES = 32,
  WATCHES = 16,
  MAX_CHECKS = 16,
  REPEATS = 2048,
  FREE_NS = 200 * 1000 * 1000,
  SHARE_OF_RUN = 50,
  LARGEST_WHOLE = 1 << 30,
};

typedef struct {
  LogContent content;  // unused if its address is 0
  const ProbeStream *stream;
  int checks;
} Watch;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Watch watches[WATCHES];
static _Atomic int watch_count;
static uint64_t tickets, first_ns, whole_ns;
static uint64_t hashed_downloads[WATCHES];  // samples, of those whose whole was hashed
static struct Repeats { uint64_t place, key, count; } repeats[REPEATS];
static unsigned places;

static uint64_t hash_pieces(const uint8_t *bytes, uint64_t size) {
  if (size <= SMALL) return XXH3_64bits(bytes, size) | 1;
  uint8_t pieces[PIECES][PIECE];
  for (uint64_t i = 0; i < PIECES; i++)
    memcpy(pieces[i], bytes + (size - PIECE) * i / (PIECES - 1), PIECE);
  return XXH3_64bits_withSeed(pieces, sizeof pieces, size) | 1;
}

// Two places that shared a slot would keep resetting each other's count.
static struct Repeats *repeats_of(uint64_t place) {
  if (places == REPEATS / 2) {
    memset(repeats, 0, sizeof repeats);
    places = 0;
  }
  size_t at = hash_mix(0, place) % REPEATS;
  while (repeats[at].count && repeats[at].place != place) at = (at + 1) % REPEATS;
  places += !repeats[at].count;
  return &repeats[at];
}

// The second and third time in a row, then the 16th, the 64th and so on.
static bool is_due(uint64_t place, uint64_t key) {
  struct Repeats *slot = repeats_of(place);
  if (slot->key != key) *slot = (struct Repeats){place, key, 0};
  uint64_t count = ++slot->count;
  return count == 2 || count == 3 || (count > 4 && !(count & (count - 1)) && count % 3 == 1);
}

static uint64_t hash_whole_if_due(const LogContent *content, uint64_t place) {
  if (content->bytes <= SMALL) return content->sample;
  uint64_t start = now_ns(), *downloaded = &hashed_downloads[content->sample / 2 % WATCHES];
  bool due = is_due(place, content->is_download ? content->bytes : content->sample);
  if (!content->is_download && *downloaded == content->sample) due = true;
  if (!first_ns) first_ns = start;
  bool affordable = whole_ns <= FREE_NS + (start - first_ns) / SHARE_OF_RUN;
  if (*downloaded == content->sample) *downloaded = 0;
  if (!due || !affordable || content->bytes > LARGEST_WHOLE) return 0;
  uint64_t hash = XXH3_64bits(as_pointer(content->address), content->bytes) | 1;
  whole_ns += now_ns() - start;
  if (content->is_download) *downloaded = content->sample;
  return hash;
}

// `place` tells repeats apart: an upload's site and destination, or the site that completes a
// download.
static void hash_and_attach(LogContent *content, uint64_t place) {
  content->sample = hash_pieces(as_pointer(content->address), content->bytes);
  content->whole = hash_whole_if_due(content, place);
  call_attach(LOG_CONTENT, content, sizeof *content);
}

// Pinned memory also goes away with its context, or by munmap, and we see neither.
// The C library's msync() is a cancellation point.
static bool still_readable(const LogContent *content) {
  unsigned type;
  uint64_t page = content->address & -(uint64_t)getpagesize();
  return DRIVER_CALL(cuPointerGetAttribute, &type, DRIVER_POINTER_ATTRIBUTE_MEMORY_TYPE,
                     content->address) == 0 &&
         syscall(SYS_msync, page, content->address + content->bytes - page, MS_ASYNC) == 0;
}

static void drop(Watch *watch) {
  watch->content.address = 0;
  watch_count--;
}

static void start_watching(const ProbeCall *call, const LogContent *content) {
  Watch *slot = &watches[0];
  for (Watch *watch = watches; watch < watches + WATCHES && slot->content.address; watch++)
    if (!watch->content.address || watch->content.ticket < slot->content.ticket) slot = watch;
  if (!slot->content.address) watch_count++;
  *slot = (Watch){*content, call->stream, 0};
}

static void check_upload(Watch *watch) {
  const LogContent *content = &watch->content;
  bool readable = still_readable(content);
  bool changed =
      readable && hash_pieces(as_pointer(content->address), content->bytes) != content->sample;
  if (changed) call_attach(LOG_REWRITTEN, &content->ticket, sizeof content->ticket);
  if (changed || !readable || ++watch->checks == MAX_CHECKS) drop(watch);
}

static bool overlaps(const Watch *watch, uint64_t address, uint64_t bytes) {
  const LogContent *content = &watch->content;
  return address < content->address + content->bytes && content->address < address + bytes;
}

// With `bytes` 0, every watched upload.
static void check_uploads(uint64_t address, uint64_t bytes) {
  for (Watch *watch = watches; watch < watches + WATCHES; watch++) {
    if (!watch->content.address || watch->content.is_download) continue;
    if (bytes && !overlaps(watch, address, bytes)) continue;
    check_upload(watch);
    if (bytes && watch->content.address) drop(watch);  // the new copy takes over
  }
}

// After a wait: an event may stand for any stream, so its downloads are taken as done, at worst
// with a hash that matches nothing.
static void settle(const ProbeCall *wait) {
  Op op = wait->record.head.op;
  bool by_event = op == OP_EVENT_SYNC || op == OP_EVENT_QUERY;
  for (Watch *watch = watches; watch < watches + WATCHES; watch++) {
    LogContent *content = &watch->content;
    bool covered = !by_event && (op == OP_CONTEXT_SYNC || watch->stream == wait->stream);
    if (!content->address || !(covered || (by_event && content->is_download))) continue;
    if (content->is_download && still_readable(content))
      hash_and_attach(content, wait->record.head.value);
    drop(watch);
  }
}

static bool copy_may_wait(const LogCall *copy) {
  return !(copy->flags & CALL_ASYNC) || copy->dst_kind == MEMORY_PAGEABLE;
}

static void note_copy(const ProbeCall *call) {
  const LogCall *copy = &call->record;
  bool download = is_host_memory(copy->dst_kind);
  if (download == is_host_memory(copy->src_kind) || copy->flags & CALL_STRIDED || !copy->bytes)
    return;
  bool in_flight = copy->flags & CALL_ASYNC &&
                   (download ? copy->dst_kind : copy->src_kind) == MEMORY_PINNED &&
                   (download || !(copy->flags & CALL_SOURCE_READ));
  LogContent content = {download ? copy->dst : copy->src, copy->bytes, 0, 0, 0, download};
  if (in_flight) content.ticket = ++tickets;
  uint64_t place = hash_mix(copy->head.value, download ? 0 : copy->dst << 16);
  if (!(in_flight && download)) hash_and_attach(&content, place);
  if (in_flight) start_watching(call, &content);
}

void content_before(ProbeCall *call) {
  const LogCall *record = &call->record;
  bool is_copy = record->head.op == OP_COPY, is_free = record->head.op == OP_FREE;
  if (!watch_count || !(is_copy || is_free || call_is_wait(call))) return;
  uint64_t start = now_ns();
  pthread_mutex_lock(&lock);
  if (!is_copy || copy_may_wait(record) || record->flags & CALL_SYNC_MEMOPS)
    check_uploads(0, 0);
  else if (record->src_kind == MEMORY_PINNED && record->bytes)
    check_uploads(record->src, record->bytes);
  for (int i = 0; is_free && record->dst_kind == MEMORY_PINNED && i < WATCHES; i++)
    if (watches[i].content.address) drop(&watches[i]);
  pthread_mutex_unlock(&lock);
  attach_overhead(now_ns() - start, 0);
}

void content_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  Op op = record->head.op;
  bool is_query = op == OP_STREAM_QUERY || op == OP_EVENT_QUERY;
  bool has_host_side =
      op == OP_COPY && (is_host_memory(record->dst_kind) || is_host_memory(record->src_kind));
  if (!call_ran(call) || !(has_host_side || (watch_count && (is_query || call_is_wait(call)))))
    return;
  uint64_t start = now_ns();
  pthread_mutex_lock(&lock);
  if (is_query) check_uploads(0, 0);
  if (has_host_side)
    note_copy(call);
  else
    settle(call);
  pthread_mutex_unlock(&lock);
  attach_overhead(0, now_ns() - start);
}

void content_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  memset(watches, 0, sizeof watches);
  watch_count = 0;
  places = REPEATS / 2;
}
