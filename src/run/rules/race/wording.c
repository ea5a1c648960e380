#include "run/rules/race/wording.h"

#include <string.h>

#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/stacks.h"
#include "run/timeline/streams.h"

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

static char *lane_of(const Namer *namer, const Access *access) {
  return access->epoch.tick || access->origin.stream
             ? stream_describe(namer->process, access->origin.stream)
             : g_strdup("the host");
}

static char *place_of(const Namer *namer, uint32_t site) {
  return frame_describe(site_place(namer->process, site));
}

static json_t *frame_json(const Frame *frame) {
  return json_pack("{s:o,s:i,s:o}", "path", json_text(frame->path), "line", frame->line, "function",
                   json_text(frame->function));
}

static json_t *access_json(const Namer *namer, const Access *access) {
  const Stack *stack = site_stack(namer->process, access->origin.site);
  json_t *frames = json_array(),
         *object = frame_json(site_place(namer->process, access->origin.site));
  for (unsigned i = stack->count; i-- > 0;)
    json_array_append_new(frames, frame_json(&stack->frames[i]));
  g_autofree char *stream = lane_of(namer, access);
  g_autofree char *address = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", access->touch.address);
  json_object_update_new(object, json_pack("{s:o,s:s,s:s,s:s,s:o}", "operation",
                                           json_text(actor(namer, access)), "access", verb(access),
                                           "stream", stream, "address", address, "stack", frames));
  return object;
}

// The trace ends with the earlier access, from the outermost of the user's frames inwards.
static void trace_earlier(Finding *finding, const Namer *namer, const Access *access) {
  const Stack *stack = site_stack(namer->process, access->origin.site);
  g_autofree char *stream = lane_of(namer, access);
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

static char *missing_host_wait(const Namer *namer, const Hazard *hazard) {
  g_autofree char *stream = stream_describe(namer->process, hazard->earlier.origin.stream);
  g_autofree char *place = place_of(namer, hazard->earlier.origin.site);
  return g_strdup_printf("record an event on %s after %s, and wait for it before this line", stream,
                         place);
}

static void explain_two_streams(Finding *finding, const Namer *namer, const Hazard *hazard) {
  const Access *earlier = &hazard->earlier, *later = &hazard->later;
  g_autofree char *first = stream_describe(namer->process, earlier->origin.stream);
  g_autofree char *second = lane_of(namer, later);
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
  } else if (hazard->kind == HAZARD_MAY_BE_SIGNALLED) {
    g_string_append(text,
                    "nothing orders them, unless a host function or a write to host memory "
                    "tells the host that the first is done");
  } else {
    g_string_append(text, "nothing orders them");
    if (earlier->origin.may_be_held)
      g_string_append(text, ", unless a host function holds the first back");
    else if (hazard->severity != SEVERITY_ERROR && !hazard->doubt)
      g_string_append(text, " (likely: a kernel's use of these bytes is not proved)");
  }
  finding->message = g_string_free(text, FALSE);
  finding->hint =
      later->epoch.tick ? missing_wait(namer, hazard) : missing_host_wait(namer, hazard);
}

static void explain_free(Finding *finding, const Namer *namer, const Hazard *hazard) {
  g_autofree char *stream = stream_describe(namer->process, hazard->earlier.origin.stream);
  g_autofree char *place = place_of(namer, hazard->earlier.origin.site);
  finding->message = g_strdup_printf(
      "%s frees memory that %s on %s still %s (%s); %s", actor(namer, &hazard->later),
      actor(namer, &hazard->earlier), stream, verb(&hazard->earlier), place,
      hazard->severity == SEVERITY_ERROR ? "this call does not wait"
                                         : "the driver does not promise to wait");
  finding->hint = missing_host_wait(namer, hazard);
}

static void explain_host(Finding *finding, const Namer *namer, const Hazard *hazard) {
  g_autofree char *stream = stream_describe(namer->process, hazard->earlier.origin.stream);
  g_autofree char *place = place_of(namer, hazard->earlier.origin.site);
  finding->message = g_strdup_printf(
      "the host %s memory that a download on %s writes (%s), before any wait for it",
      verb(&hazard->later), stream, place);
  finding->hint = missing_host_wait(namer, hazard);
}

static void explain_use_after_free(Finding *finding, const Namer *namer, const Hazard *hazard) {
  g_autofree char *stream = stream_describe(namer->process, hazard->later.origin.stream);
  g_autofree char *place = place_of(namer, hazard->earlier.origin.site);
  finding->message =
      g_strdup_printf("%s on %s %s memory that %s has freed at %s", actor(namer, &hazard->later),
                      stream, verb(&hazard->later), actor(namer, &hazard->earlier), place);
  finding->hint =
      g_strdup("free the memory after its last use, and order the free behind that use");
}

