// One hang's finding. Ranks that do the same at the same line are named together.
#include <math.h>
#include <string.h>

#include "report/escape.h"
#include "report/files.h"
#include "report/writers.h"
#include "run/rules/hang/still.h"
#include "run/symbols/frame_names.h"

enum { MAX_GROUPS = 8, MAX_RANGES = 12, SHOWN_FRAMES = 12 };

// Processes that are alike.
typedef struct {
  GPtrArray *stills;
  const Peer *peer;
  const Stack *stack;  // may be NULL
  char *doing;
} Group;

static void group_free(void *element) {
  Group *group = element;
  g_ptr_array_unref(group->stills);
  g_free(group->doing);
  g_free(group);
}

static const PulseHead *head_at(const GPtrArray *stills, guint index) {
  return &((const Still *)stills->pdata[index])->pulse.head;
}

static int by_rank(const void *a, const void *b) {
  const PulseHead *first = &(*(Still *const *)a)->pulse.head,
                  *second = &(*(Still *const *)b)->pulse.head;
  if (first->rank.rank != second->rank.rank) return first->rank.rank - second->rank.rank;
  return (first->pid > second->pid) - (first->pid < second->pid);
}

static int number_of(const PulseHead *head) {
  return head->rank.size ? head->rank.rank : head->pid;
}

// "rank 1", "ranks 0, 2-7" or "process 4711"
static void append_names(GString *out, const GPtrArray *stills) {
  bool ranked = head_at(stills, 0)->rank.size, several = stills->len > 1;
  g_string_append(out, ranked    ? (several ? "ranks " : "rank ")
                       : several ? "processes "
                                 : "process ");
  guint first = 0;
  for (int ranges = 0; first < stills->len && ranges < MAX_RANGES; ranges++) {
    guint last = first;
    while (last + 1 < stills->len &&
           number_of(head_at(stills, last + 1)) - 1 == number_of(head_at(stills, last)))
      last++;
    g_string_append_printf(out, "%s%d", first ? ", " : "", number_of(head_at(stills, first)));
    if (last > first) g_string_append_printf(out, "-%d", number_of(head_at(stills, last)));
    first = last + 1;
  }
  if (first < stills->len) g_string_append_printf(out, " and %u more", stills->len - first);
}

static const char *name_of(const PulseCall *call) {
  return call->kind == PULSE_JOINS ? "ncclCommInitRank" : collective_name(call->kind);
}

static void append_call(GString *out, const PulseCall *call) {
  g_string_append(out, name_of(call));
  if (call->kind == PULSE_JOINS) return;
  g_string_append_printf(out, " #%" G_GUINT64_FORMAT, call->sequence);
  if (call->kind >= COLLECTIVE_COUNT) return;
  g_string_append_printf(out, " (%" G_GUINT64_FORMAT " bytes", call->bytes);
  if (call->peer >= 0)
    g_string_append_printf(out, ", %s %d", collective_is_pairwise(call->kind) ? "peer" : "root",
                           call->peer);
  g_string_append_c(out, ')');
}

static void append_state(GString *out, const Still *still) {
  const PulseThread *thread = still_thread(still);
  const char *call = thread ? still_call(still, thread) : NULL;
  if (call) {
    g_string_append_printf(out, "%s %s", strstr(call, "Query") ? "polling with" : "waiting in",
                           call);
    return;
  }
  g_string_append(out, still->pulse.head.verdict.exited    ? "gone"
                       : !thread                           ? "stopped"
                       : thread->state == THREAD_RUNS      ? "computing"
                       : thread->state == THREAD_LOCKED    ? "waiting for a lock or a thread"
                       : thread->state == THREAD_WANTS_GIL ? "waiting for the GIL"
                       : thread->state == THREAD_UNKNOWN   ? "on the host"
                       : thread->flags & CENSUS_SUSPENDED  ? "waiting at an `await`"
                       : thread->flags & CENSUS_READS ? "waiting for a socket, a pipe or a file"
                                                      : "asleep or blocked");
}

// A rank that differs stands at that call, and one that is gone at its last.
static const Stack *stack_for(Still *still, const Peer *peer) {
  const PulseThread *thread = still_thread(still);
  const Stack *now = thread ? still_stack(still, thread->stack) : NULL;
  const Stack *call = peer->has_call ? still_call_stack(still, peer->call.stack) : NULL;
  return call && (!now || peer->role == PEER_DIFFERS) ? call : now;
}

