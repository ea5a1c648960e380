// Python stacks, read straight from the interpreter's memory. The GIL is never taken: callers hold
// locks that its holder may want. A thread's own frames can't change while it is in the probe.
//
// A helper thread, such as autograd's, also borrows the stack of the Python thread for which it
// works. That thread may be running, so its memory is read through the kernel, which can't fault.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "probe/driver.h"
#include "probe/probe.h"
#include "probe/python_lines.h"

typedef struct {
  int minor;
  bool free_threaded;
  int cframe, top_frame;
  int previous, code, instruction, owner, copy_index;
  int filename, name, first_line, line_table, bytecode, copies;
  int object_header, ascii_text, other_text, kind_shift, ascii_bit;
} PythonLayout;

static const PythonLayout LAYOUTS[] = {
#define LAYOUT(...) {__VA_ARGS__},
#include "probe/python_layouts.def"
#undef LAYOUT
};

enum { MAX_OWNERS = 32, PAGE = 4096, MAX_LINE_TABLE = 1 << 24 };

static const PythonLayout *layout;  // NULL without a Python that we know
static void *(*this_thread_state)(void);
static int (*is_finalizing)(void);
static const void *eval_function;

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

// No lock is held around dlsym(): a library's constructor may be calling us with the loader's.
static bool find_interpreter(void) {
  const char *(*get_version)(void) = find_symbol("Py_GetVersion");
  if (!get_version || find_symbol("PyModule_Create2TraceRefs")) return false;
  void *get_state = find_symbol("PyGILState_GetThisThreadState");
  void *eval = find_symbol("_PyEval_EvalFrameDefault");
  void *finalizing = find_symbol("Py_IsFinalizing");
  if (!finalizing) finalizing = find_symbol("_Py_IsFinalizing");
  log_lock();
  if (!this_thread_state && get_state && finalizing) {
    layout = layout_of(get_version());
    this_thread_state = get_state;
    is_finalizing = finalizing;
    eval_function = eval;
  }
  bool known = layout != NULL;
  log_unlock();
  return known;
}

const void *python_eval_function(void) {
  return eval_function;
}

// Another thread's memory, a page at a time. Where a function takes NULL, it reads directly.
typedef struct {
  uintptr_t page;
  uint8_t bytes[PAGE];
} Remote;

static bool read_remote(uintptr_t address, void *out, size_t size) {
  struct iovec to = {out, size}, from = {as_pointer(address), size};
  ssize_t got = process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  // Some containers forbid that call.
  int file = got < 0 && errno != EFAULT ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1;
  if (file >= 0) {
    got = pread(file, out, size, (off_t)address);
    close(file);
  }
  return got == (ssize_t)size;
}

// Gives zeros for what can't be read.
static inline void read_memory(Remote *remote, uintptr_t address, void *out, size_t size) {
  if (!remote) {
    memcpy(out, as_pointer(address), size);
    return;
  }
  uintptr_t page = address & -(uintptr_t)PAGE;
  if (page && address + size <= page + PAGE) {
    if (remote->page != page) remote->page = read_remote(page, remote->bytes, PAGE) ? page : 0;
    if (remote->page) {
      memcpy(out, remote->bytes + (address - page), size);
      return;
    }
  }
  if (!read_remote(address, out, size)) memset(out, 0, size);
}

static inline uintptr_t read_word(Remote *remote, uintptr_t address) {
  uintptr_t word;
  read_memory(remote, address, &word, sizeof word);
  return word;
}

static inline int32_t read_int(Remote *remote, uintptr_t address) {
  int32_t value;
  read_memory(remote, address, &value, sizeof value);
  return value;
}

// The interpreter puts frames of its own where C calls Python.
static inline bool runs_code(Remote *remote, uintptr_t frame) {
  enum { FIRST_OWNER_IN_C = 3 };
  uint8_t owner = 0;
  if (layout->owner >= 0) read_memory(remote, frame + layout->owner, &owner, 1);
  return owner < FIRST_OWNER_IN_C;
}

static inline void walk(Remote *remote, uintptr_t state, PythonStack *stack) {
  enum { TAG_BITS = 3 };
  stack->count = 0;
  stack->hash = 0;
  if (state && layout->cframe >= 0) state = read_word(remote, state + layout->cframe);
  uintptr_t frame = state ? read_word(remote, state + layout->top_frame) : 0;
  for (unsigned seen = 0; frame && seen < MAX_PYTHON_FRAMES; seen++) {
    uintptr_t code = read_word(remote, frame + layout->code) & ~(uintptr_t)TAG_BITS;
    if (code && runs_code(remote, frame)) {
      uintptr_t at = frame + layout->instruction;
      uintptr_t instruction =
          layout->bytecode < 0 ? (uintptr_t)read_int(remote, at) : read_word(remote, at);
      stack->frames[stack->count++] = (PythonFrame){code, instruction, frame};
      // Code that is freed gives its address to other code, whose line table is seldom there too.
      uintptr_t table = remote ? 0 : read_word(NULL, code + layout->line_table);
      stack->hash = hash_mix(stack->hash, hash_mix(code, table << 16) + instruction);
    }
    frame = read_word(remote, frame + layout->previous);
  }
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
  size_t length = read_word(remote, string + layout->object_header);
  uint32_t state = read_int(remote, string + layout->object_header + 16);
  unsigned width = (state >> layout->kind_shift) & 7;
  bool compact = state & (layout->ascii_bit >> 1);
  if (!compact || (width != 1 && width != 2 && width != 4)) return;
  uintptr_t text = string + (state & layout->ascii_bit ? layout->ascii_text : layout->other_text);
  const char *end = out + size - 5;
  for (size_t i = 0; i < length && out < end; i++) {
    uint32_t character = 0;
    read_memory(remote, text + i * width, &character, width);
    out = append_utf8(out, character);
  }
  *out = '\0';
}

