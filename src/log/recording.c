// Reads the logs. Loading walks each once, to collect its tables and check every record, so that a
// Cursor needs no checks. A log that the program damaged is read up to the damage.
#include "log/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "log/command_line.h"
#include "log/hook_records.h"
#include "log/samples.h"
#include "report/error.h"

static const LogSite NO_SITE;
static const LogModule NO_MODULE;

static void site_clear(void *element) {
  g_free(((Site *)element)->stack);
  g_free(((Site *)element)->outline);
}

static Process *process_new(void) {
  Process *process = g_new(Process, 1);
  *process = (Process){
      .strings = g_ptr_array_new(),
      .modules = g_array_new(FALSE, TRUE, sizeof(Module)),
      .sites = g_array_new(FALSE, TRUE, sizeof(Site)),
      .streams = g_array_new(FALSE, TRUE, sizeof(LogStream)),
      .unwatched = g_ptr_array_new(),
      .extras = g_ptr_array_new(),
      .frame_traits = g_hash_table_new(NULL, NULL),
      .kernel_names = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(uint32_t)), 1),
      .nodes = g_ptr_array_new(),
      .samples = g_ptr_array_new(),
      .finishes = g_ptr_array_new(),
      .limitations = g_ptr_array_new(),
      .main_loop = -1,
  };
  g_array_set_clear_func(process->sites, site_clear);
  g_ptr_array_add(process->nodes, NULL);
  g_ptr_array_add(process->strings, "");
  g_array_append_vals(process->modules, &(Module){"", &NO_MODULE}, 1);
  g_array_append_vals(process->sites, &(Site){.call = "", .record = &NO_SITE}, 1);
  g_array_set_size(process->streams, 1);
  return process;
}

static void process_free(Process *process) {
  g_free(process->command);
  g_ptr_array_unref(process->strings);
  g_array_unref(process->modules);
  g_array_unref(process->sites);
  g_array_unref(process->streams);
  g_ptr_array_unref(process->unwatched);
  g_ptr_array_unref(process->extras);
  g_hash_table_unref(process->frame_traits);
  g_array_unref(process->kernel_names);
  g_ptr_array_unref(process->nodes);
  g_ptr_array_unref(process->samples);
  g_ptr_array_unref(process->finishes);
  g_ptr_array_unref(process->limitations);
  g_clear_pointer(&process->loops, g_array_unref);
  g_free(process->compiling);
  g_free(process->stall_at);
  if (process->file) g_mapped_file_unref(process->file);
  g_free(process->staged);
  g_free(process);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Process, process_free)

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
  if (!process->event_count++) process->start_ns = call->start_ns;
  process->end_ns = MAX(process->end_ns, call->start_ns + call->duration_ns);
  process->thread_count = MAX(process->thread_count, (uint32_t)call->thread);
  if ((call->flags & CALL_POLLED) && size == sizeof *call) {
    process->call_count += call->bytes;
  } else if (op_is_driver_call(op) && !(call->flags & CALL_CONTINUED)) {
    process->call_count++;
  }
  process->has_regions |= op == OP_HOT_BEGIN;
  process->has_forbidden |= (call->flags & CALL_FORBIDDEN) != 0;
  process->extras->len = 0;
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

static bool take_record(Process *process, const LogHead *head) {
  if (head->type == LOG_CALL) return take_call(process, (const LogCall *)head);
  const void *payload = log_payload(head);
  size_t size = head->value;
  if (size > (head->words - 1) * 8UL) return false;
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
      g_array_append_vals(process->streams, payload, 1);
      return true;
    case LOG_SAMPLE_NODE:
      return take_node(process, payload, size);
    case LOG_SAMPLE:
      return take_sample(process, payload, size);
    case LOG_FINISH:
      if (size == sizeof(LogFinish)) g_ptr_array_add(process->finishes, (void *)payload);
      return size == sizeof(LogFinish);
    case LOG_LIMITATION:
      return take_text(process->limitations, payload, size);
    case LOG_SHAPE:
      return size == sizeof(LogShape);
    default:
      g_ptr_array_add(process->extras, (void *)head);
      return head->type >= LOG_FIRST_EXTRA;
  }
}

// Returns how many bytes hold good records, and sets `*after_call` to the end of the last call.
static size_t take_records(Process *process, const uint8_t *records, size_t size,
                           size_t *after_call) {
  size_t at = *after_call = 0;
  while (at + sizeof(LogHead) <= size) {
    const LogHead *head = (const void *)(records + at);
    if (!head->words || at + head->words * 8UL > size || !take_record(process, head)) break;
    at += head->words * 8UL;
    if (head->type == LOG_CALL) *after_call = at;
  }
  return at;
}

// The flushed records may end with some that belong to the first staged call, so those are copied
// to the front of the staged part, and the staged records are read from there.
static void take_parts(Process *process, const uint8_t *flushed, size_t flushed_size,
                       const uint8_t *staged, size_t staged_size) {
  size_t after_call = 0;
  size_t good = take_records(process, flushed, flushed_size, &after_call);
  process->parts[0] = flushed;
  process->part_sizes[0] = after_call;
  if (good == flushed_size) {
    size_t carried = good - after_call;
    uint8_t *tail = process->staged = g_malloc(carried + staged_size + 1);
    memcpy(tail, flushed + after_call, carried);
    memcpy(tail + carried, staged, staged_size);
    good += take_records(process, tail + carried, staged_size, &after_call);
    process->parts[1] = tail;
    process->part_sizes[1] = after_call ? carried + after_call : 0;
  }
  if (good < flushed_size + staged_size) process->state = LOG_DAMAGED;
}

