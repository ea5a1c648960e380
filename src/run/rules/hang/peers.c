// All members of a communicator must make the same calls in the same order. A host runs ahead of
// its device, so the collective that holds them up is the first on which they differ, or that some
// have not called. A rank that is absent from one because it waits in another is not the cause.
#include <string.h>

#include "run/rules/hang/still.h"

typedef struct {
  guint still;
  const PulseCommunicator *communicator;
} Member;

// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is being declared
#define FOR_MEMBERS(member, members)                         \
  for (const Member *member = (const void *)(members)->data; \
       member < (const Member *)(const void *)(members)->data + (members)->len; member++)
#define FOR_COMMUNICATORS(one, still)                               \
  for (const PulseCommunicator *one = (still)->pulse.communicators; \
       one < (still)->pulse.communicators + PULSE_COMMUNICATORS; one++)
// NOLINTEND(bugprone-macro-parentheses)

bool stills_share_communicator(const Still *a, const Still *b) {
  FOR_COMMUNICATORS(first, a) {
    FOR_COMMUNICATORS(second, b) {
      if (first->identity && first->identity == second->identity) return true;
    }
  }
  return false;
}

static const PulseCall *call_at(const PulseCommunicator *communicator, uint64_t sequence) {
  const PulseCall *call = &communicator->calls[sequence % PULSE_CALLS];
  return sequence && call->sequence == sequence ? call : NULL;
}

static bool calls_agree(const PulseCall *a, const PulseCall *b) {
  return a->kind == b->kind && a->bytes == b->bytes && a->peer == b->peer;
}

static bool calls_repeat(const PulseCall *a, const PulseCall *b) {
  return calls_agree(a, b) && a->stack.first == b->stack.first;
}

// Whether the call before it was followed by another one last time.
static bool breaks_habit(const PulseCommunicator *communicator, uint64_t sequence) {
  const PulseCall *before = call_at(communicator, sequence - 1), *earlier;
  for (uint64_t at = sequence - 2; before && (earlier = call_at(communicator, at)); at--) {
    const PulseCall *next = call_at(communicator, at + 1);
    if (calls_repeat(earlier, before)) return !calls_repeat(next, call_at(communicator, sequence));
  }
  return false;
}

static void set_role(Peer *peers, guint still, PeerRole role, const PulseCall *call) {
  peers[still].role = role;
  if (call) peers[still] = (Peer){role, *call, true, true};
}

// The call of the most members is the right one; among equals, the one that was to be expected.
static bool find_difference(const GArray *members, uint64_t sequence, Peer *peers) {
  const PulseCall *right = NULL;
  guint best = 0;
  bool differ = false;
  FOR_MEMBERS(member, members) {
    const PulseCall *call = call_at(member->communicator, sequence);
    differ |= call && right && !calls_agree(call, right);
    if (call && !right) right = call;
  }
  if (!differ) return false;
  FOR_MEMBERS(member, members) {
    const PulseCall *call = call_at(member->communicator, sequence);
    guint score = call && !breaks_habit(member->communicator, sequence);
    FOR_MEMBERS(other, members) {
      const PulseCall *theirs = call_at(other->communicator, sequence);
      score += call && theirs && calls_agree(call, theirs) ? 2 : 0;
    }
    if (score > best) right = call;
    best = MAX(best, score);
  }
  FOR_MEMBERS(member, members) {
    const PulseCall *call = call_at(member->communicator, sequence);
    if (call)
      set_role(peers, member->still, calls_agree(call, right) ? PEER_WAITS : PEER_DIFFERS, call);
  }
  return true;
}