static void explain_unseen_host(Finding *finding, const Namer *namer, const Hazard *hazard) {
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
      [HAZARD_RESULT_TOUCHED] =
          {"the host used memory that this work writes, before any wait for it",
           "using the result"},
      [HAZARD_PAGEABLE_DOWNLOAD] =
          {"nothing waits for this download before its use, which is right only because a "
           "pageable copy happens to block: pinning it would create a race",
           "reading the result"},
  };
  g_autofree char *stream = stream_describe(namer->process, hazard->later.origin.stream);
  finding->message = g_strdup(texts[hazard->kind].message);
  finding->hint = g_strdup_printf("record an event on %s after the %s, and wait for it before %s",
                                  stream, hazard->later.origin.op == OP_COPY ? "copy" : "launch",
                                  texts[hazard->kind].before);
}

Finding *race_finding(const Namer *namer, const Hazard *hazard) {
  Finding *finding =
      finding_at(namer->process, hazard->later.origin.site, "stream-race", hazard->severity);
  json_t *accesses = json_pack("[o]", access_json(namer, &hazard->earlier));
  if (hazard->kind > HAZARD_FREED) {
    explain_unseen_host(finding, namer, hazard);
  } else {
    (hazard->kind == HAZARD_FREED             ? explain_free
     : hazard->kind == HAZARD_USED_AFTER_FREE ? explain_use_after_free
     : hazard->kind == HAZARD_HOST_TOO_EARLY  ? explain_host
                                              : explain_two_streams)(finding, namer, hazard);
    trace_earlier(finding, namer, &hazard->earlier);
    json_array_append_new(accesses, access_json(namer, &hazard->later));
  }
  if (hazard->doubt && hazard->severity != SEVERITY_ERROR) {
    g_autofree char *plain = finding->message;
    finding->message =
        g_strconcat(plain,
                    hazard->doubt == DOUBT_COLLECTIVE
                        ? " (likely: a collective may order it with another stream's)"
                        : " (likely: a kernel may order it by waiting for a flag)",
                    NULL);
  }
  finding->cost = (Cost){.measured = true, .count = hazard->count};
  json_object_set_new(finding->extra, "accesses", accesses);
  return finding;
}

static char *guard_text(const Namer *namer, const Hazard *hazard) {
  g_autofree char *earlier = place_of(namer, hazard->earlier.origin.site);
  g_autofree char *later = place_of(namer, hazard->later.origin.site);
  g_autofree char *first = lane_of(namer, &hazard->earlier),
                  *second = lane_of(namer, &hazard->later);
  switch (hazard->kind) {
    case HAZARD_UNORDERED:
      return g_strdup_printf(
          "this wait is needed: it orders %s before %s, which use the same memory. Narrow it: "
          "record an event on %s after the first, and make %s wait for that",
          earlier, later, first, second);
    case HAZARD_HOST_TOO_EARLY:
      return g_strdup_printf(
          "this wait is needed before the host uses the memory that %s %s at %s. Narrow it: record "
          "an event there, and wait for that just before the use, or one step later",
          actor(namer, &hazard->earlier), verb(&hazard->earlier), earlier);
    case HAZARD_FREED:
      return g_strdup_printf(
          "this wait is needed: it lets %s free memory that is in use at %s. Narrow it: record an "
          "event there, and free one step later, once that is done",
          later, earlier);
    default:
      return g_strdup_printf(
          "this wait is needed: it lets the host refill the source of the upload at %s. Narrow it: "
          "take turns between pinned buffers, and wait for each one's event one step later",
          earlier);
  }
}

// The hint of `sync` is to remove the wait, so it goes. The others' still hold, with this.
void advise_narrower_wait(Finding *stall, const Namer *namer, const Hazard *hazard) {
  bool is_sync = g_str_equal(stall->rule, "sync");
  if (hazard->kind == HAZARD_HOST_TOO_EARLY && !hazard->earlier.touch.certain &&
      g_str_equal(stall->rule, "readback"))
    return;  // it has its own result to wait for, and no sign of another
  g_autofree char *text = guard_text(namer, hazard), *old_hint = stall->hint;
  const char *old = json_string_value(json_object_get(stall->extra, "guards"));
  if (old && strstr(old, text)) {
    stall->hint = g_steal_pointer(&old_hint);
    return;
  }
  g_autofree char *all = old ? g_strconcat(old, ". Also, ", text, NULL) : g_strdup(text);
  stall->hint = old_hint && (old || !is_sync)
                    ? g_strconcat(old_hint, old ? ". Also, " : ". But ", text, NULL)
                    : g_strdup(text);
  json_object_set_new(stall->extra, "guards", json_text(all));
}
