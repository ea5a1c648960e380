#include "run/follow/export.h"

#include "run/profile/hot_lines.h"
#include "run/profile/ranks/ranks.h"

static LoopTotals *main_totals(const Result *result, const Process *process) {
  return result_loop_at(result, process->main_loop);
}

static void add_loop(Result *result, const Loop *loop, bool is_main) {
  LoopTotals *totals = shape_append(&LOOP_SHAPE, result->loops);
  totals->key = loop->key;
  totals->anchor = loop->anchor;
  totals->region = g_intern_string(loop->region);
  totals->loop = frame_keep(&loop->source.loop);
  totals->inner_loop = frame_keep(&loop->source.inner_loop);
  totals->rival = frame_keep(&loop->rival);
  totals->inner_turns = loop->source.inner_turns;
  totals->by_optimizer = loop->source.by_optimizer;
  totals->trains = loop->trains;
  totals->runs_model = loop->runs_model;
  totals->fills = loop->fills;
  totals->wanted = loop->wanted;
  totals->steps = loop->steps->len;
  totals->warm_steps = loop->warm_steps;
  totals->ns = loop->end_ns - loop->start_ns;
  totals->rival_ns = loop->rival_ns;
  totals->first_ns = loop->start_ns;
  totals->last_ns = loop->end_ns;
  totals->visits = !loop->continues;
  totals->led = is_main;
  totals->stretches = is_main;
  totals->led_steps = is_main ? totals->steps : 0;
}

static int counter_of(const Event *event) {
  Effect effect = event_effect(event);
  if (!effect) return COUNTER_COUNT;
  if (event->op == OP_LAUNCH) return LAUNCHES;
  if (event->op == OP_GRAPH_LAUNCH) return GRAPH_LAUNCHES;
  if (event->op == OP_ALLOC) return ALLOCATIONS;
  if (effect == EFFECT_WAIT) return WAITS;
  if (effect_is_download(effect)) return DOWNLOADS;
  return event->op == OP_COPY && is_host_memory(event->src_kind) ? UPLOADS : COUNTER_COUNT;
}

// The warm-up steps, which count as if they did what the others do.
static guint steps_left_out(const Loop *loop) {
  return loop->region || loop->followed ? 0 : loop->warm_steps;
}

static void count_calls(Result *result, const Process *process) {
  g_autofree uint64_t *by_site = g_new0(uint64_t, process->sites->len);
  g_autofree uint64_t *hot_calls = g_new0(uint64_t, process->sites->len);
  uint64_t counts[COUNTER_COUNT + 1] = {0};
  g_auto(StepTracker) steps = step_tracker(process);
  guint aside = 0;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);) {
    const Event *event = &cursor.event;
    bool is_call =
        op_is_driver_call(event->op) && !(event->flags & (CALL_CONTINUED | CALL_FORBIDDEN));
    by_site[event->site] += event->flags & CALL_POLLED ? event->bytes : is_call;
    if (event->op == OP_HOT_BEGIN)
      name_counts_add(result->region_entries, process_string(process, event->handle), 1);
    if (!step_tracker_next(&steps, event)) continue;
    hot_calls[event->site]++;
    if ((int)steps.loop_index == process->main_loop && steps.step >= steps_left_out(steps.loop) &&
        !(steps.loop->asides && loop_aside_at(steps.loop, event->index, &aside)))
      counts[counter_of(event)]++;
  }
  for (guint site = 1; site < process->sites->len; site++) {
    if (by_site[site])
      name_counts_add(result->calls_by_name, process_site(process, site)->call, by_site[site]);
  }
  for (int i = 0; process->main_loop >= 0 && i < COUNTER_COUNT; i++) {
    const Loop *main = process_loop(process, process->main_loop);
    main_totals(result, process)->counts[i] =
        (double)counts[i] * main->steps->len / MAX(main->steps->len - steps_left_out(main), 1);
  }
  if (result->timed) hot_lines_find(result->hot_lines, process, hot_calls);
}

void export_process(Result *result, const Process *process) {
  result->pid = process->pid;
  result->command = g_intern_string(process->command);
  result->place = rank_place_of(process);
  result->state = process->state;
  result->error = process->error;
  result->stretches = 1;
  result->lost_calls = process->lost_calls;
  for (guint i = 0; i < process->unwatched->len; i++)
    name_counts_add(result->unwatched, process->unwatched->pdata[i], 1);
  for (guint i = 0; i < process->limitations->len; i++)
    name_counts_add(result->limitations, process->limitations->pdata[i], 1);
}

void export_calls(Result *result, const Process *process) {
  result->start_ns = process->start_ns;
  result->end_ns = process->end_ns;
  result->calls = process->call_count;
  for (guint i = 0; i < process->loops->len; i++)
    add_loop(result, process_loop(process, i), (int)i == process->main_loop);
  count_calls(result, process);
}

// Without a line, the place may be inside the runtime, so the callers count too. Findings that
// share all that are told apart by their order.
static const char *key_for(const Finding *finding, EntryKind kind, GHashTable *taken) {
  const char *memory = json_string_value(json_object_get(finding->extra, "memory"));
  uint64_t callers = json_integer_value(json_object_get(finding->extra, "offset"));
  for (guint i = 0; !finding->line && !finding->scope && i < finding->trace->len; i++)
    callers = hash_mix(callers, g_str_hash(g_array_index(finding->trace, TraceStep, i).note ?: ""));
  for (int count = 0;; count++) {
    g_autofree char *text =
        g_strdup_printf("%s %d %s:%d+%lx %s %d", finding->rule, kind, finding->path, finding->line,
                        callers, memory ? memory : "", count);
    const char *key = g_intern_string(text);
    if (g_hash_table_add(taken, (void *)key)) return key;
  }
}