static bool find_in_collectives(const GArray *members, Peer *peers) {
  uint64_t fewest = UINT64_MAX, most = 0;
  FOR_MEMBERS(member, members) {
    fewest = MIN(fewest, member->communicator->count);
    most = MAX(most, member->communicator->count);
  }
  for (uint64_t back = MIN(fewest, PULSE_CALLS); back-- > 0;)
    if (find_difference(members, fewest - back, peers)) return true;
  if (fewest == most) return false;
  FOR_MEMBERS(member, members) {
    const PulseCall *call = call_at(member->communicator, fewest + 1);
    PulseCall forgotten = {fewest + 1, .kind = UINT32_MAX};
    bool absent = member->communicator->count == fewest;
    set_role(peers, member->still, absent ? PEER_ABSENT : PEER_WAITS,
             absent ? NULL
             : call ? call
                    : &forgotten);
  }
  return true;
}

static uint64_t answers_to(const PulseCommunicator *answering, const PulseCall *call, int caller) {
  for (const PulseCall *pair = answering->pairs; pair < answering->pairs + PULSE_PEERS; pair++) {
    if (!pair->sequence) return 0;
    if (pair->peer == caller && pair->kind != call->kind) return pair->sequence;
  }
  return UINT64_MAX;  // it has too many peers to say
}

static bool find_in_pair(const Member *member, const Member *other, Peer *peers) {
  const PulseCommunicator *own = member->communicator;
  for (const PulseCall *pair = own->pairs; pair < own->pairs + PULSE_PEERS; pair++) {
    if (pair->peer != other->communicator->rank ||
        pair->sequence <= answers_to(other->communicator, pair, own->rank))
      continue;
    PulseCall first = *pair;
    first.sequence = answers_to(other->communicator, pair, own->rank) + 1;
    set_role(peers, other->still, PEER_ABSENT, NULL);
    set_role(peers, member->still, PEER_WAITS, &first);
    return true;
  }
  return false;
}

// The last call of each member that is making the communicator, or whose device is behind. If the
// whole job is there, those that don't know the communicator are the absent ones.
static bool find_unanswered(const GPtrArray *stills, const GArray *members, Peer *peers) {
  guint waiting = 0, size = g_array_index(members, Member, 0).communicator->size;
  g_autofree bool *is_member = g_new0(bool, stills->len);
  bool first_call = true;
  FOR_MEMBERS(member, members) {
    const PulseCommunicator *own = member->communicator;
    const Still *still = stills->pdata[member->still];
    PulseCall joins = {.kind = PULSE_JOINS, .stack = own->joined_at};
    const PulseCall *call = own->joining ? &joins : call_at(own, own->count);
    is_member[member->still] = true;
    first_call &= own->count <= 1;
    if (!call || !(own->joining || still->pulse.snapshot.device_is_behind)) continue;
    set_role(peers, member->still, PEER_WAITS, call);
    waiting++;
  }
  const Still *any = stills->pdata[0];
  bool whole = members->len < size && size == stills->len &&
               (first_call || any->pulse.head.rank.size == (int)size);
  for (guint i = 0; waiting && whole && i < stills->len; i++)
    if (!is_member[i]) set_role(peers, i, PEER_ABSENT, NULL);
  return waiting;
}

// Each is an array of Member; the communicator that was used last comes first.
static int latest_first(const void *a, const void *b) {
  const Member *first = &g_array_index(*(GArray *const *)a, Member, 0);
  const Member *second = &g_array_index(*(GArray *const *)b, Member, 0);
  if (first->still != second->still) return first->still < second->still ? -1 : 1;
  return (first->communicator->used_ns < second->communicator->used_ns) -
         (first->communicator->used_ns > second->communicator->used_ns);
}

static GPtrArray *communicators_of(const GPtrArray *stills) {
  GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  g_autoptr(GHashTable) by_identity = g_hash_table_new(g_int64_hash, g_int64_equal);
  for (guint i = 0; i < stills->len; i++) {
    FOR_COMMUNICATORS(one, (const Still *)stills->pdata[i]) {
      if (!one->identity) continue;
      GArray *members = g_hash_table_lookup(by_identity, &one->identity);
      if (!members) {
        g_ptr_array_add(all, members = g_array_new(FALSE, FALSE, sizeof(Member)));
        g_hash_table_insert(by_identity, (void *)&one->identity, members);
      }
      g_array_append_vals(members, &(Member){i, one}, 1);
    }
  }
  g_ptr_array_sort(all, latest_first);
  return all;
}