// A relative name is made absolute now, as the command may run in another folder.
static uint32_t log_file_name(Remote *remote, uintptr_t code) {
  char name[PATH_MAX], absolute[PATH_MAX];
  read_text(remote, read_word(remote, code + layout->filename), name, sizeof name);
  if (!*name) return 0;
  return log_string(*name != '/' && *name != '<' && realpath(name, absolute) ? absolute : name);
}

static int64_t instruction_offset(Remote *remote, const PythonFrame *frame) {
  if (layout->bytecode < 0) return 2 * (int64_t)(int32_t)frame->instruction;
  uintptr_t start = frame->code + layout->bytecode;
  if (layout->copies >= 0) {
    uintptr_t copies = read_word(remote, frame->code + layout->copies);
    size_t index = (uint32_t)read_int(remote, frame->frame + layout->copy_index);
    start = read_word(remote, copies + (1 + index) * sizeof(uintptr_t));
  }
  return (int64_t)(frame->instruction - start);
}

static void locate(Remote *remote, const PythonFrame *frame, LogPythonFrame *out) {
  uintptr_t bytes = read_word(remote, frame->code + layout->line_table);
  size_t size = read_word(remote, bytes + layout->object_header);
  uint8_t *table = size < MAX_LINE_TABLE ? malloc(size + 1) : NULL;
  if (!table) return;
  read_memory(remote, bytes + layout->object_header + 16, table, size);
  int first_line = read_int(remote, frame->code + layout->first_line);
  (layout->minor == 10 ? locate_in_python_310 : locate_in_python_311)(
      table, size, first_line, instruction_offset(remote, frame), out);
  free(table);
}

unsigned python_describe(const PythonStack *stack, bool borrowed, LogPythonFrame *out) {
  Remote pages, *remote = borrowed ? &pages : NULL;
  pages.page = 0;
  unsigned count = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    const PythonFrame *frame = &stack->frames[i];
    char name[256];
    read_text(remote, read_word(remote, frame->code + layout->name), name, sizeof name);
    out[count] = (LogPythonFrame){log_file_name(remote, frame->code), log_string(name), 0, 0, 0, 0};
    if (out[count].path) locate(remote, frame, &out[count++]);
  }
  return count;
}

bool python_in_backward(const PythonStack *borrowed) {
  static const char *const ENTRY_POINTS[] = {"_engine_run_backward", "backward", "grad"};
  if (!borrowed->count) return false;
  Remote remote;
  remote.page = 0;
  char name[32];
  read_text(&remote, read_word(&remote, borrowed->frames[0].code + layout->name), name,
            sizeof name);
  for (size_t i = 0; i < sizeof ENTRY_POINTS / sizeof *ENTRY_POINTS; i++) {
    if (strcmp(name, ENTRY_POINTS[i]) == 0) return true;
  }
  return false;
}

// From the thread that is inside backward(), or else from the one that called the driver last.
static __attribute__((noinline)) void borrow(PythonStack *stack) {
  Remote remote;
  remote.page = 0;
  int latest = latest_owner, count = 0;
  for (int i = 0; i < MAX_OWNERS; i++) count += owners[i] != 0;
  for (int i = 0; i < MAX_OWNERS && count > 1; i++) {
    walk(&remote, owners[(latest + i) % MAX_OWNERS], stack);
    if (python_in_backward(stack)) return;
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

uint64_t python_walk(PythonCache *cache, bool fresh) {
  if (!cache->has_interpreter) return 0;
  if (is_finalizing()) {
    cache->own.count = cache->borrowed.count = 0;
    return 0;
  }
  uintptr_t state = (uintptr_t)this_thread_state();
  walk(NULL, state, &cache->own);
  if (!cache->own.count && !cache->main_thread && !cache->helper) {
    python_cache_clear(cache);
    cache->helper = true;
  }
  if (!cache->helper) {
    if (cache->own.count) note_owner(cache, state);
    return cache->own.hash;
  }
  uint64_t after = atomic_load_explicit(&latest_stack, memory_order_relaxed);
  if (fresh || after != cache->borrowed_after) borrow(&cache->borrowed);
  cache->borrowed_after = after;
  return hash_mix(cache->own.hash + 1, cache->borrowed.hash);
}

void python_cache_init(PythonCache *cache) {
  cache->has_interpreter = find_interpreter();
  cache->main_thread = gettid() == getpid();
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  cache->helper = !cache->main_thread && strncmp(name, "pt_autograd", strlen("pt_autograd")) == 0;
}

void python_cache_clear(PythonCache *cache) {
  if (cache->slot) owners[cache->slot - 1] = 0;
  cache->slot = 0;
}

void python_forked(void) {
  for (int i = 0; i < MAX_OWNERS; i++) owners[i] = 0;
}
