// Python stacks, read straight from the interpreter's memory. The GIL is never taken: callers hold
// locks that its holder may want. A thread's own frames can't change while it is in the probe.
//
// A helper thread, such as autograd's, also borrows the stack of the Python thread for which it
// works. That thread may be running, so its memory is read through the kernel, which can't fault.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probe/fork_gate.h"
#include "probe/modules.h"
#include "probe/probe.h"
#include "probe/python_lines.h"
#include "probe/python_memory.h"

static const PythonLayout LAYOUTS[] = {
#define LAYOUT(...) {__VA_ARGS__},
#include "probe/python_layouts.def"
#undef LAYOUT
};

enum { MAX_OWNERS = 32, MAX_LINE_TABLE = 1 << 24, MAX_DESCRIBED = 1 << 18 };

Interpreter interpreter;
static atomic_bool is_found;
static bool is_child;

// The thread states of the threads that run Python and call the driver.
static _Atomic uintptr_t owners[MAX_OWNERS];
static _Atomic uint64_t latest_stack;  // the hash of the stack of their last call
static atomic_int latest_owner;

static void *find_symbol(const char *name) {
  void *address = dlsym(RTLD_DEFAULT, name);
  if (!address) dlerror();
  return address;
}

static const PythonLayout *layout_of(const char *version) {
  if (strncmp(version, "3.", 2) != 0) return NULL;
  for (size_t i = 0; i < sizeof LAYOUTS / sizeof *LAYOUTS; i++) {
    if (LAYOUTS[i].minor == strtol(version + 2, NULL, 10) &&
        LAYOUTS[i].free_threaded == (strstr(version, "free-threading") != NULL)) {
      return &LAYOUTS[i];
    }
  }
  return NULL;
}

static size_t symbol_size(const void *symbol) {
  Dl_info info;
  const ElfW(Sym) *entry = NULL;
  return symbol && dladdr1(symbol, &info, (void **)&entry, RTLD_DL_SYMENT) && entry ? entry->st_size
                                                                                    : 0;
}

// No lock is held around dlsym(): a library's constructor may be calling us with the loader's.
void python_find(void) {
  const char *(*get_version)(void) = find_symbol("Py_GetVersion");
  if (!get_version) return;
  void *finalizing = find_symbol("Py_IsFinalizing"), *runtime = find_symbol("_PyRuntime");
  Interpreter found = {
      .home = get_version,
      .this_thread_state = find_symbol("PyGILState_GetThisThreadState"),
      .is_finalizing = finalizing ? finalizing : find_symbol("_Py_IsFinalizing"),
      .eval_function = find_symbol("_PyEval_EvalFrameDefault"),
      .code_type = (uintptr_t)find_symbol("PyCode_Type"),
      .runtime = (uintptr_t)runtime,
      .runtime_size = symbol_size(runtime),
      .coroutine_type = (uintptr_t)find_symbol("PyCoro_Type"),
      .main = find_symbol("PyInterpreterState_Main"),
      .first_thread = find_symbol("PyInterpreterState_ThreadHead"),
  };
  bool usual =
      found.this_thread_state && found.is_finalizing && !find_symbol("PyModule_Create2TraceRefs");
  log_lock();
  if (!is_found) {
    found.version = get_version();
    found.layout = usual ? layout_of(found.version) : NULL;
    interpreter = found;
  }
  is_found = true;
  log_unlock();
}

// A child may have been born with the lock that lists the modules held; dlsym()'s is renewed.
bool python_is_loaded(void) {
  if (!is_found && (is_child || module_is_loaded("libpython"))) python_find();
  return is_found;
}

static bool has_known_python(void) {
  static atomic_bool said;
  if (!python_is_loaded()) return false;
  if (interpreter.layout || atomic_exchange(&said, true)) return interpreter.layout;
  char text[128];
  snprintf(text, sizeof text,
           "this build of Python %.*s is unknown to gpuguard, so there are no Python lines",
           (int)strcspn(interpreter.version, " "), interpreter.version);
  log_limitation(text);
  return false;
}