static void add_meeting(GArray *meetings, Peer **peers, const GArray *members, guint count) {
  int size = g_array_index(members, Member, 0).communicator->size;
  g_array_append_vals(meetings, &(Meeting){*peers, MAX(size - (int)members->len, 0)}, 1);
  *peers = g_new0(Peer, count);
}

// The first `*proven` have a member that is absent or differs.
static GArray *meetings_of(const GPtrArray *stills, guint *proven) {
  g_autoptr(GPtrArray) all = communicators_of(stills);
  GArray *meetings = g_array_new(FALSE, FALSE, sizeof(Meeting));
  Peer *peers = g_new0(Peer, stills->len);
  for (guint i = 0; i < all->len; i++) {
    const GArray *members = all->pdata[i];
    if (find_in_collectives(members, peers)) add_meeting(meetings, &peers, members, stills->len);
    FOR_MEMBERS(member, members) {
      if (!member->communicator->pairs->sequence) continue;
      FOR_MEMBERS(other, members) {
        if (find_in_pair(member, other, peers)) add_meeting(meetings, &peers, members, stills->len);
      }
    }
  }
  *proven = meetings->len;
  for (guint i = 0; i < all->len; i++) {
    if (find_unanswered(stills, all->pdata[i], peers))
      add_meeting(meetings, &peers, all->pdata[i], stills->len);
  }
  g_free(peers);
  return meetings;
}

// What a process that has no call in the chosen meeting is in, or called last.
static void add_other_calls(Meeting *chosen, const GPtrArray *stills, const Peer *waits) {
  for (guint i = 0; i < stills->len; i++) {
    Peer *peer = &chosen->peers[i];
    if (!peer->has_call && waits[i].has_call) *peer = (Peer){peer->role, waits[i].call, true, true};
    uint64_t latest_ns = 0;
    FOR_COMMUNICATORS(one, (const Still *)stills->pdata[i]) {
      const PulseCall *last = call_at(one, one->count);
      if (peer->call_is_pending || !one->identity || !last || one->used_ns < latest_ns) continue;
      *peer = (Peer){peer->role, *last, true, false};
      latest_ns = one->used_ns;
    }
  }
}

static int weight_of(const Meeting *meeting, const Peer *waits, guint count) {
  int weight = 1;
  for (guint i = 0; i < count; i++) {
    if (meeting->peers[i].role == PEER_DIFFERS) return 4;
    if (meeting->peers[i].role == PEER_ABSENT) weight = MAX(weight, waits[i].has_call ? 2 : 3);
  }
  return weight;
}

Meeting meeting_find(const GPtrArray *stills) {
  guint proven = 0, count = stills->len;
  g_autoptr(GArray) meetings = meetings_of(stills, &proven);
  Meeting *all = (void *)meetings->data, chosen = {g_new0(Peer, count), 0};
  g_autofree Peer *waits = g_new0(Peer, count);
  for (guint i = 0; i < proven; i++) {
    for (guint j = 0; j < count; j++)
      if (all[i].peers[j].role == PEER_WAITS) waits[j] = all[i].peers[j];
  }
  int most = 0;
  for (guint i = 0; i < meetings->len; i++) {
    int weight = weight_of(&all[i], waits, count);
    Meeting other = weight > most ? chosen : all[i];
    if (weight > most) chosen = all[i];
    most = MAX(most, weight);
    g_free(other.peers);
  }
  // Of the ranks that are absent, those that wait elsewhere are not to blame if any other is.
  for (guint i = 0; most == 3 && i < count; i++)
    if (chosen.peers[i].role == PEER_ABSENT && waits[i].has_call)
      chosen.peers[i].role = PEER_UNCONCERNED;
  add_other_calls(&chosen, stills, waits);
  return chosen;
}