static char *doing_of(Still *still, const Peer *peer) {
  GString *out = g_string_new("");
  append_state(out, still);
  if (!peer->has_call) return g_string_free(out, FALSE);
  append_call(g_string_append(out, peer->call_is_pending ? ", in " : ", after "), &peer->call);
  const Stack *stack = still_call_stack(still, peer->call.stack);
  g_autofree char *place = stack ? frame_describe(&stack->frames[stack->place]) : NULL;
  if (place) g_string_append_printf(out, " from %s", place);
  return g_string_free(out, FALSE);
}

static GPtrArray *groups_of(const GPtrArray *stills, const Peer *peers, Group **group_of) {
  GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
  g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < stills->len; i++) {
    const Stack *stack = stack_for(stills->pdata[i], &peers[i]);
    g_autofree char *doing = doing_of(stills->pdata[i], &peers[i]);
    g_autofree char *place = stack ? frame_describe(&stack->frames[stack->place]) : NULL;
    g_autofree char *key = g_strdup_printf("%d %s %s", peers[i].role, doing, place ? place : "");
    Group *group = g_hash_table_lookup(by_key, key);
    if (!group) {
      group = g_new(Group, 1);
      *group = (Group){g_ptr_array_new(), &peers[i], stack, g_steal_pointer(&doing)};
      g_ptr_array_add(groups, group);
      g_hash_table_insert(by_key, g_steal_pointer(&key), group);
    }
    g_ptr_array_add(group->stills, stills->pdata[i]);
    group_of[i] = group;
  }
  return groups;
}

// Whether it holds itself up, rather than waiting for the device or for somebody's word.
static bool is_own_doing(const Still *still) {
  const PulseThread *thread = still_thread(still);
  return thread && !thread->call && still->pulse.head.verdict.in_loop &&
         thread->state != THREAD_LOCKED && !(thread->flags & CENSUS_READS);
}

static int guilt_of(const Group *group) {
  Still *still = group->stills->pdata[0];
  if (group->peer->role >= PEER_ABSENT) return 5 + (group->stack != NULL);
  if (!group->stack || still->pulse.head.verdict.exited) return 0;
  if (group->peer->role == PEER_WAITS || still->pulse.snapshot.device_is_behind ||
      still_awaits_peers(still))
    return 1;
  return is_own_doing(still) ? 4 : still->pulse.head.verdict.in_loop ? 3 : 2;
}

// Among equals, the odd ones out come first.
static int most_guilty_first(const void *a, const void *b) {
  const Group *first = *(Group *const *)a, *second = *(Group *const *)b;
  if (guilt_of(first) != guilt_of(second)) return guilt_of(second) - guilt_of(first);
  return (int)first->stills->len - (int)second->stills->len;
}

// Those with this role, and the call of the first.
static GPtrArray *with_role(const GPtrArray *stills, const Peer *peers, PeerRole role,
                            const PulseCall **call) {
  GPtrArray *found = g_ptr_array_new();
  for (guint i = 0; i < stills->len; i++) {
    if (peers[i].role != role) continue;
    if (!found->len) *call = &peers[i].call;
    g_ptr_array_add(found, stills->pdata[i]);
  }
  return found;
}

// A few among many are the ones to look at. The Stills are in order of rank.
static void append_unseen(GString *out, const GPtrArray *stills, int unseen) {
  int size = head_at(stills, 0)->rank.size;
  if (unseen > MIN((int)stills->len, MAX_RANGES) || unseen != size - (int)stills->len) {
    g_string_append_printf(out, "; of %d more of the job's ranks there is no record here", unseen);
    return;
  }
  g_string_append_printf(out, "; there is no record here of rank%s", unseen > 1 ? "s" : "");
  guint at = 0;
  for (int rank = 0, named = 0; rank < size && named < unseen; rank++) {
    while (at < stills->len && head_at(stills, at)->rank.rank < rank) at++;
    if (at == stills->len || head_at(stills, at)->rank.rank != rank)
      g_string_append_printf(out, "%s %d", named++ ? "," : "", rank);
  }
}

