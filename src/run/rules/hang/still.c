#include "run/rules/hang/still.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "report/error.h"

// The process may be writing, so this reads again until it meets a moment between two snapshots.
static bool read_steadily(int file, void *out, size_t size) {
  enum { ATTEMPTS = 20 };
  const PulseHead *head = out;
  for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
    PulseHead again;
    if (pread(file, out, size, 0) != (ssize_t)size ||
        pread(file, &again, sizeof again, 0) != sizeof again ||
        memcmp(head->magic, PULSE_MAGIC, sizeof head->magic) != 0)
      return false;
    if (head->edition == again.edition && head->edition % 2 == 0) return true;
  }
  ((PulseHead *)out)->still = false;  // it was stopped or killed in the middle
  return true;
}

bool still_read_head(const char *path, PulseHead *head) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  bool read = read_steadily(file, head, sizeof *head);
  close(file);
  return read;
}

// Ids that the text doesn't have become 0. Returns how many strings it has.
static uint32_t mend_stacks(PulseStacks *stacks) {
  stacks->frame_count = MIN(stacks->frame_count, PULSE_FRAMES);
  stacks->text_size = MIN(stacks->text_size, PULSE_TEXT);
  while (stacks->text_size && stacks->text[stacks->text_size - 1]) stacks->text_size--;
  uint32_t count = 0;
  for (uint32_t at = 0; at < stacks->text_size; at++) count += !stacks->text[at];
  for (LogPythonFrame *frame = stacks->frames; frame < stacks->frames + stacks->frame_count;
       frame++) {
    if (frame->path > count) frame->path = 0;
    if (frame->function > count) frame->function = 0;
  }
  return count;
}

static void mend(Pulse *pulse) {
  PulseSnapshot *snapshot = &pulse->snapshot;
  LogRank *rank = &pulse->head.rank;
  uint32_t strings = mend_stacks(&snapshot->stacks);
  mend_stacks(&pulse->call_stacks);
  rank->host[sizeof rank->host - 1] = '\0';
  if (rank->rank < 0 || rank->rank >= rank->size) rank->rank = rank->size = 0;
  snapshot->thread_count = pulse->head.still ? MIN(snapshot->thread_count, PULSE_THREADS) : 0;
  snapshot->device_is_behind = snapshot->device_is_behind && snapshot->thread_count;
  if (pulse->head.verdict.thread > snapshot->thread_count) pulse->head.verdict.thread = 0;
  for (PulseThread *one = snapshot->threads; one < snapshot->threads + PULSE_THREADS; one++)
    if (one->call > strings) one->call = 0;
  for (PulseCommunicator *one = pulse->communicators;
       one < pulse->communicators + PULSE_COMMUNICATORS; one++)
    if (one->rank < 0 || one->rank >= one->size) one->identity = 0;
}

Still *still_read(const char *path, GError **error) {
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    error_set(error, "%s", g_strerror(errno));
    return NULL;
  }
  g_autofree Still *still = g_new(Still, 1);
  bool read = read_steadily(file, &still->pulse, sizeof still->pulse);
  close(file);
  if (!read) {
    error_set(error, "it is cut off, or no record of a hang from this version of gpuguard");
    return NULL;
  }
  mend(&still->pulse);
  still->stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  return g_steal_pointer(&still);
}

void still_free(Still *still) {
  g_hash_table_unref(still->stacks);
  g_free(still);
}

static GPtrArray *strings_of(const PulseStacks *stacks) {
  GPtrArray *strings = g_ptr_array_new();
  g_ptr_array_add(strings, "");
  for (const char *at = stacks->text; at < stacks->text + stacks->text_size; at += strlen(at) + 1)
    g_ptr_array_add(strings, (char *)at);
  return strings;
}

// stack_new() takes its names from a process's tables.
static Stack *resolve(const PulseStacks *stacks, PulseStack range) {
  static const LogModule ANY_BUILD;
  g_autoptr(GPtrArray) strings = strings_of(stacks);
  g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(Module));
  g_autoptr(GArray) native = g_array_new(FALSE, FALSE, sizeof(LogNativeFrame));
  const LogPythonFrame *frames = stacks->frames + range.first;
  for (unsigned i = 0; i < range.count && frames->column == PULSE_NATIVE_FRAME; i++) {
    g_array_append_vals(native, &(LogNativeFrame){modules->len, frames[i].line}, 1);
    g_array_append_vals(modules, &(Module){strings->pdata[frames[i].path], &ANY_BUILD}, 1);
  }
  Process tables = {.strings = strings, .modules = modules};
  return stack_new(&tables, (const void *)native->data, native->len, frames,
                   native->len ? 0 : range.count);
}

static const Stack *stack_in(Still *still, const PulseStacks *stacks, PulseStack range) {
  if (!range.count || range.first + range.count > stacks->frame_count) return NULL;
  void *key = (void *)&stacks->frames[range.first];
  Stack *stack = g_hash_table_lookup(still->stacks, key);
  if (!stack) g_hash_table_insert(still->stacks, key, stack = resolve(stacks, range));
  return stack;
}

const Stack *still_stack(Still *still, PulseStack stack) {
  return stack_in(still, &still->pulse.snapshot.stacks, stack);
}

const Stack *still_call_stack(Still *still, PulseStack stack) {
  return stack_in(still, &still->pulse.call_stacks, stack);
}

const char *still_call(const Still *still, const PulseThread *thread) {
  if (!thread->call) return NULL;
  g_autoptr(GPtrArray) strings = strings_of(&still->pulse.snapshot.stacks);
  return strings->pdata[thread->call];
}

const PulseThread *still_thread(const Still *still) {
  uint32_t thread = still->pulse.head.verdict.thread;
  return thread ? &still->pulse.snapshot.threads[thread - 1] : NULL;
}
