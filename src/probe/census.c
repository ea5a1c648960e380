// In a server or an event loop, the sampler also looks at the threads that queue no GPU work, and
// at suspended coroutines. Which of them hold a request is for the command to say.
#include "log/census.h"

#include "probe/connections.h"
#include "probe/python_memory.h"
#include "probe/sampler.h"
#include "probe/threads.h"

enum {
  MAX_THREADS = 96,
  MAX_PYTHON_THREADS = MAX_THREADS - MAX_WATCHED,
  SURVEY_NS = 20 * 1000 * 1000,   // between two looks at a process that may not be a server
  REPEAT_NS = 250 * 1000 * 1000,  // between two records, at most
};

typedef struct {
  pid_t tid;
  uintptr_t python_state, python_root;
  const Thread *thread;  // NULL unless it is watched
  uint64_t cpu_ns, socket;
  LogCensusEntry entry;
} Member;

static struct {
  bool wanted, has_event_loop;
  uint64_t last_ns, logged_ns;
  Member members[MAX_THREADS];
  unsigned member_count;
  uint32_t coroutines[MAX_CENSUS_ENTRIES - MAX_THREADS];
  unsigned coroutine_count;
  LogCensusEntry logged[MAX_CENSUS_ENTRIES];
  unsigned logged_count;
  Connections connections;
} census;

static unsigned list_members(const Watched *watched, Member *members) {
  PythonThread python[MAX_PYTHON_THREADS];
  unsigned count = python_threads(python, MAX_PYTHON_THREADS), python_count = count;
  for (unsigned i = 0; i < count; i++)
    members[i] = (Member){python[i].tid, .python_state = python[i].state};
  for (const Watched *one = watched; one < watched + MAX_WATCHED; one++) {
    if (!one->thread) continue;
    unsigned at = 0;
    while (at < python_count && members[at].tid != one->tid) at++;
    if (at == python_count)
      members[at = count++] = (Member){one->tid, .python_state = one->python_state};
    members[at].thread = one->thread;
  }
  return count;
}

// A thread that has used no time since the last look is still where it was. Returns whether it has.
static bool look_at(Member *member) {
  member->cpu_ns = thread_cpu_ns(member->tid);
  for (const Member *old = census.members; old < census.members + census.member_count; old++) {
    if (old->tid != member->tid) continue;
    member->python_root = old->python_root;
    if (!member->cpu_ns || old->cpu_ns != member->cpu_ns || !old->entry.node) break;
    member->entry = old->entry;
    member->socket = old->socket;
    return false;
  }
  SystemCall call;
  LogSample sample = {.state = thread_state_read(member->tid, &call)};
  // The first walk only learns the outermost frame.
  for (int i = member->python_root != 0; census.wanted && member->python_state && i < 2; i++)
    sample_python(member->python_state, &member->python_root, &sample);
  if (census.wanted && !member->python_state)
    sample.node = sample_native(&member->thread->last_call, call.stack_pointer);
  member->socket = member->thread ? call_socket(&call) : 0;
  member->entry = (LogCensusEntry){
      sample.node, sample.state,
      (call_listens(&call) ? CENSUS_LISTENS : 0) | (call_reads(&call) ? CENSUS_READS : 0) |
          (call_is_event_loop(&call) && member->python_state ? CENSUS_EVENT_LOOP : 0) |
          (sample.collecting ? CENSUS_COLLECTING : 0)};
  return true;
}

static uint64_t returned_ns(const Member *member) {
  return __atomic_load_n(&member->thread->returned_ns, __ATOMIC_RELAXED);
}

static void mark_feeders(Member *members, unsigned count) {
  Member *latest = NULL;
  for (Member *member = members; member < members + count; member++) {
    member->entry.flags &= ~(CENSUS_FEEDS | CENSUS_LATEST);
    if (!member->thread || !member->thread->feeds) continue;
    member->entry.flags |= CENSUS_FEEDS;
    if (connection_is_served(&census.connections, member->socket))
      member->entry.flags |= CENSUS_LISTENS;
    if (!latest || returned_ns(member) > returned_ns(latest)) latest = member;
  }
  if (latest) latest->entry.flags |= CENSUS_LATEST;
}

// A rank of a training job listens too, but in threads of its libraries, and feeds from its first.
static bool shows_server(const Member *member) {
  unsigned flags = member->entry.flags;
  if (flags & CENSUS_LISTENS) return true;
  if (!member->thread || !(flags & CENSUS_FEEDS)) return false;
  return (flags & CENSUS_EVENT_LOOP) || ((flags & CENSUS_READS) && python_listens()) ||
         (process_listens() && member->python_state && !member->thread->python.main_thread);
}

static void follow_coroutines(const Member *members, unsigned count, bool loop_ran, bool any_ran) {
  census.has_event_loop |= loop_ran;
  if (!census.has_event_loop || !any_ran) return;
  if (loop_ran) coroutines_find_new();
  for (const Member *member = members; loop_ran && member < members + count; member++) {
    if (member->thread && (member->entry.flags & CENSUS_EVENT_LOOP))
      coroutines_adopt(&member->thread->python.own);
  }
  census.coroutine_count = coroutines_list(census.coroutines, MAX_CENSUS_ENTRIES - MAX_THREADS);
}

static void log_census(uint64_t now, uint64_t before) {
  _Alignas(LogCensus) uint8_t room[sizeof(LogCensus) + sizeof census.logged];
  LogCensus *record = (void *)room;
  *record = (LogCensus){now, before};
  unsigned count = 0;
  for (unsigned i = 0; i < census.member_count; i++) {
    const LogCensusEntry *entry = &census.members[i].entry;
    bool again = false;
    for (unsigned j = 0; j < count; j++)
      again |= !memcmp(&record->entries[j], entry, sizeof *entry);
    if (!again) record->entries[count++] = *entry;
  }
  for (unsigned i = 0; i < census.coroutine_count; i++)
    record->entries[count++] =
        (LogCensusEntry){census.coroutines[i], THREAD_BLOCKED, CENSUS_SUSPENDED};
  size_t size = count * sizeof *record->entries;
  if (count == census.logged_count && memcmp(record->entries, census.logged, size) == 0 &&
      now - census.logged_ns < REPEAT_NS)
    return;
  memcpy(census.logged, record->entries, size);
  census.logged_count = count;
  census.logged_ns = now;
  log_write(LOG_CENSUS, record, sizeof *record + size);
}

void census_take(const Watched *watched) {
  static Member members[MAX_THREADS];
  uint64_t now = now_ns(), before = census.last_ns;
  if (!census.wanted && now - before < SURVEY_NS) return;
  census.last_ns = now;
  unsigned count = list_members(watched, members);
  bool loop_ran = false, any_ran = false;
  for (Member *member = members; member < members + count; member++) {
    bool ran = (census.wanted || member->thread || process_listens()) && look_at(member);
    any_ran |= ran;
    loop_ran |= ran && (member->entry.flags & CENSUS_EVENT_LOOP);
  }
  mark_feeders(members, count);
  memcpy(census.members, members, count * sizeof *members);
  census.member_count = count;
  if (census.wanted) {
    follow_coroutines(members, count, loop_ran, any_ran);
    log_census(now, before);
  }
  for (unsigned i = 0; i < count && !census.wanted; i++) census.wanted = shows_server(&members[i]);
}

void census_forked(void) {
  memset(&census, 0, sizeof census);
}
