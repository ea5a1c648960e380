// One missing wait shows as many hazards: in both directions in a loop, and for each kernel of a
// line. The most severe, then the first, becomes the finding, and the rest are folded into it.
#include "run/rules/race/hazards.h"

#include "run/rules/race/wording.h"
#include "run/symbols/known_code.h"

enum { MAX_HAZARDS = 4096 };

struct Hazards {
  GPtrArray *all;         // of Hazard, in the order found
  GHashTable *by_key;     // the same
  GHashTable *guarded;    // guard_key() -> Hazard
  GHashTable *readbacks;  // site -> stall
  uint32_t collective_stream;
  bool collectives_may_meet;
};

Hazards *hazards_new(void) {
  Hazards *hazards = g_new(Hazards, 1);
  *hazards = (Hazards){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL),
                       .guarded = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                       .readbacks = g_hash_table_new(NULL, NULL)};
  return hazards;
}

void hazards_free(Hazards *hazards) {
  g_ptr_array_unref(hazards->all);
  g_hash_table_unref(hazards->by_key);
  g_hash_table_unref(hazards->guarded);
  g_hash_table_unref(hazards->readbacks);
  g_free(hazards);
}

static Hazard *kept(Hazard hazard) {
  hazard.earlier.footprint = hazard.later.footprint = NULL;
  hazard.earlier.extent = hazard.later.extent = NULL;
  return g_memdup2(&hazard, sizeof hazard);
}

void hazards_add(Hazards *hazards, Hazard hazard) {
  if (hazard.doubt == DOUBT_LOST_CODE) return;
  if (hazard.doubt == DOUBT_FLAG) hazard.severity = SEVERITY_WARNING;
  uint64_t sites = (uint64_t)hazard.earlier.origin.site << 32 | hazard.later.origin.site;
  uint64_t verdict = hazard.kind << 16 | hazard.severity << 8 | hazard.doubt;
  gpointer key = GSIZE_TO_POINTER(hash_mix(hash_mix(0, sites), verdict));
  Hazard *known = g_hash_table_lookup(hazards->by_key, key);
  if (!known && hazards->all->len == MAX_HAZARDS) return;
  if (!known) {
    g_ptr_array_add(hazards->all, known = kept(hazard));
    g_hash_table_insert(hazards->by_key, key, known);
  }
  known->count++;
}

void hazards_note_collective(Hazards *hazards, uint32_t stream) {
  hazards->collectives_may_meet |=
      hazards->collective_stream && stream != hazards->collective_stream;
  hazards->collective_stream = stream;
}

// A stall may do several jobs; one of each kind is kept.
static gpointer guard_key(uint32_t stall, HazardKind kind) {
  return GSIZE_TO_POINTER((size_t)stall << 8 | kind);
}

void hazards_note_readback(Hazards *hazards, uint32_t site, uint32_t stall) {
  g_hash_table_insert(hazards->readbacks, GUINT_TO_POINTER(site), GUINT_TO_POINTER(stall));
}

void hazards_add_guarded(Hazards *hazards, uint32_t stall, Hazard hazard) {
  void *site = GUINT_TO_POINTER(hazard.earlier.origin.site);
  if (hazard.kind == HAZARD_HOST_TOO_EARLY &&
      g_hash_table_lookup(hazards->readbacks, site) == GUINT_TO_POINTER(stall))
    return;
  gpointer key = guard_key(stall, hazard.kind);
  const Hazard *known = g_hash_table_lookup(hazards->guarded, key);
  bool is_surer = known && hazard.kind == HAZARD_HOST_TOO_EARLY && hazard.earlier.touch.certain &&
                  !known->earlier.touch.certain;
  if (stall && (!known || is_surer)) g_hash_table_insert(hazards->guarded, key, kept(hazard));
}

static int more_severe_first(const void *a, const void *b) {
  return (int)(*(Hazard *const *)b)->severity - (int)(*(Hazard *const *)a)->severity;
}

static bool is_harmless(const Process *process, const Access *access) {
  const Site *site = process_site(process, access->origin.site);
  if (!site->record->python_count) return false;
  g_autofree char *name = g_strjoin(":", process_string(process, site->python->path),
                                    process_string(process, site->python->function), NULL);
  return function_traits(name) & CODE_HARMLESS_ACCESS;
}

// Whether no finding covers the hazard yet; from now on one does.
static bool claim(GHashTable *claimed, const Namer *namer, const Hazard *hazard) {
  const Origin *a = &hazard->earlier.origin, *b = &hazard->later.origin;
  const char *earlier = site_place_key(namer->process, a->site),
             *later = site_place_key(namer->process, b->site);
  g_autofree char *as_cause = g_strdup_printf("%u>%u %s", a->stream, b->stream, earlier);
  g_autofree char *as_echo = g_strdup_printf("%u<%u %s", b->stream, a->stream, later);

  g_autofree char *reverse = g_strjoin("\n", later, earlier, NULL);
  bool fresh = !g_hash_table_contains(claimed, later) && !g_hash_table_contains(claimed, reverse) &&
               !g_hash_table_contains(claimed, as_cause) &&
               !g_hash_table_contains(claimed, as_echo);
  g_hash_table_add(claimed, g_strjoin("\n", earlier, later, NULL));
  if (!fresh) return false;
  g_hash_table_add(claimed, g_strdup_printf("%u<%u %s", a->stream, b->stream, earlier));
  g_hash_table_add(claimed, g_steal_pointer(&as_cause));
  g_hash_table_add(claimed, g_strdup(later));
  return true;
}

// Another process of the same program may have found it already.
static bool merge_into_report(Report *report, const Finding *finding) {
  for (guint i = 0; i < report->findings->len; i++) {
    Finding *other = report->findings->pdata[i];
    if (!g_str_equal(other->rule, finding->rule) || other->line != finding->line || !other->line ||
        g_strcmp0(other->path, finding->path) != 0)
      continue;
    other->cost.count += finding->cost.count;
    return true;
  }
  return false;
}

void hazards_report(Hazards *hazards, Analysis *analysis, const Process *process,
                    Kernels *kernels) {
  Namer namer = {process, kernels};
  g_autoptr(GHashTable) claimed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; hazards->collectives_may_meet && i < hazards->all->len; i++) {
    Hazard *hazard = hazards->all->pdata[i];
    if (hazard->doubt == DOUBT_COLLECTIVE) hazard->severity = SEVERITY_WARNING;
  }
  g_ptr_array_sort(hazards->all, more_severe_first);
  for (guint i = 0; i < hazards->all->len; i++) {
    Hazard *hazard = hazards->all->pdata[i];
    if (is_harmless(process, &hazard->earlier) || is_harmless(process, &hazard->later) ||
        !claim(claimed, &namer, hazard) || !hazard->count)
      continue;
    Finding *finding = race_finding(&namer, hazard);
    hazard->count = 0;
    if (merge_into_report(analysis->report, finding))
      finding_free(finding);
    else
      report_add(analysis->report, finding);
  }
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Stall *stall = analysis->stalls->pdata[id];
    if (!stall->finding || stall->out_of_reach) continue;
    for (HazardKind kind = 0; kind <= HAZARD_PAGEABLE_DOWNLOAD; kind++) {
      const Hazard *guarded = g_hash_table_lookup(hazards->guarded, guard_key(id, kind));
      if (guarded) advise_narrower_wait(stall->finding, &namer, guarded);
    }
  }
  g_hash_table_remove_all(hazards->guarded);
  g_hash_table_remove_all(hazards->readbacks);
}
