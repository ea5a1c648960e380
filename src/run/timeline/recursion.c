#include "run/timeline/recursion.h"

#include "log/hash.h"
#include "run/symbols/known_code.h"
#include "run/timeline/source_loops.h"

// The probe may have cut off the outer frames of a stack that has CUT_DEPTH or more.
enum { LEAST_DEPTH = 3, CUT_DEPTH = 100 };

static unsigned traits_at(const Process *process, const Site *site, unsigned index) {
  return site->record->python_count ? python_frame_traits(process, &site->python[index])
                                    : module_traits(process, site->native[index].module);
}

static void *key_at(const Site *site, unsigned index) {
  return GSIZE_TO_POINTER(site_frame_key(site, index));
}

static unsigned times_seen(GHashTable *counts, const Site *site, unsigned index) {
  return GPOINTER_TO_UINT(g_hash_table_lookup(counts, key_at(site, index)));
}

// A recursion inside a loop is usually part of that loop's step, as is any inside a model.
static bool makes_steps(const Process *process, const Site *site, bool in_loops,
                        GHashTable *counts) {
  unsigned depth = 0, frames = site_frame_count(site);
  g_hash_table_remove_all(counts);
  for (unsigned i = frames; i-- > 0;) {
    unsigned traits = traits_at(process, site, i), times = times_seen(counts, site, i) + 1;
    if (traits & CODE_MODEL) break;
    g_hash_table_insert(counts, key_at(site, i), GUINT_TO_POINTER(times));
    if (owner_of(traits) == OWNER_USER) depth = MAX(depth, times);
  }
  if (depth < LEAST_DEPTH || in_loops) return depth >= LEAST_DEPTH;
  for (unsigned i = frames; i-- > 0 && times_seen(counts, site, i) < LEAST_DEPTH;) {
    Frame frame = site_frame(process, site, i);
    SourceLoop loop = frame.owner != OWNER_RUNTIME ? source_loop_around(&frame) : (SourceLoop){0};
    if (loop.header && !loop.over_epochs) return false;
  }
  return true;
}

// The keys of the frames through which such recursions go round.
static GHashTable *find_cycles(const Process *process, bool in_loops) {
  GHashTable *cycles = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
  for (uint32_t id = 1; id < process->sites->len; id++) {
    const Site *site = process_site(process, id);
    if (!makes_steps(process, site, in_loops, counts)) continue;
    for (unsigned i = 0; i < site_frame_count(site); i++)
      if (times_seen(counts, site, i) > 1) g_hash_table_add(cycles, key_at(site, i));
  }
  return cycles;
}

typedef struct {
  void *whole, *inner;  // name its other frames: all, and those inside the recursion, if it has one
  unsigned depth, call;
} Rest;

static Rest rest_of(const Process *process, const Site *site, GHashTable *cycles) {
  Rest rest = {.depth = site_frame_count(site)};
  uint64_t hash = hash_mix(1, site->record->call);
  bool has_call = false;
  for (unsigned i = 0; i < rest.depth; i++) {
    if (!g_hash_table_contains(cycles, key_at(site, i))) {
      hash = hash_mix(hash, site_frame_key(site, i));
      continue;
    }
    if (!rest.inner) rest.inner = GSIZE_TO_POINTER(hash | 1);
    if (has_call) continue;
    rest.call = i;
    has_call = owner_of(traits_at(process, site, i)) == OWNER_USER;
  }
  rest.whole = GSIZE_TO_POINTER(hash | 1);
  return rest;
}

static Rest *rests_of(const Process *process, GHashTable *cycles) {
  Rest *rests = g_new0(Rest, process->sites->len), *end = rests + process->sites->len;
  g_autoptr(GHashTable) uncut = g_hash_table_new(NULL, NULL);
  for (Rest *rest = rests + 1; rest < end; rest++) {
    *rest = rest_of(process, process_site(process, rest - rests), cycles);
    if (rest->inner && rest->depth < CUT_DEPTH)
      g_hash_table_insert(uncut, rest->inner, rest->whole);
  }
  for (Rest *rest = rests + 1; rest < end; rest++)
    if (rest->inner && rest->depth >= CUT_DEPTH)
      rest->whole = g_hash_table_lookup(uncut, rest->inner) ?: rest->inner;
  return rests;
}

Folding *recursion_fold(const Process *process, bool in_loops) {
  g_autoptr(GHashTable) cycles = find_cycles(process, in_loops);
  if (!g_hash_table_size(cycles)) return NULL;
  g_autofree Rest *rests = rests_of(process, cycles);
  g_autoptr(GHashTable) shallowest = g_hash_table_new(NULL, NULL);
  for (uint32_t id = 1; id < process->sites->len; id++) {
    const Rest *best = g_hash_table_lookup(shallowest, rests[id].whole);
    if (!best || rests[id].depth < best->depth)
      g_hash_table_insert(shallowest, rests[id].whole, &rests[id]);
  }
  Folding *foldings = g_new0(Folding, process->sites->len);
  for (uint32_t id = 1; id < process->sites->len; id++) {
    const Rest *best = g_hash_table_lookup(shallowest, rests[id].whole);
    uint32_t onto = foldings[id].onto = rests[id].inner ? (uint32_t)(best - rests) : id;
    if (onto == id || foldings[onto].deeper) continue;
    foldings[onto].deeper = id;
    foldings[onto].call = rests[id].call;
  }
  return foldings;
}
