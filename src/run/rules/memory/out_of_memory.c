#include "run/rules/memory/out_of_memory.h"

#include "report/escape.h"
#include "report/files.h"

enum {
  LAUNCHES_WHILE_ENDING = 100,
  SECONDS_WHILE_ENDING = 60,
  HOLDERS_SHOWN = 8,
  HOLDERS_LISTED = 200,
};

// Allocators empty their caches and try again, and libraries settle for a smaller workspace.
void refusal_add_event(Refusal *refusal, const Event *event, const Store *asked) {
  const LogMemory *memory = asked ? event_memory(event) : NULL;
  if (memory && memory->out_of_memory) {
    refusal_clear(refusal);
    *refusal = (Refusal){*asked, event->site, .bytes = MIN(event->bytes, G_MAXINT64),
                         .time_ns = event->start_ns};
    refusal->store.by_site = store_snapshot(asked);
  } else if (asked) {
    bool got = asked->index == refusal->store.index && event_ran(event);
    refusal->got_memory |= got;
    refusal->got_as_much |= got && event->bytes >= refusal->bytes;
  } else if (refusal->store.by_site && (event->op == OP_LAUNCH || event->op == OP_GRAPH_LAUNCH)) {
    refusal->went_on |= refusal->got_memory || ++refusal->launches > LAUNCHES_WHILE_ENDING;
    bool long_ago = event->start_ns > refusal->time_ns + SECONDS_WHILE_ENDING * 1000000000ULL;
    if (refusal->got_as_much || (refusal->went_on && long_ago)) refusal_clear(refusal);
  }
}

static json_t *line_json(const Process *process, uint32_t site, int64_t bytes) {
  const Frame *place = site_place(process, site);
  return json_pack("{s:o,s:i,s:I}", "path", json_text(place->path ? path_shorten(place->path) : ""),
                   "line", place->line, "bytes", (json_int_t)bytes);
}

static json_t *refusal_json(const Refusal *refusal, const Process *process, const GArray *holders) {
  const Store *store = &refusal->store;
  json_t *list = json_array();
  for (guint i = 0; i < MIN(holders->len, HOLDERS_LISTED); i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    json_array_append_new(list, line_json(process, holder->site, holder->bytes));
  }
  return json_pack(
      "{s:i,s:s,s:o*,s:o,s:I,s:o*,s:o*,s:o}", "pid", process->pid, "memory", store_kind_name(store),
      "device", store->device < 0 ? NULL : json_integer(store->device), "refused",
      line_json(process, refusal->site, (int64_t)refusal->bytes), "held_bytes",
      (json_int_t)store->held, "card_bytes", store->card ? json_integer(store->card) : NULL,
      "free_bytes", store->card ? json_integer(MAX(store->room - store->held, 0)) : NULL, "holders",
      list);
}

static void append_row(GString *out, int64_t bytes, const char *what) {
  g_autofree char *size = bytes_describe((double)bytes);
  g_string_append_printf(out, "  %9s  ", size);
  append_terminal_text(out, what);
  g_string_append_c(out, '\n');
}

static void append_refusal(GString *out, const Refusal *refusal, const Process *process, int rank,
                           const GArray *holders) {
  const Store *store = &refusal->store;
  g_autofree char *what = store_describe(store), *size = bytes_describe((double)refusal->bytes);
  g_autofree char *place = frame_describe(site_place(process, refusal->site));
  g_string_append_printf(out, "Process %d", process->pid);
  if (rank >= 0) g_string_append_printf(out, ", rank %d,", rank);
  g_string_append_printf(out, " ran out of %s when ", what);
  append_terminal_text(out, place);
  g_string_append_printf(out, " asked for %s. By the line that got it from the driver:\n", size);
  int64_t rest = store->held;
  for (guint i = 0; i < MIN(holders->len, HOLDERS_SHOWN); i++) {
    const Holder *holder = &g_array_index(holders, Holder, i);
    g_autofree char *line = frame_describe(site_place(process, holder->site));
    append_row(out, holder->bytes, line);
    rest -= holder->bytes;
  }
  if (rest) append_row(out, rest, "other lines");
  if (!store->card) return;
  if (store->card > store->room)
    append_row(out, store->card - store->room,
               "other processes, contexts, code and pools' reserves");
  append_row(out, store->room - store->held, "free");
}

void refusal_clear(Refusal *refusal) {
  g_clear_pointer(&refusal->store.by_site, g_hash_table_unref);
}

json_t *refusal_describe(const Refusal *refusal, const Process *process, int rank, GString *text) {
  if (!refusal->store.by_site) return NULL;
  g_autoptr(GArray) holders = holders_list(process, refusal->store.by_site, NULL);
  append_refusal(text, refusal, process, rank, holders);
  json_t *fields = refusal_json(refusal, process, holders);
  if (rank >= 0) json_object_set_new(fields, "rank", json_integer(rank));
  return fields;
}
