// One missing wait shows as many hazards: in both directions in a loop, and for each kernel of a
// line. The most severe, then the first, becomes the finding, and the rest are folded into it.
#include "run/rules/race/hazards.h"

#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/known_code.h"
#include "run/timeline/streams.h"

enum { MAX_HAZARDS = 4096 };

struct Hazards {
  GPtrArray *all;       // of Hazard, in the order found
  GHashTable *by_key;   // the same
  GHashTable *guarded;  // stall id -> Hazard
};

typedef struct {
  const Process *process;
  Kernels *kernels;
} Namer;

Hazards *hazards_new(void) {
  Hazards *hazards = g_new(Hazards, 1);
  *hazards = (Hazards){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL),
                       g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  return hazards;
}

void hazards_free(Hazards *hazards) {
  g_ptr_array_unref(hazards->all);
  g_hash_table_unref(hazards->by_key);
  g_hash_table_unref(hazards->guarded);
  g_free(hazards);
}

void hazards_add(Hazards *hazards, Hazard hazard) {
  uint64_t sites = (uint64_t)hazard.earlier.origin.site << 32 | hazard.later.origin.site;
  gpointer key = GSIZE_TO_POINTER(hash_mix(hash_mix(0, sites), hazard.kind * 4 + hazard.severity));
  Hazard *known = g_hash_table_lookup(hazards->by_key, key);
  if (!known && hazards->all->len == MAX_HAZARDS) return;
  if (!known) {
    g_ptr_array_add(hazards->all, known = g_memdup2(&hazard, sizeof hazard));
    g_hash_table_insert(hazards->by_key, key, known);
  }
  known->count++;
}

void hazards_add_guarded(Hazards *hazards, uint32_t stall, Hazard hazard) {
  if (stall && !g_hash_table_contains(hazards->guarded, GUINT_TO_POINTER(stall)))
    g_hash_table_insert(hazards->guarded, GUINT_TO_POINTER(stall),
                        g_memdup2(&hazard, sizeof hazard));
}

static const char *verb(const Access *access) {
  static const char *const verbs[] = {[TOUCH_UNKNOWN] = "uses",
                                      [TOUCH_READ] = "reads",
                                      [TOUCH_ATOMIC] = "updates",
                                      [TOUCH_WRITE] = "writes"};
  if (access->origin.op == OP_ALLOC) return "allocates";
  return access->origin.op == OP_FREE ? "frees" : verbs[access->touch.kind];
}

static const char *actor(const Namer *namer, const Access *access) {
  const char *kernel = kernels_name(namer->kernels, access->origin.kernel);
  if (access->origin.op == OP_LAUNCH && kernel) return kernel;
  return access->origin.op == OP_GRAPH_LAUNCH
             ? "a graph"
             : process_site(namer->process, access->origin.site)->call;
}

static char *place_of(const Namer *namer, uint32_t site) {
  return frame_describe(site_place(namer->process, site));
}

static json_t *frame_json(const Frame *frame) {
  return json_pack("{s:o,s:i,s:o}", "path", json_text(path_shorten(frame->path)), "line",
                   frame->line, "function", json_text(frame->function));
}

static json_t *access_json(const Namer *namer, const Access *access) {
  const Stack *stack = site_stack(namer->process, access->origin.site);
  json_t *frames = json_array(),
         *object = frame_json(site_place(namer->process, access->origin.site));
  for (unsigned i = stack->count; i-- > 0;)
    json_array_append_new(frames, frame_json(&stack->frames[i]));
  g_autofree char *stream = stream_describe(namer->process, access->origin.stream);
  g_autofree char *address = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", access->touch.address);
  json_object_update_new(object, json_pack("{s:o,s:s,s:s,s:s,s:o}", "operation",
                                           json_text(actor(namer, access)), "access", verb(access),
                                           "stream", stream, "address", address, "stack", frames));
  return object;
}

// The trace ends with the earlier access, from the outermost of the user's frames inwards.
static void trace_earlier(Finding *finding, const Namer *namer, const Access *access) {
  const Stack *stack = site_stack(namer->process, access->origin.site);
  g_autofree char *stream = stream_describe(namer->process, access->origin.stream);
  g_autofree char *note =
      g_strdup_printf("earlier, %s %s it on %s", actor(namer, access), verb(access), stream);
  for (unsigned i = stack->count; i-- > stack->place;) {
    const Frame *frame = &stack->frames[i];
    if (i == stack->place || (frame->owner == OWNER_USER && frame->line))
      finding_add_trace(finding, frame->path, frame->line,
                        i == stack->place ? note : "leads to the earlier access");
  }
}

static char *missing_wait(const Namer *namer, const Hazard *hazard) {
  g_autofree char *first = stream_describe(namer->process, hazard->earlier.origin.stream);
  g_autofree char *second = stream_describe(namer->process, hazard->later.origin.stream);
  g_autofree char *earlier = place_of(namer, hazard->earlier.origin.site);
  bool python = site_place(namer->process, hazard->later.origin.site)->python;
  return g_strdup_printf(
      "make %s wait for %s: record an event there after %s, and wait for it before this line (%s)",
      second, first, earlier,
      python ? "`wait_stream` or `wait_event`; `record_stream` if the memory was freed and reused"
             : "`cudaEventRecord`, `cudaStreamWaitEvent`");
}

