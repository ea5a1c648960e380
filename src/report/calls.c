// Calls are paired in passes, from the closest likeness to the loosest, so that of two calls of one
// helper it is the added one that counts as new.
#include "report/calls.h"

#include "report/baseline.h"
#include "report/escape.h"

// What two calls must share, besides their file.
enum { SCOPE = 1, CALLEE_PATH = 2, CALLEE = 4, SOURCE = 8 };

static const unsigned LIKENESSES[] = {
    SCOPE | CALLEE_PATH | CALLEE | SOURCE,
    SCOPE | CALLEE_PATH | CALLEE,   // its arguments were edited
    CALLEE_PATH | CALLEE | SOURCE,  // the caller was renamed
    SCOPE | CALLEE_PATH,            // the callee was renamed
};

static void call_free(void *element) {
  StallingCall *call = element;
  g_free(call->path);
  g_free(call->scope);
  g_free(call->callee_path);
  g_free(call->callee);
  g_free(call->source);
  g_free(call);
}

GPtrArray *calls_new(void) {
  return g_ptr_array_new_with_free_func(call_free);
}

void calls_add(GPtrArray *calls, StallingCall call) {
  char **texts[] = {&call.path, &call.scope, &call.callee_path, &call.callee, &call.source};
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) *texts[i] = g_strdup(*texts[i] ? *texts[i] : "");
  g_ptr_array_add(calls, g_memdup2(&call, sizeof call));
}

static char *key_of(const StallingCall *call, unsigned likeness, PathNamer name_of) {
  g_autofree char *line = line_fingerprint(likeness & SOURCE ? call->source : "");
  const char *callee_path = name_of ? name_of(call->callee_path) : call->callee_path;
  g_autofree char *key = g_strjoin(
      "\n", name_of ? name_of(call->path) : call->path, likeness & SCOPE ? call->scope : "",
      likeness & CALLEE_PATH ? callee_path : "", likeness & CALLEE ? call->callee : "", line, NULL);
  return g_utf8_make_valid(key, -1);
}

// A key to a queue of the calls that have it, leaving out those in `taken`.
static GHashTable *index_calls(const GPtrArray *known, GHashTable *taken, unsigned likeness) {
  GHashTable *index =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_queue_free);
  for (guint i = 0; i < known->len; i++) {
    if (taken && g_hash_table_contains(taken, known->pdata[i])) continue;
    g_autofree char *key = key_of(known->pdata[i], likeness, NULL);
    GQueue *alike = g_hash_table_lookup(index, key);
    if (!alike) g_hash_table_insert(index, g_steal_pointer(&key), alike = g_queue_new());
    g_queue_push_tail(alike, known->pdata[i]);
  }
  return index;
}

// A helper that is still called was not renamed, and one that was called before has no new name.
static GHashTable *callees_of(const GPtrArray *calls) {
  GHashTable *callees = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < calls->len; i++)
    g_hash_table_add(callees, ((StallingCall *)calls->pdata[i])->callee);
  return callees;
}

static bool covers(const StallingCall *known, const StallingCall *call) {
  return known->is_cold == call->is_cold && known->loops >= call->loops;
}

// The one in the fewest loops that will do: a call that moved into a loop runs more often.
static StallingCall *take_twin(GQueue *alike, const StallingCall *call) {
  StallingCall *twin = NULL;
  for (GList *at = alike->head; at && !(twin && twin->loops == call->loops); at = at->next) {
    StallingCall *known = at->data;
    if (covers(known, call) && (!twin || known->loops < twin->loops)) twin = known;
  }
  g_queue_remove(alike, twin);
  return twin;
}

CallNovelty *calls_compare(const GPtrArray *calls, const GPtrArray *known, PathNamer name_of) {
  CallNovelty *novelty = g_new(CallNovelty, calls->len + 1);
  g_autoptr(GHashTable) lines = index_calls(known, NULL, SCOPE | SOURCE);
  for (guint i = 0; i < calls->len; i++) {
    g_autofree char *key = key_of(calls->pdata[i], SCOPE | SOURCE, name_of);
    GQueue *on_line = g_hash_table_lookup(lines, key);
    novelty[i] = CALL_NEW;
    for (GList *at = on_line ? on_line->head : NULL; at; at = at->next) {
      const StallingCall *old = at->data;
      if (covers(old, calls->pdata[i])) novelty[i] = CALL_NEW_CALLEE;
      if (old->is_cold && novelty[i] == CALL_NEW) novelty[i] = CALL_NEWLY_HOT;
      if (novelty[i] == CALL_NEW_CALLEE) break;
    }
  }
  g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) called_now = callees_of(calls);
  g_autoptr(GHashTable) called_before = callees_of(known);
  for (size_t pass = 0; pass < G_N_ELEMENTS(LIKENESSES); pass++) {
    g_autoptr(GHashTable) index = index_calls(known, taken, LIKENESSES[pass]);
    bool is_renaming = !(LIKENESSES[pass] & CALLEE);
    for (guint i = 0; i < calls->len; i++) {
      const StallingCall *call = calls->pdata[i];
      if (novelty[i] == CALL_KNOWN) continue;
      if (is_renaming && g_hash_table_contains(called_before, call->callee)) continue;
      g_autofree char *key = key_of(call, LIKENESSES[pass], name_of);
      GQueue *alike = g_hash_table_lookup(index, key);
      StallingCall *twin = alike ? take_twin(alike, call) : NULL;
      if (!twin || (is_renaming && g_hash_table_contains(called_now, twin->callee))) continue;
      g_hash_table_add(taken, twin);
      novelty[i] = CALL_KNOWN;
    }
  }
  return novelty;
}

json_t *call_to_json(const StallingCall *call, PathNamer name_of) {
  g_autofree char *source = g_strdup(call->source);
  json_t *entry =
      json_pack("{so so so so so}", "path", json_text(name_of(call->path)), "scope",
                json_text(call->scope), "callee_path", json_text(name_of(call->callee_path)),
                "callee", json_text(call->callee), "source", json_text(g_strstrip(source)));
  if (call->loops) json_object_set_new(entry, "loops", json_integer(call->loops));
  if (call->is_cold) json_object_set_new(entry, "cold", json_true());
  return entry;
}

bool calls_add_from_json(GPtrArray *calls, const json_t *entry) {
  StallingCall call = {.is_cold = json_is_true(json_object_get(entry, "cold"))};
  if (json_unpack((json_t *)entry, "{ss ss ss ss ss s?i}", "path", &call.path, "scope", &call.scope,
                  "callee_path", &call.callee_path, "callee", &call.callee, "source", &call.source,
                  "loops", &call.loops) != 0) {
    return false;
  }
  calls_add(calls, call);
  return true;
}