static EntryKind kind_of(const Finding *finding, const Stall *stall) {
  if (!stall || !stall->key) return ENTRY_OTHER;
  return stall->tallied                      ? ENTRY_STALL
         : rule_is_idle_cause(finding->rule) ? ENTRY_IDLE
                                             : ENTRY_OTHER;
}

GArray *export_findings(Result *result, const Analysis *analysis, EntryKind kind) {
  GArray *ids = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint)), analysis->stalls->len);
  g_autoptr(GHashTable) stalls = g_hash_table_new(NULL, NULL), taken = g_hash_table_new(NULL, NULL);
  for (guint id = 1; id < analysis->stalls->len; id++) {
    Stall *stall = analysis->stalls->pdata[id];
    g_hash_table_insert(stalls, stall->finding, stall);
  }
  for (guint i = 0; i < analysis->report->findings->len; i++) {
    const Finding *finding = analysis->report->findings->pdata[i];
    const Stall *stall = g_hash_table_lookup(stalls, finding);
    Entry entry = {stall && stall->key ? stall->key : key_for(finding, kind, taken),
                   kind == ENTRY_OTHER ? kind_of(finding, stall) : kind, finding_copy(finding),
                   stall, .phrase = stall ? stall->phrase : NULL};
    g_array_append_val(result->entries, entry);
    if (stall) g_array_index(ids, guint, stall->id) = result->entries->len;
  }
  for (guint id = 1; id < analysis->stalls->len; id++) {
    uint32_t speaker = ((Stall *)analysis->stalls->pdata[id])->part_of;
    if (speaker) g_array_index(ids, guint, id) = g_array_index(ids, guint, speaker);
  }
  return ids;
}

static void name_fixes(Detail *detail, const Result *result, const GArray *ids) {
  g_array_set_size(detail->fixes, ids->len);
  for (guint i = 0; i < ids->len; i++) {
    guint id = g_array_index(ids, guint, i);
    if (id) g_array_index(detail->fixes, Label, i).name = result_entry(result, id - 1)->key;
  }
}

void export_ledger(Result *result, Folded *folded, Kernels *kernels, const GArray *ids) {
  const Process *process = folded->process;
  LoopTotals *loop = main_totals(result, process);
  loop->folded_steps = loop->steps;
  loop->peers = g_steal_pointer(&folded->peers);
  gpu_time_sum(loop->by_line, folded->profile, process, kernels, true);
  gpu_time_sum(loop->by_kernel, folded->profile, process, kernels, false);
  Profile *profile = loop->profile = g_steal_pointer(&folded->profile);
  profile_rename(profile, ids, process_loop(process, process->main_loop)->steps_before);
  for (guint i = 0; i < result->entries->len; i++) {
    Entry *entry = result_entry(result, i);
    if (entry->kind == ENTRY_IDLE)
      entry->weight = profile_charged_us(profile, NULL, i + 1) * profile->all.steps;
  }
  for (int kind = 0; kind < DETAIL_KINDS; kind++) {
    loop->details[kind] = g_steal_pointer(&folded->details[kind]);
    if (loop->details[kind]) name_fixes(loop->details[kind], result, ids);
  }
}

void export_savings(Result *result, const Analysis *analysis, const Savings *savings,
                    const GArray *ids) {
  for (guint id = 1; id < analysis->stalls->len; id++) {
    if (!((Stall *)analysis->stalls->pdata[id])->finding) continue;
    Cost *cost = &result_entry(result, g_array_index(ids, guint, id) - 1)->finding->cost;
    cost->saving_us = savings->stalls[id].alone_us;
    cost->saving_with_others_us = savings->stalls[id].last_us;
  }
  result->saving_us = savings->all_us;
  result->stalls_saving_us = savings->stalls_us;
  main_totals(result, analysis->process)->saving_us = savings->in_steps_us;
}

static void name_rank(Finding *finding, int rank) {
  g_autofree char *message = finding->message;
  finding->message = g_strdup_printf("in rank %d, %s", rank, message);
  json_object_set_new(finding->extra, "rank", json_integer(rank));
}

void export_memory(Result *result, const Memory *memory) {
  result->knows_memory = true;
  g_autoptr(Analysis) analysis = analysis_new(NULL);
  memory_report_growth(memory, analysis->report);
  int rank = result_is_rank(result) ? result->place.rank : -1;
  guint first = result->entries->len;
  g_array_unref(export_findings(result, analysis, ENTRY_MEMORY));
  for (guint i = first; i < result->entries->len; i++) {
    Entry *entry = result_entry(result, i);
    entry->weight = leak_urgency(entry->finding);
    if (rank >= 0) name_rank(entry->finding, rank);
  }
  for (guint i = 0; i < memory->latest->stores->len; i++) {
    const Store *store = memory->latest->stores->pdata[i];
    Held held = {g_intern_string(store_kind_name(store)), store->device, store->held, store->card};
    g_array_append_val(result->held, held);
  }
  g_autoptr(GString) text = g_string_new("");
  result->out_of_memory = refusal_describe(&memory->refusal, memory->holdings->process, rank, text);
  if (result->out_of_memory) result->out_of_memory_text = g_intern_string(text->str);
  result->went_on = memory->refusal.went_on;
}