// A child that outlives the program may still be writing, so this waits for a moment between two
// flushes.
static bool read_front(int file, LogHeader *header, uint8_t *staged) {
  enum { ATTEMPTS = 1000 };
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    LogHeader again;
    if (pread(file, header, sizeof *header, 0) != sizeof *header ||
        pread(file, staged, LOG_STAGING_SIZE, LOG_STAGING_OFFSET) != LOG_STAGING_SIZE ||
        pread(file, &again, sizeof again, 0) != sizeof again) {
      return false;
    }
    if (again.flushed == header->flushed) return true;
  }
  return false;
}

static bool check_header(const char *path, const LogHeader *header, GError **error) {
  if (memcmp(header->magic, LOG_MAGIC, sizeof header->magic) != 0) {
    return error_set(error, "%s is not a gpuguard log", path);
  }
  if (header->version != LOG_VERSION) {
    return error_set(error, "%s is a log of version %u; this gpuguard reads version %d", path,
                     header->version, LOG_VERSION);
  }
  if (header->written - header->flushed > LOG_STAGING_SIZE || header->state > LOG_DAMAGED) {
    return error_set(error, "%s has a damaged header", path);
  }
  return true;
}

static bool map_log(Process *process, int file, const char *path, GError **error) {
  LogHeader header;
  g_autofree uint8_t *staged = g_malloc(LOG_STAGING_SIZE);
  if (!read_front(file, &header, staged)) {
    return error_set(error, "%s is cut off at its start; was the disk full?", path);
  }
  if (!check_header(path, &header, error)) return false;
  process->file = g_mapped_file_new_from_fd(file, FALSE, error);
  if (!process->file) return false;
  process->pid = header.pid;
  command_line_conceal_stored(header.command, sizeof header.command);
  process->command = g_strndup(header.command, sizeof header.command);
  process->state = header.state;
  process->error = header.error;

  const uint8_t *bytes = (const uint8_t *)g_mapped_file_get_contents(process->file);
  size_t present = g_mapped_file_get_length(process->file) - LOG_RECORDS_OFFSET;
  bool whole = header.flushed <= present;
  if (!whole) process->state = LOG_DAMAGED;
  take_parts(process, bytes + LOG_RECORDS_OFFSET, whole ? header.flushed : present, staged,
             whole ? header.written - header.flushed : 0);
  return true;
}

static Process *process_load(const char *path, GError **error) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    error_set(error, "cannot read %s: %s", path, g_strerror(errno));
    return NULL;
  }
  g_autoptr(Process) process = process_new();
  bool mapped = map_log(process, file, path, error);
  close(file);
  return mapped ? g_steal_pointer(&process) : NULL;
}

static int by_start(const void *a, const void *b) {
  uint64_t first = (*(Process *const *)a)->start_ns, second = (*(Process *const *)b)->start_ns;
  return (first > second) - (first < second);
}

Recording *recording_load(const char *folder, GError **error) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
  if (!listing) return NULL;
  Recording *recording = g_new(Recording, 1);
  *recording =
      (Recording){g_strdup(folder), g_ptr_array_new_with_free_func((GDestroyNotify)process_free),
                  g_ptr_array_new_with_free_func(g_free)};
  for (const char *name; (name = g_dir_read_name(listing));) {
    if (!g_str_has_suffix(name, LOG_SUFFIX)) continue;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GError) why = NULL;
    Process *process = process_load(path, &why);
    g_ptr_array_add(process ? recording->processes : recording->lost,
                    process ? (void *)process : g_strdup(why->message));
  }
  g_ptr_array_sort(recording->processes, by_start);
  return recording;
}

bool recording_is_partial(const Recording *recording) {
  for (guint i = 0; i < recording->processes->len; i++) {
    if (((Process *)recording->processes->pdata[i])->state != LOG_RECORDING) return true;
  }
  return recording->lost->len > 0;
}

void recording_free(Recording *recording) {
  g_free(recording->folder);
  g_ptr_array_unref(recording->processes);
  g_ptr_array_unref(recording->lost);
  g_free(recording);
}

// Each part ends with a call.
bool cursor_next(Cursor *cursor) {
  if (cursor->at == cursor->end) {
    const Process *process = cursor->process;
    if (cursor->part == 1 || !process->part_sizes[1]) return false;
    cursor->part = 1;
    cursor->at = process->parts[1];
    cursor->end = cursor->at + process->part_sizes[1];
  }
  const LogHead *attached = (const void *)cursor->at, *head = attached;
  while (head->type != LOG_CALL) head += head->words;
  const LogCall *call = (const void *)head;
  bool whole = head->words == sizeof *call / 8;
  cursor->at = (const uint8_t *)(head + head->words);
  cursor->event = (Event){
      .index = cursor->event.index + 1,
      .site = head->value,
      .stream = call->stream,
      .thread = call->thread,
      .op = head->op,
      .flags = call->flags,
      .dst_kind = call->dst_kind,
      .src_kind = call->src_kind,
      .start_ns = call->start_ns,
      .end_ns = call->start_ns + call->duration_ns,
      .handle = call->handle,
      .dst = whole ? call->dst : 0,
      .src = whole ? call->src : 0,
      .bytes = whole ? call->bytes : 0,
      .attached = attached,
      .attached_end = head,
  };
  return true;
}

const LogHead *event_attachment(const Event *event, uint8_t type, const LogHead *after) {
  const LogHead *head = after ? after + after->words : event->attached;
  for (; head < event->attached_end; head += head->words) {
    if (head->type == type) return head;
  }
  return NULL;
}