static OFF_LAUNCH_PATH ssize_t read_memory_file(uintptr_t address, void *out, size_t size) {
  UNDISTURBED;
  int file = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
  if (file < 0) return -1;
  ssize_t got = pread(file, out, size, (off_t)address);
  close(file);
  return got;
}

bool read_remote(uintptr_t address, void *out, size_t size) {
  struct iovec to = {out, size}, from = {as_pointer(address), size};
  ssize_t got = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  // Some containers forbid that call.
  if (got < 0 && errno != EFAULT) got = read_memory_file(address, out, size);
  return got == (ssize_t)size;
}

static void walk(Remote *remote, uintptr_t state, PythonStack *stack) {
  stack->count = python_frames(remote, state, stack->frames, MAX_PYTHON_FRAMES);
  uint64_t hash = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    const PythonFrame *frame = &stack->frames[i];
    uintptr_t table = remote ? 0 : read_word(NULL, frame->code + interpreter.layout->line_table);
    uintptr_t file = remote ? 0 : read_word(NULL, frame->code + interpreter.layout->filename);
    hash += hash_mix(((uint64_t)i << 48) + file, python_frame_key(frame, table));
  }
  stack->hash = hash;
}

// Reads only the frames, since their code objects are out of the cache. The outer frames lie where
// they did last time, and fetching them together spares waiting for each in turn.
static inline void glance(PythonCache *cache, uintptr_t frame) {
  for (unsigned i = 0; i < cache->own.count; i++) __builtin_prefetch(as_pointer(cache->trail[i]));
  const PythonLayout *layout = interpreter.layout;
  size_t previous = layout->previous, code = layout->code, instruction = layout->instruction;
  uint64_t hash = 0;
  unsigned seen = 0;
  for (; frame && seen < MAX_PYTHON_FRAMES; frame = read_word(NULL, frame + previous)) {
    cache->trail[seen++] = frame + previous;
    hash = hash * 0x9e3779b97f4a7c15 + (read_word(NULL, frame + code) << 20) +
           (uint32_t)read_int(NULL, frame + instruction);
  }
  cache->own.count = seen;
  cache->own.hash = cache->glanced = hash_mix(0, hash) | 1;
}

bool python_confirm(PythonCache *cache) {
  enum { MAX_CONFIRMED = 1 << 16 };
  uint64_t glanced = cache->glanced;
  cache->glanced = 0;
  if (!glanced) return true;
  uintptr_t state = interpreter.is_finalizing() ? 0 : (uintptr_t)interpreter.this_thread_state();
  walk(NULL, state, &cache->own);
  uint64_t known = map_get(&cache->confirmed, glanced);
  if (!known) map_put(&cache->confirmed, glanced, cache->own.hash);
  cache->reuses_code =
      (known && known != cache->own.hash) || cache->confirmed.count > MAX_CONFIRMED;
  if (cache->reuses_code) map_clear(&cache->confirmed);
  return !cache->reuses_code;
}

uint64_t python_hash(const PythonCache *cache) {
  return cache->helper ? hash_mix(cache->own.hash + 1, cache->borrowed.hash) : cache->own.hash;
}

static char *append_utf8(char *out, uint32_t character) {
  // Python keeps a file name's undecodable bytes as lone surrogates.
  if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
    *out++ = (char)character;
    return out;
  }
  int more = character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  *out++ = (char)((0xff80U >> more) | (character >> (6 * more)));
  while (more--) *out++ = (char)(0x80 | ((character >> (6 * more)) & 0x3f));
  return out;
}

static void read_text(Remote *remote, uintptr_t string, char *out, size_t size) {
  *out = '\0';
  if (!string) return;
  size_t length = read_word(remote, string + interpreter.layout->object_header);
  uint32_t state = read_int(remote, string + interpreter.layout->object_header + 16);
  unsigned width = (state >> interpreter.layout->kind_shift) & 7;
  bool compact = state & (interpreter.layout->ascii_bit >> 1);
  if (!compact || (width != 1 && width != 2 && width != 4)) return;
  uintptr_t text =
      string + (state & interpreter.layout->ascii_bit ? interpreter.layout->ascii_text
                                                      : interpreter.layout->other_text);
  const char *end = out + size - 5;
  for (size_t i = 0; i < length && out < end; i++) {
    uint32_t character = 0;
    read_memory(remote, text + i * width, &character, width);
    out = append_utf8(out, character);
  }
  *out = '\0';
}