static void append_cause(GString *out, const GPtrArray *stills, const Peer *peers,
                         const Group *first, int unseen) {
  const PulseCall *awaited = NULL, *own = &first->peer->call;
  g_autoptr(GPtrArray) waiting = with_role(stills, peers, PEER_WAITS, &awaited);
  g_autoptr(GPtrArray) guilty = with_role(stills, peers, first->peer->role, &own);
  if (first->peer->role >= PEER_ABSENT && awaited) {
    append_names(out, guilty);
    if (first->peer->role == PEER_DIFFERS) append_call(g_string_append(out, " called "), own);
    g_string_append(out,
                    first->peer->role == PEER_DIFFERS ? " in place of " : " never arrived at ");
    append_call(out, awaited);
    append_names(g_string_append(out, ", which holds up "), waiting);
    if (first->peer->role != PEER_ABSENT) return;
    append_names(g_string_append(out, "; "), first->stills);
    append_state(g_string_append(out, first->stills->len > 1 ? " are " : " is "),
                 first->stills->pdata[0]);
    return;
  }
  if (stills->len > 1 || head_at(stills, 0)->rank.size)
    append_names(out, first->stills);
  else
    g_string_append(out, "the program");
  g_string_append_printf(out, " %s %s", first->stills->len > 1 ? "are" : "is", first->doing);
  uint32_t silent = head_at(first->stills, 0)->verdict.silent_rank;
  if (unseen && silent)
    g_string_append_printf(out, "; rank %u never arrived, and has made no CUDA call yet",
                           silent - 1);
  else if (unseen)
    append_unseen(out, stills, unseen);
  else if (first->peer->role == PEER_WAITS)
    g_string_append(out, "; every rank has called it");
}

static const char *hint_for(const Group *first, int unseen) {
  const Still *still = first->stills->pdata[0];
  if (first->peer->role == PEER_DIFFERS)
    return "make every rank call the same collectives, in the same order and with the same sizes";
  if (first->peer->role == PEER_ABSENT)
    return "make every rank reach each collective: look for a branch on the rank or on its data, "
           "and for loaders of different lengths";
  if (unseen && still->pulse.head.verdict.silent_rank)
    return "look at what that rank does before it first uses the GPU";
  if (unseen && !is_own_doing(still))
    return "a rank without a record may have exited, or be at work on another node; with "
           "--keep-log on each, `gpuguard report "
           "DIR...` puts them together";
  if (first->peer->role == PEER_WAITS) return "look at the network, and at NCCL_DEBUG=INFO";
  return still->pulse.snapshot.device_is_behind
             ? "look for a kernel that never ends, or give --hang more than the longest one takes"
             : "find what this line waits for, or give --hang more than the longest pause in the "
               "loop";
}

static json_t *stack_json(const Stack *stack) {
  json_t *frames = json_array();
  for (unsigned i = stack ? stack->count : 0; i-- > 0;) {
    const Frame *frame = &stack->frames[i];
    json_array_append_new(
        frames, json_pack("{s:o,s:i,s:o}", "path", json_text(path_shorten(frame->path)), "line",
                          frame->line, "function", json_text(frame->function)));
  }
  return frames;
}

static json_t *ranks_json(const GPtrArray *stills, const Peer *peers, Group *const *group_of) {
  static const char *const ROLES[] = {"none", "waits", "absent", "differs"};
  json_t *list = json_array();
  for (guint i = 0; i < stills->len; i++) {
    const PulseHead *head = head_at(stills, i);
    const PulseCall *call = &peers[i].call;
    json_t *collective =
        peers[i].has_call ? json_pack("{s:s,s:I,s:I,s:b}", "name", name_of(call), "sequence",
                                      (json_int_t)call->sequence, "bytes", (json_int_t)call->bytes,
                                      "pending", peers[i].call_is_pending)
                          : NULL;
    json_array_append_new(
        list, json_pack("{s:o*,s:i,s:o,s:s,s:o,s:o*,s:o}", "rank",
                        head->rank.size ? json_integer(head->rank.rank) : NULL, "pid", head->pid,
                        "host", json_text(head->rank.host), "role", ROLES[peers[i].role], "state",
                        json_text(group_of[i]->doing), "collective", collective, "stack",
                        stack_json(stack_for(stills->pdata[i], &peers[i]))));
  }
  return list;
}

