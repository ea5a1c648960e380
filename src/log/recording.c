// Checks each record, and collects the tables and the stretch's totals.
#include "log/recording.h"

#include <stddef.h>

#include "log/census.h"
#include "log/command_line.h"
#include "log/lasting.h"

static const LogSite NO_SITE;
static const LogModule NO_MODULE;

static void site_clear(void *element) {
  g_free(((Site *)element)->stack);
  g_free(((Site *)element)->outline);
}

Process *process_new(const LogHeader *header) {
  char *command = g_memdup2(header->command, sizeof header->command);
  command_line_conceal_stored(command, sizeof header->command);
  Process *process = g_new(Process, 1);
  *process = (Process){
      .pid = header->pid,
      .command = command,
      .strings = g_ptr_array_new(),
      .modules = g_array_new(FALSE, TRUE, sizeof(Module)),
      .sites = g_array_new(FALSE, TRUE, sizeof(Site)),
      .streams = stream_table_new(),
      .unwatched = g_ptr_array_new(),
      .extras = g_ptr_array_new(),
      .frame_traits = g_hash_table_new(NULL, NULL),
      .kernel_names = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
      .nodes = g_ptr_array_new(),
      .samples = g_ptr_array_new(),
      .censuses = g_ptr_array_new(),
      .finishes = g_ptr_array_new(),
      .limitations = g_ptr_array_new(),
      .lasting = g_ptr_array_new_with_free_func(g_free),
      .open_regions = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
      .clock_marks = g_array_new(FALSE, FALSE, sizeof(LogFinish)),
      .main_loop = -1,
  };
  g_array_set_clear_func(process->sites, site_clear);
  g_ptr_array_add(process->nodes, NULL);
  g_ptr_array_add(process->strings, "");
  g_array_append_vals(process->modules, &(Module){"", &NO_MODULE}, 1);
  g_array_append_vals(process->sites, &(Site){.call = "", .record = &NO_SITE}, 1);
  return process;
}

void process_forget_analysis(Process *process) {
  g_clear_pointer(&process->loops, g_array_unref);
  g_clear_pointer(&process->compiling, g_free);
  g_clear_pointer(&process->stall_at, g_free);
  process->main_loop = -1;
}

void process_restart_calls(Process *process) {
  process_forget_analysis(process);
  process->size = process->event_count = process->extras->len = 0;
  process->call_count = process->start_ns = process->end_ns = process->last_call_ns = 0;
  process->has_forbidden = false;
}

void process_restart(Process *process) {
  process_restart_calls(process);
  process->samples->len = process->censuses->len = process->finishes->len = 0;
}

void process_free(Process *process) {
  g_free(process->command);
  g_ptr_array_unref(process->strings);
  g_array_unref(process->modules);
  g_array_unref(process->sites);
  stream_table_free(process->streams);
  g_ptr_array_unref(process->unwatched);
  g_ptr_array_unref(process->extras);
  g_hash_table_unref(process->frame_traits);
  g_array_unref(process->kernel_names);
  g_ptr_array_unref(process->nodes);
  g_ptr_array_unref(process->samples);
  g_ptr_array_unref(process->censuses);
  g_ptr_array_unref(process->finishes);
  g_ptr_array_unref(process->limitations);
  process_forget_analysis(process);
  g_ptr_array_unref(process->lasting);
  g_array_unref(process->open_regions);
  g_array_unref(process->clock_marks);
  g_free(process);
}

static void count_call(Process *process, const LogCall *call) {
  Op op = call->head.op;
  if (!process->event_count++) process->start_ns = call->start_ns;
  process->last_call_ns = call->start_ns + call->duration_ns;
  process->end_ns = MAX(process->end_ns, process->last_call_ns);
  if ((call->flags & CALL_POLLED) && call->head.words * 8UL == sizeof *call) {
    process->call_count += call->bytes;
  } else if (op_is_driver_call(op) && !(call->flags & CALL_CONTINUED)) {
    process->call_count++;
  }
  process->has_forbidden |= (call->flags & CALL_FORBIDDEN) != 0;
  process->extras->len = 0;
}

static bool is_extra(uint8_t type) {
  return type >= LOG_FIRST_EXTRA && (type < LOG_SAMPLE || type > LOG_LIMITATION);
}

// As g_ptr_array_add(), which is too slow for every launch's arguments.
static void add_extra(Process *process, const LogHead *head) {
  if (process->extras->len < process->extras_room) {
    process->extras->pdata[process->extras->len++] = (void *)head;
    return;
  }
  g_ptr_array_add(process->extras, (void *)head);
  process->extras_room = process->extras->len;
}

void process_recount_record(Process *process, const LogHead *head) {
  if (head->type == LOG_CALL)
    count_call(process, (const LogCall *)head);
  else if (head->type == LOG_SAMPLE)
    process->end_ns = MAX(process->end_ns, ((const LogSample *)log_payload(head))->time_ns);
  else if (is_extra(head->type))
    add_extra(process, head);
}