static int64_t instruction_offset(Remote *remote, const PythonFrame *frame) {
  if (interpreter.layout->bytecode < 0) return 2 * (int64_t)(int32_t)frame->instruction;
  uintptr_t start = frame->code + interpreter.layout->bytecode;
  if (interpreter.layout->copies >= 0) {
    uintptr_t copies = read_word(remote, frame->code + interpreter.layout->copies);
    size_t index = (uint32_t)read_int(remote, frame->frame + interpreter.layout->copy_index);
    start = read_word(remote, copies + (1 + index) * sizeof(uintptr_t));
  }
  return (int64_t)(frame->instruction - start);
}

static void locate(Remote *remote, const PythonFrame *frame, LogPythonFrame *out) {
  uintptr_t bytes = read_word(remote, frame->code + interpreter.layout->line_table);
  size_t size = read_word(remote, bytes + interpreter.layout->object_header);
  uint8_t *table = size < MAX_LINE_TABLE ? malloc(size + 1) : NULL;
  if (!table) return;
  read_memory(remote, bytes + interpreter.layout->object_header + 16, table, size);
  int first_line = read_int(remote, frame->code + interpreter.layout->first_line);
  (interpreter.layout->minor == 10 ? locate_in_python_310 : locate_in_python_311)(
      table, size, first_line, instruction_offset(remote, frame), out);
  free(table);
}

static bool is_code(Remote *remote, uintptr_t object) {
  return read_word(remote, object + interpreter.layout->object_header - sizeof object) ==
         interpreter.code_type;
}

// A relative name is made absolute now, as the command may run in another folder.
bool python_frame_read(Remote *remote, const PythonFrame *frame, PythonNames *names,
                       LogPythonFrame *out) {
  const PythonLayout *layout = interpreter.layout;
  char *name = names->given;
  if (!is_code(remote, frame->code)) return false;
  read_text(remote, read_word(remote, frame->code + layout->filename), name, sizeof names->given);
  if (!*name) return false;
  if (*name == '/' || *name == '<' || !realpath(name, names->path))
    memcpy(names->path, name, strlen(name) + 1);
  read_text(remote, read_word(remote, frame->code + layout->name), names->function,
            sizeof names->function);
  *out = (LogPythonFrame){0};
  locate(remote, frame, out);
  return true;
}

// Under the log's lock: python_frame_key() → LogPythonFrame. Most new stacks are of known frames.
static Map described;

static bool recall_frame(uint64_t key, LogPythonFrame *out) {
  log_lock();
  const LogPythonFrame *known = as_pointer(map_get(&described, key));
  if (known) *out = *known;
  log_unlock();
  return known;
}

static void remember_frame(uint64_t key, const LogPythonFrame *frame) {
  log_lock();
  LogPythonFrame *copy = described.count < MAX_DESCRIBED ? malloc(sizeof *copy) : NULL;
  if (copy) *copy = *frame;
  if (copy && !map_put(&described, key, (uintptr_t)copy)) free(copy);
  log_unlock();
}

bool python_frame_describe(Remote *remote, const PythonFrame *frame, LogPythonFrame *out) {
  const PythonLayout *layout = interpreter.layout;
  uintptr_t code = frame->code;
  if (!is_code(remote, code)) return false;
  uintptr_t names =
      read_word(remote, code + layout->filename) + read_int(remote, code + layout->first_line);
  uint64_t key =
      hash_mix(python_frame_key(frame, read_word(remote, code + layout->line_table)), names) | 1;
  if (recall_frame(key, out)) return true;
  PythonNames *text = malloc(sizeof *text);
  bool known = text && python_frame_read(remote, frame, text, out);
  if (known) out->path = log_string(text->path);
  if (known) out->function = log_string(text->function);
  free(text);
  if (!known || !out->path) return false;
  remember_frame(key, out);
  return true;
}