static void explain_two_streams(Finding *finding, const Namer *namer, const Hazard *hazard) {
  const Access *earlier = &hazard->earlier, *later = &hazard->later;
  g_autofree char *first = stream_describe(namer->process, earlier->origin.stream);
  g_autofree char *second = stream_describe(namer->process, later->origin.stream);
  g_autofree char *place = place_of(namer, earlier->origin.site);
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s on %s %s memory that %s on %s %s at %s, and ", actor(namer, later),
                  second, verb(later), actor(namer, earlier), first, verb(earlier), place);
  if (hazard->kind == HAZARD_ORDERED_BY_LUCK) {
    g_autofree char *lucky = hazard->lucky_site ? place_of(namer, hazard->lucky_site) : NULL;
    g_string_append_printf(text,
                           "they are ordered only because a pageable copy or a free%s%s happens "
                           "to block: pinning or pooling that memory would make it a race",
                           lucky ? " at " : "", lucky ? lucky : "");
  } else {
    g_string_append(text, "nothing orders them");
    if (hazard->severity != SEVERITY_ERROR)
      g_string_append(text, " (likely: a kernel's use of the pointer is inferred)");
  }
  finding->message = g_string_free(text, FALSE);
  finding->hint = missing_wait(namer, hazard);
}

static void explain_free(Finding *finding, const Namer *namer, const Hazard *hazard) {
  g_autofree char *stream = stream_describe(namer->process, hazard->earlier.origin.stream);
  g_autofree char *place = place_of(namer, hazard->earlier.origin.site);
  finding->message = g_strdup_printf(
      "%s frees memory that %s on %s still %s (%s); the driver does not promise to wait",
      actor(namer, &hazard->later), actor(namer, &hazard->earlier), stream, verb(&hazard->earlier),
      place);
  finding->hint =
      g_strdup_printf("wait for %s, or for an event recorded there after %s, first", stream, place);
}

static void explain_copy(Finding *finding, const Namer *namer, const Hazard *hazard) {
  static const struct {
    const char *message, *before;
  } texts[] = {
      [HAZARD_SOURCE_REWRITTEN] = {"the host rewrote this upload's pinned source before any wait "
                                   "showed that the copy had finished",
                                   "refilling the buffer, or take turns between two buffers"},
      [HAZARD_PAGEABLE_SOURCE] =
          {"the source is refilled without a wait, which is right only because "
           "it is pageable: pinning it would create a race",
           "refilling the buffer, if you pin it"},
      [HAZARD_PAGEABLE_DOWNLOAD] =
          {"nothing waits for this download, which is right only because a "
           "pageable copy happens to block: pinning it would create a race",
           "reading the result"},
  };
  g_autofree char *stream = stream_describe(namer->process, hazard->later.origin.stream);
  finding->message = g_strdup(texts[hazard->kind].message);
  finding->hint = g_strdup_printf("record an event on %s after the copy, and wait for it before %s",
                                  stream, texts[hazard->kind].before);
}

static Finding *finding_for(const Namer *namer, const Hazard *hazard) {
  Finding *finding =
      finding_at(namer->process, hazard->later.origin.site, "stream-race", hazard->severity);
  json_t *accesses = json_pack("[o]", access_json(namer, &hazard->earlier));
  if (hazard->kind > HAZARD_FREED) {
    explain_copy(finding, namer, hazard);
  } else {
    (hazard->kind == HAZARD_FREED ? explain_free : explain_two_streams)(finding, namer, hazard);
    trace_earlier(finding, namer, &hazard->earlier);
    json_array_append_new(accesses, access_json(namer, &hazard->later));
  }
  finding->cost = (Cost){.measured = true, .count = hazard->count};
  json_object_set_new(finding->extra, "accesses", accesses);
  return finding;
}

static void note_guard(Finding *stall, const Namer *namer, const Hazard *hazard) {
  if (!stall || json_object_get(stall->extra, "guards")) return;
  g_autofree char *earlier = place_of(namer, hazard->earlier.origin.site);
  g_autofree char *later = place_of(namer, hazard->later.origin.site);
  g_autofree char *warning =
      hazard->kind == HAZARD_UNORDERED
          ? g_strdup_printf(
                "this wait also orders %s before %s, which use the same memory on two "
                "streams: replace it with a stream wait, don't just remove it",
                earlier, later)
          : g_strdup_printf(
                "this wait also lets the host refill the source of the upload at %s: "
                "without it, take turns between pinned buffers, each with an event",
                earlier);
  g_autofree char *hint = stall->hint;
  stall->hint = g_strdup_printf("%s%sCareful: %s", hint ? hint : "", hint ? ". " : "", warning);
  json_object_set_new(stall->extra, "guards", json_text(warning));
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
  g_ptr_array_sort(hazards->all, more_severe_first);
  for (guint i = 0; i < hazards->all->len; i++) {
    const Hazard *hazard = hazards->all->pdata[i];
    if (is_harmless(process, &hazard->earlier) || is_harmless(process, &hazard->later) ||
        !claim(claimed, &namer, hazard))
      continue;
    Finding *finding = finding_for(&namer, hazard);
    if (merge_into_report(analysis->report, finding))
      finding_free(finding);
    else
      report_add(analysis->report, finding);
  }
  for (guint id = 1; id < analysis->stalls->len; id++) {
    const Hazard *guarded = g_hash_table_lookup(hazards->guarded, GUINT_TO_POINTER(id));
    if (guarded) note_guard(((Stall *)analysis->stalls->pdata[id])->finding, &namer, guarded);
  }
}