static bool take_call(Process *process, const LogCall *call) {
  size_t size = call->head.words * 8UL;
  if (size != sizeof *call && size != offsetof(LogCall, dst)) return false;
  Op op = call->head.op;
  if (op >= OP_COUNT || call->head.value >= process->sites->len ||
      call->stream >= process->streams->len || call->dst_kind > MEMORY_PHYSICAL ||
      call->src_kind > MEMORY_PHYSICAL || process->event_count == UINT32_MAX - 1) {
    return false;
  }
  bool names_text = op == OP_HOT_BEGIN || op == OP_HOT_END || (call->flags & CALL_FORBIDDEN);
  if (names_text && call->handle >= process->strings->len) return false;
  process->thread_count = MAX(process->thread_count, (uint32_t)call->thread);
  process->has_regions |= op == OP_HOT_BEGIN;
  count_call(process, call);
  return true;
}

static bool take_site(Process *process, const LogSite *record, size_t size) {
  if (size < sizeof *record || record->call >= process->strings->len ||
      record->borrowed_count > record->python_count ||
      size != sizeof *record + record->native_count * sizeof(LogNativeFrame) +
                  record->python_count * sizeof(LogPythonFrame)) {
    return false;
  }
  Site site = {process_string(process, record->call), record, (const void *)(record + 1), 0, 0, 0};
  site.python = (const void *)(site.native + record->native_count);
  for (unsigned i = 0; i < record->native_count; i++) {
    if (site.native[i].module >= process->modules->len) return false;
  }
  for (unsigned i = 0; i < record->python_count; i++) {
    if (MAX(site.python[i].path, site.python[i].function) >= process->strings->len) return false;
  }
  process->runs_python |= record->python_count > 0;
  g_array_append_val(process->sites, site);
  return true;
}

static bool take_module(Process *process, const LogModule *record, size_t size) {
  if (size != sizeof *record || record->path >= process->strings->len ||
      record->build_id_size > sizeof record->build_id) {
    return false;
  }
  g_array_append_vals(process->modules, &(Module){process_string(process, record->path), record},
                      1);
  return true;
}

static bool take_text(GPtrArray *texts, const char *text, size_t size) {
  if (!size || text[size - 1]) return false;
  g_ptr_array_add(texts, (char *)text);
  return true;
}

static bool take_node(Process *process, const LogSampleNode *node, size_t size) {
  if (size != sizeof *node || node->caller >= process->nodes->len ||
      node->native.module >= process->modules->len ||
      MAX(node->python.path, node->python.function) >= process->strings->len) {
    return false;
  }
  g_ptr_array_add(process->nodes, (void *)node);
  return true;
}

static bool take_sample(Process *process, const LogSample *sample, size_t size) {
  if (size != sizeof *sample || sample->node >= process->nodes->len ||
      sample->state >= THREAD_STATE_COUNT) {
    return false;
  }
  process->end_ns = MAX(process->end_ns, sample->time_ns);
  g_ptr_array_add(process->samples, (void *)sample);
  return true;
}

static bool take_census(Process *process, const LogHead *head) {
  const LogCensus *census = log_payload(head);
  if (head->value < sizeof *census || head->value % sizeof *census->entries) return false;
  for (const LogCensusEntry *entry = census->entries; entry < census_end(head); entry++) {
    if (entry->node >= process->nodes->len || entry->state >= THREAD_STATE_COUNT) return false;
  }
  g_ptr_array_add(process->censuses, (void *)head);
  return true;
}

static bool take_payload(Process *process, const LogHead *head) {
  const void *payload = log_payload(head);
  size_t size = head->value;
  const LogKernel *kernel =
      head->type == LOG_KERNEL && size >= offsetof(LogKernel, image) ? payload : NULL;
  if (kernel && kernel->id == process->kernel_names->len)
    g_array_append_val(process->kernel_names, kernel->name);
  switch (head->type) {
    case LOG_STRING:
      return take_text(process->strings, payload, size);
    case LOG_UNWATCHED:
      return take_text(process->unwatched, payload, size);
    case LOG_MODULE:
      return take_module(process, payload, size);
    case LOG_SITE:
      return take_site(process, payload, size);
    case LOG_STREAM:
      if (size != sizeof(LogStream) || ((const LogStream *)payload)->kind > STREAM_PER_THREAD) {
        return false;
      }
      stream_table_add(process->streams, payload);
      return true;
    case LOG_SAMPLE_NODE:
      return take_node(process, payload, size);
    case LOG_SAMPLE:
      return take_sample(process, payload, size);
    case LOG_CENSUS:
      return take_census(process, head);
    case LOG_FINISH:
      if (size == sizeof(LogFinish)) g_ptr_array_add(process->finishes, (void *)payload);
      return size == sizeof(LogFinish);
    case LOG_LIMITATION:
      return take_text(process->limitations, payload, size);
    case LOG_SHAPE:
      return size == sizeof(LogShape);
    default:
      return head->type >= LOG_FIRST_EXTRA;
  }
}

bool process_take_record(Process *process, const LogHead *head) {
  if (head->type == LOG_CALL) return take_call(process, (const LogCall *)head);
  if (head->value > (head->words - 1) * 8UL) return false;
  if (is_extra(head->type)) add_extra(process, head);
  if (!log_type_lasts(head->type) || head->type == LOG_STREAM) return take_payload(process, head);
  LogHead *copy = g_memdup2(head, head->words * 8UL);
  bool sound = take_payload(process, copy);
  sound ? g_ptr_array_add(process->lasting, copy) : g_free(copy);
  return sound;
}

const LogHead *event_attachment(const Event *event, uint8_t type, const LogHead *after) {
  const LogHead *head = after ? after + after->words : event->attached;
  for (; head < event->attached_end; head += head->words) {
    if (head->type == type) return head;
  }
  return NULL;
}