// Under the log's lock. A thread of the program's may have no room for it on its stack.
static Remote pages;

unsigned python_describe(const PythonStack *stack, bool borrowed, LogPythonFrame *out) {
  Remote *remote = borrowed ? remote_start(&pages) : NULL;
  unsigned count = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    count += python_frame_describe(remote, &stack->frames[i], &out[count]);
  }
  return count;
}

static bool in_backward(Remote *remote, const PythonStack *borrowed) {
  static const char *const ENTRY_POINTS[] = {"_engine_run_backward", "backward", "grad"};
  if (!borrowed->count) return false;
  char name[32];
  read_text(remote, read_word(remote, borrowed->frames[0].code + interpreter.layout->name), name,
            sizeof name);
  for (size_t i = 0; i < sizeof ENTRY_POINTS / sizeof *ENTRY_POINTS; i++) {
    if (strcmp(name, ENTRY_POINTS[i]) == 0) return true;
  }
  return false;
}

bool python_in_backward(const PythonStack *borrowed) {
  return in_backward(remote_start(&pages), borrowed);
}

// From the thread that is inside backward(), or else from the one that called the driver last.
static __attribute__((noinline)) void borrow(PythonStack *stack) {
  Remote remote;
  remote_start(&remote);
  int latest = latest_owner, count = 0;
  for (int i = 0; i < MAX_OWNERS; i++) count += owners[i] != 0;
  for (int i = 0; i < MAX_OWNERS && count > 1; i++) {
    walk(&remote, owners[(latest + i) % MAX_OWNERS], stack);
    if (in_backward(&remote, stack)) return;
  }
  for (int i = 0; i < MAX_OWNERS && !owners[latest]; i++) latest = i;
  walk(&remote, owners[latest], stack);
}

static void note_owner(PythonCache *cache, uintptr_t state) {
  for (int i = 0; i < MAX_OWNERS && !cache->slot; i++) {
    uintptr_t empty = 0;
    if (atomic_compare_exchange_strong(&owners[i], &empty, state)) cache->slot = i + 1;
  }
  if (!cache->slot) return;
  atomic_store_explicit(&owners[cache->slot - 1], state, memory_order_relaxed);
  atomic_store_explicit(&latest_owner, cache->slot - 1, memory_order_relaxed);
  atomic_store_explicit(&latest_stack, cache->own.hash, memory_order_relaxed);
}

static void give_up_slot(PythonCache *cache) {
  if (cache->slot) owners[cache->slot - 1] = 0;
  cache->slot = 0;
}

void python_walk(PythonCache *cache, bool fresh) {
  if (!cache->has_interpreter) return;
  cache->glanced = 0;
  if (interpreter.is_finalizing()) {
    cache->own.hash = cache->borrowed.hash = cache->own.count = cache->borrowed.count = 0;
    return;
  }
  uintptr_t state = (uintptr_t)interpreter.this_thread_state(), top = python_top_frame(NULL, state);
  if (fresh || cache->reuses_code || !top || !runs_code(NULL, top)) {
    walk(NULL, state, &cache->own);
  } else {
    glance(cache, top);
  }
  if (!cache->own.count && !cache->main_thread && !cache->helper) {
    give_up_slot(cache);
    cache->helper = true;
  }
  if (!cache->helper) {
    if (cache->own.count) note_owner(cache, state);
    return;
  }
  uint64_t after = atomic_load_explicit(&latest_stack, memory_order_relaxed);
  if (fresh || after != cache->borrowed_after) borrow(&cache->borrowed);
  cache->borrowed_after = after;
}

void python_cache_init(PythonCache *cache) {
  cache->has_interpreter = has_known_python();
  cache->main_thread = gettid() == getpid();
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  cache->helper = !cache->main_thread && strncmp(name, "pt_autograd", strlen("pt_autograd")) == 0;
}

void python_cache_clear(PythonCache *cache) {
  give_up_slot(cache);
  map_clear(&cache->confirmed);
}

void python_forked(void) {
  for (int i = 0; i < MAX_OWNERS; i++) owners[i] = 0;
  described = (Map){0};
  is_child = true;
}
