// A socket or a queue that a training loop waits for looks just like a server's. So a process is a
// server only if its GPU work comes with requests: it is queued under a frame that handles one, or
// while another thread or coroutine is in such a frame. Without a known framework, those frames are
// the functions that start anew with each connection; failing that too, it is a server if the
// thread that feeds the GPU also waits for connections, and trains no model.
#include "run/timeline/requests.h"

#include "log/census.h"
#include "run/symbols/known_code.h"
#include "run/timeline/steps.h"

typedef struct {
  const Process *process;
  Samples *samples;
  GHashTable *feeding;   // the user's Python functions that lead to the main loop's work
  GHashTable *handlers;  // those that were found to serve a connection
  bool has_handlers;     // some frame is known to handle a request
  bool handlers_feed;    // and the GPU's work is queued under it
} Server;

static const LogCensus *census_at(const Server *server, guint index) {
  return log_payload(server->process->censuses->pdata[index]);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared
#define FOR_ENTRIES(entry, server, index)                               \
  for (const LogCensusEntry *entry = census_at(server, index)->entries; \
       entry < census_end((server)->process->censuses->pdata[index]); entry++)
// NOLINTEND(bugprone-macro-parentheses)

static const Whereabouts *place_of(const Server *server, const LogCensusEntry *entry) {
  static const Whereabouts nowhere = {.place.owner = OWNER_USER};
  return entry->node ? sample_whereabouts(server->samples, entry->node) : &nowhere;
}

static void *function_key(const LogPythonFrame *frame) {
  return GSIZE_TO_POINTER((uint64_t)frame->path << 32 | frame->function);
}

static bool is_in_any(const Server *server, uint32_t id, GHashTable *functions) {
  while (id && g_hash_table_size(functions)) {
    const LogSampleNode *node = server->process->nodes->pdata[id];
    if (g_hash_table_contains(functions, function_key(&node->python))) return true;
    id = node->caller;
  }
  return false;
}

static bool is_feeding_coroutine(const Server *server, const LogCensusEntry *entry) {
  return (entry->flags & CENSUS_SUSPENDED) && is_in_any(server, entry->node, server->feeding);
}

static bool holds_request(const Server *server, const LogCensusEntry *entry) {
  unsigned traits = place_of(server, entry)->traits;
  if (traits & CODE_AWAITS_REQUEST) return false;
  if (traits & CODE_HANDLES_REQUEST) return true;
  if ((traits & CODE_READS_STREAM) || (entry->flags & CENSUS_READS)) return false;
  if ((traits & CODE_SERVES_CONNECTION) || is_in_any(server, entry->node, server->handlers))
    return true;
  return !server->has_handlers && is_feeding_coroutine(server, entry) &&
         !(server->process->serves && (traits & CODE_AWAITS_QUEUE));
}

static bool any_request(const Server *server, guint index) {
  FOR_ENTRIES(entry, server, index) {
    if (holds_request(server, entry)) return true;
  }
  return false;
}

// The last census that is not after the time, or the first. Times are asked for in order.
static guint advance(const Server *server, guint index, uint64_t time_ns) {
  while (index + 1 < server->process->censuses->len &&
         census_at(server, index + 1)->time_ns <= time_ns)
    index++;
  return index;
}

static bool feeder_listens(const Server *server, guint index) {
  unsigned all = 0;
  FOR_ENTRIES(entry, server, index) {
    all |= entry->flags;
    if (entry->flags & CENSUS_LATEST) return entry->flags & CENSUS_LISTENS;
  }
  return all & CENSUS_LISTENS;
}

static void note_feeding(Server *server, uint32_t id) {
  const Site *site = process_site(server->process, id);
  for (unsigned i = 0; i < site->record->python_count; i++) {
    if (owner_of(python_frame_traits(server->process, &site->python[i])) == OWNER_USER)
      g_hash_table_add(server->feeding, function_key(&site->python[i]));
  }
}

typedef struct {
  double all, under_handler, beside_request;
  bool trains;
} WorkCounts;

// A census may miss a short request, so the next one counts too, if it comes at once.
static WorkCounts count_work(Server *server) {
  enum { SURVEYED = 1 << 18 };
  const Process *process = server->process;
  const Loop *loop = process_loop(process, process->main_loop);
  g_autofree unsigned *traits = g_new0(unsigned, process->sites->len);
  g_autofree bool *seen = g_new0(bool, process->sites->len);
  WorkCounts work = {0};
  guint index = 0;
  for (Cursor cursor = cursor_start(process);
       work.all < SURVEYED && cursor_next(&cursor) && cursor.event.index < loop->end_event;) {
    const Event *event = &cursor.event;
    if (event->index < loop->first_event || !op_is_work(event->op)) continue;
    if (!seen[event->site]) {
      seen[event->site] = true;
      traits[event->site] = site_python_traits(process, event->site);
      note_feeding(server, event->site);
    }
    work.all++;
    work.trains |= traits[event->site] & (CODE_BACKWARD | CODE_OPTIMIZER);
    work.under_handler += !!(traits[event->site] & (CODE_HANDLES_REQUEST | CODE_SERVES_CONNECTION));
    if (!server->has_handlers) continue;
    index = advance(server, index, event->start_ns);
    work.beside_request +=
        any_request(server, index) ||
        any_request(server, advance(server, index, event->start_ns + SAMPLE_PERIOD_NS));
  }
  return work;
}

// The outermost of the user's Python functions in the stack, or NULL.
static void *root_of(const Server *server, uint32_t id) {
  void *root = NULL;
  for (const LogSampleNode *node; id; id = node->caller) {
    node = server->process->nodes->pdata[id];
    if (node->is_python &&
        owner_of(python_frame_traits(server->process, &node->python)) == OWNER_USER)
      root = function_key(&node->python);
  }
  return root;
}

typedef struct {
  guint last, starts;  // the last census that has it, plus 1; and how often it was new
} Life;

// A coroutine that feeds the GPU is missing from the suspended ones whenever it runs.
static void find_handlers(Server *server) {
  guint enough = server->process->serves ? 1 : MIN_STEPS;
  g_autoptr(GHashTable) lives = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  for (guint i = 0; i < server->process->censuses->len; i++) {
    FOR_ENTRIES(entry, server, i) {
      void *root =
          entry->flags & (CENSUS_FEEDS | CENSUS_LISTENS) ? NULL : root_of(server, entry->node);
      if (!root) continue;
      Life *life = g_hash_table_lookup(lives, root);
      if (!life) g_hash_table_insert(lives, root, life = g_new0(Life, 1));
      life->starts += life->last < i && !g_hash_table_contains(server->feeding, root);
      life->last = i + 1;
      if (life->starts >= enough || (place_of(server, entry)->traits & CODE_READS_STREAM))
        g_hash_table_add(server->handlers, root);
    }
  }
}

static bool has_handlers_of_its_own(Server *server) {
  find_handlers(server);
  server->has_handlers = g_hash_table_size(server->handlers);
  WorkCounts work = server->has_handlers ? count_work(server) : (WorkCounts){0};
  if (2 * work.beside_request > work.all) return true;
  g_hash_table_remove_all(server->handlers);
  return server->has_handlers = false;
}

static bool feeder_reads(const Server *server, guint index) {
  FOR_ENTRIES(entry, server, index) {
    if (entry->flags & CENSUS_LATEST)
      return (entry->flags & (CENSUS_READS | CENSUS_LISTENS | CENSUS_EVENT_LOOP)) == CENSUS_READS &&
             !holds_request(server, entry);
  }
  return false;
}

// A loop may get its data from a server in its own process. It then reads just while a request is
// being handled, where a worker would also wait between requests.
static bool feeder_is_client(const Server *server) {
  const Loop *loop = process_loop(server->process, server->process->main_loop);
  uint32_t first =
      g_array_index(loop->steps, uint32_t, MIN(loop->warm_steps, loop->steps->len - 1));
  Cursor warm = cursor_start(server->process);
  while (cursor_next(&warm) && warm.event.index < first) continue;
  double reading = 0, requests = 0, both = 0;
  for (guint i = 0; i + 1 < server->process->censuses->len; i++) {
    uint64_t from = MAX(census_at(server, i)->time_ns, warm.event.start_ns);
    uint64_t to = MIN(census_at(server, i + 1)->time_ns, loop->end_ns);
    bool reads = feeder_reads(server, i), request = any_request(server, i);
    double ns = to > from ? (double)(to - from) : 0;
    reading += reads ? ns : 0;
    requests += request ? ns : 0;
    both += reads && request ? ns : 0;
  }
  return 2 * both > requests && 2 * both > reading;
}

static bool is_server(Server *server) {
  enum { SOME = 8 };
  bool feeds_and_listens = false, listens = false, known = server->process->serves;
  for (guint i = 0; i < server->process->censuses->len; i++) {
    feeds_and_listens |= feeder_listens(server, i);
    FOR_ENTRIES(entry, server, i) {
      listens |= entry->flags & CENSUS_LISTENS;
      server->has_handlers |=
          place_of(server, entry)->traits & (CODE_HANDLES_REQUEST | CODE_SERVES_CONNECTION);
    }
  }
  WorkCounts work = count_work(server);
  server->handlers_feed = 2 * work.under_handler > work.all;
  server->has_handlers |= server->handlers_feed;
  if (server->has_handlers) {
    return known || server->handlers_feed ||
           work.beside_request > (work.trains ? 0.9 * work.all : work.all / SOME);
  }
  if (listens && !work.trains && has_handlers_of_its_own(server)) return true;
  // This stretch's requests may all have been too short for a census.
  server->has_handlers = known && !feeds_and_listens;
  return known || (feeds_and_listens && !work.trains);
}

// Who the GPU is waiting for, the likeliest last.
typedef enum {
  NOBODY,
  REQUEST_WAITS,  // for a lock or a worker
  FEEDER_WAITS,
  REQUEST_SUSPENDED,
  REQUEST_BLOCKED,
  FEEDER_BLOCKED,
  REQUEST_RUNS,
  FEEDER_RUNS,
  LATEST_FEEDER_RUNS,
} Claim;

// A worker that sleeps between looks at its queue holds nobody up, unless a request waits for it.
static Claim claim_of(const Server *server, const LogCensusEntry *entry, bool worker_is_awaited) {
  const Whereabouts *at = place_of(server, entry);
  bool request = holds_request(server, entry), latest = entry->flags & CENSUS_LATEST;
  bool feeds = (entry->flags & CENSUS_FEEDS) && (request || !server->handlers_feed) &&
               !(entry->flags & (CENSUS_LISTENS | CENSUS_EVENT_LOOP)) &&
               !(at->traits & CODE_AWAITS_REQUEST) && at->place.owner != OWNER_RUNTIME;
  if (!request && !feeds) return NOBODY;
  if (entry->flags & CENSUS_SUSPENDED) return REQUEST_SUSPENDED;
  if (entry->state == THREAD_RUNS)
    return !feeds ? REQUEST_RUNS : latest ? LATEST_FEEDER_RUNS : FEEDER_RUNS;
  bool blocked = entry->state == THREAD_BLOCKED && !(at->own_traits & CODE_AWAITS_THREAD);
  if (feeds && latest)
    return blocked && (request || worker_is_awaited) ? FEEDER_BLOCKED : FEEDER_WAITS;
  return !request ? NOBODY : blocked ? REQUEST_BLOCKED : REQUEST_WAITS;
}

// Without frames that show a request, a feeder is in one unless it waits for the next.
static bool is_at_work(const Server *server, const LogCensusEntry *entry, Claim claim) {
  if (holds_request(server, entry) || claim >= FEEDER_RUNS) return true;
  return claim != NOBODY && !server->has_handlers;
}

static LogSample sample_of(const LogCensusEntry *entry) {
  return (LogSample){.node = entry->node,
                     .state = entry->flags & CENSUS_SUSPENDED ? THREAD_SUSPENDED : entry->state,
                     .collecting = !!(entry->flags & CENSUS_COLLECTING)};
}

static LogSample server_sample(const Server *server, guint index) {
  bool awaited = false, at_work = false;
  FOR_ENTRIES(entry, server, index) {
    awaited |= holds_request(server, entry) &&
               (entry->state == THREAD_LOCKED || (entry->flags & CENSUS_SUSPENDED));
  }
  Claim best = NOBODY;
  LogSample sample = {0};
  FOR_ENTRIES(entry, server, index) {
    Claim claim = claim_of(server, entry, awaited);
    at_work |= is_at_work(server, entry, claim);
    if (claim <= best) continue;
    best = claim;
    sample = sample_of(entry);
  }
  return at_work ? sample : (LogSample){.state = THREAD_AWAITS_REQUEST};
}

static void add_in_order(GArray *samples, LogSample sample, uint64_t time_ns) {
  sample.time_ns = time_ns;
  if (!samples->len || g_array_index(samples, LogSample, samples->len - 1).time_ns < time_ns)
    g_array_append_val(samples, sample);
}

// The censuses begin only once a process has been seen to wait like a server. Where its feeder
// still is in the first, that one says what the wait was.
static LogSample early_sample(const Server *server, LogSample sample) {
  uint32_t python = sample.node ? sample_whereabouts(server->samples, sample.node)->python_node : 0;
  FOR_ENTRIES(entry, server, 0) {
    if ((entry->flags & CENSUS_LATEST) && entry->node == (python ?: sample.node))
      return server_sample(server, 0);
  }
  return sample;
}

static void add_server_samples(const Server *server, GArray *samples) {
  const GPtrArray *own = server->process->samples, *censuses = server->process->censuses;
  for (guint i = 0; i < own->len; i++) {
    const LogSample *sample = own->pdata[i];
    if (sample->time_ns >= census_at(server, 0)->time_ns) break;
    add_in_order(samples, early_sample(server, *sample), sample->time_ns);
  }
  for (guint i = 0; i < censuses->len; i++) {
    LogSample sample = server_sample(server, i);
    uint64_t from = census_at(server, i)->time_ns;
    uint64_t to = i + 1 < censuses->len ? census_at(server, i + 1)->before_ns : from;
    add_in_order(samples, sample, from);
    // A gap may start or end anywhere in between, but a night without requests has no gaps.
    uint64_t period = sample.state == THREAD_AWAITS_REQUEST ? UINT32_MAX : SAMPLE_PERIOD_NS;
    for (uint64_t at = from + period; at < MIN(to, from + 1000 * 1000 * 1000); at += period)
      add_in_order(samples, sample, at);
    add_in_order(samples, sample, to);
  }
}

// The newest coroutine that leads to GPU work; failing that, the newest of the user's.
static const LogCensusEntry *awaiting_coroutine(const Server *server, guint index, uint32_t node) {
  bool in_event_loop = false;
  const LogCensusEntry *found = NULL;
  FOR_ENTRIES(entry, server, index) {
    in_event_loop |= (entry->flags & CENSUS_EVENT_LOOP) && entry->node == node;
    if (!in_event_loop || !(entry->flags & CENSUS_SUSPENDED)) continue;
    if (is_feeding_coroutine(server, entry)) return entry;
    if (!found && place_of(server, entry)->place.owner == OWNER_USER) found = entry;
  }
  return found;
}

static void add_own_samples(const Server *server, GArray *samples) {
  guint index = 0;
  for (guint i = 0; i < server->process->samples->len; i++) {
    LogSample sample = *(const LogSample *)server->process->samples->pdata[i];
    // A census comes just after the samples of its round.
    index = advance(server, index, sample.time_ns + SAMPLE_PERIOD_NS / 2);
    uint32_t python =
        sample.node ? sample_whereabouts(server->samples, sample.node)->python_node : 0;
    const LogCensusEntry *coroutine = awaiting_coroutine(server, index, python ?: sample.node);
    if (coroutine) {
      sample.node = coroutine->node;
      sample.state = THREAD_SUSPENDED;
    }
    g_array_append_val(samples, sample);
  }
}

Requests requests_find(const Process *process, Samples *samples) {
  if (!process->censuses->len || process->main_loop < 0) return (Requests){0};
  g_autoptr(GHashTable) feeding = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) handlers = g_hash_table_new(NULL, NULL);
  Server server = {process, samples, feeding, .handlers = handlers};
  Requests requests = {is_server(&server) && (server.handlers_feed || !feeder_is_client(&server)),
                       g_array_new(FALSE, FALSE, sizeof(LogSample))};
  (requests.serves ? add_server_samples : add_own_samples)(&server, requests.samples);
  return requests;
}