static void append_stack(GString *out, const Stack *stack) {
  for (unsigned i = stack ? stack->count : 0; i-- > 0;) {
    const Frame *frame = &stack->frames[i];
    if (i >= SHOWN_FRAMES && frame->owner != OWNER_USER) continue;
    g_autofree char *place = frame_describe(frame);
    g_autofree char *function = function_label(frame);
    g_string_append_printf(out, "    %s%s%s\n", place, function ? ": " : "",
                           function ? function : "");
  }
}

// A deadlock has two sides, so the first process also shows its other threads that run the user's
// code.
static void append_other_threads(GString *out, Still *still) {
  const PulseSnapshot *snapshot = &still->pulse.snapshot;
  int shown = 0;
  for (const PulseThread *one = snapshot->threads; one < snapshot->threads + snapshot->thread_count;
       one++) {
    const Stack *stack = still_stack(still, one->stack);
    if (one == still_thread(still) || !stack || stack->frames[stack->place].owner != OWNER_USER ||
        shown++ >= MAX_GROUPS)
      continue;
    g_string_append_printf(out, "  its thread %d:\n", one->tid);
    append_stack(out, stack);
  }
}

static void describe_groups(Finding *finding, const GPtrArray *groups, GString *stacks) {
  for (guint i = 0; i < MIN(groups->len, MAX_GROUPS); i++) {
    const Group *group = groups->pdata[i];
    g_autoptr(GString) note = g_string_new("");
    append_names(note, group->stills);
    g_string_append_printf(note, ": %s", group->doing);
    const Frame *place = group->stack ? &group->stack->frames[group->stack->place] : NULL;
    if (i && place && !stacks) finding_add_trace(finding, place->path, place->line, note->str);
    if (!stacks) continue;
    g_string_append_printf(stacks, "%s\n", note->str);
    append_stack(stacks, group->stack);
    if (!i) append_other_threads(stacks, group->stills->pdata[0]);
  }
  if (stacks && groups->len > MAX_GROUPS)
    g_string_append_printf(stacks, "The JSON report has the stacks of the other ranks.\n");
}

static Finding *finding_for(const GPtrArray *groups) {
  for (guint i = 0; i < groups->len; i++) {
    const Group *group = groups->pdata[i];
    if (group->stack) return finding_on(group->stack, "hang", SEVERITY_ERROR);
  }
  Finding *finding = finding_new("hang", SEVERITY_ERROR, "<unknown>", 0);
  finding->extra = json_object();
  return finding;
}

Finding *hang_finding(GPtrArray *stills, bool is_final, GString *stacks) {
  g_ptr_array_sort(stills, by_rank);
  Meeting meeting = meeting_find(stills);
  g_autofree Peer *peers = meeting.peers;
  g_autofree Group **group_of = g_new(Group *, stills->len);
  g_autoptr(GPtrArray) groups = groups_of(stills, peers, group_of);
  g_ptr_array_sort(groups, most_guilty_first);
  const Group *first = groups->pdata[0];
  const PulseHead *head = head_at(first->stills, 0);
  int unseen =
      first->peer->role == PEER_WAITS ? meeting.unseen : MAX(head->rank.size - (int)stills->len, 0);
  double seconds =
      (double)(head->verdict.until_ns - MIN(head->verdict.from_ns, head->verdict.until_ns)) / 1e9;

  Finding *finding = finding_for(groups);
  GString *message = g_string_new("");
  g_string_printf(message, seconds < 10 ? "no progress for %.1f s" : "no progress for %.0f s",
                  seconds);
  g_string_append(message, head->verdict.ended == HANG_JOB_WENT_ON ? ", then the job went on: "
                           : head->verdict.ended                   ? ", then the job ended: "
                                                                   : ": ");
  append_cause(message, stills, peers, first, unseen);
  finding->message = g_string_free(message, FALSE);
  finding->hint = g_strdup(hint_for(first, unseen));
  // The ranks that are not seen may have had every reason to keep these waiting.
  bool unexplained = unseen && !head->verdict.silent_rank && first->peer->role < PEER_ABSENT &&
                     !is_own_doing(first->stills->pdata[0]);
  if (unexplained && (head->verdict.ended || !is_final)) finding->severity = SEVERITY_NOTE;
  json_object_update_new(
      finding->extra,
      json_pack("{s:f,s:b,s:o}", "seconds", round(seconds * 10) / 10, "ended",
                head->verdict.ended != 0, "ranks", ranks_json(stills, peers, group_of)));
  describe_groups(finding, groups, stacks);
  return finding;
}
