// NVTX ranges as hot regions. Each copy of NVTX in the program loads the library that
// NVTX_INJECTION64_PATH names, and lets it fill in tables of functions. Only ranges whose names
// match a `hot` setting are logged; libraries push many others.
#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <xxhash.h>

#include "log/settings.h"
#include "probe/driver.h"
#include "probe/probe.h"

enum { MAX_NAME = 128, MAX_DEPTH = 64 };
// What NVTX returns for a push or pop when no tool is there.
enum { NO_PUSH_POP_TRACKING = -2 };

// nvtxEventAttributes_t
typedef struct {
  uint8_t before_message[32];
  int32_t message_type;
  const void *message;
} Attributes;

enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

static void read_name(int type, const void *message, char *name) {
  *name = '\0';
  if (!message) return;
  if (type == MESSAGE_ASCII || type == MESSAGE_REGISTERED) {
    *stpncpy(name, message, MAX_NAME - 1) = '\0';
  } else if (type == MESSAGE_WIDE &&
             snprintf(name, MAX_NAME, "%ls", (const wchar_t *)message) < 0) {
    *name = '\0';
  }
}

// So that "step 17" is the region "step".
static void drop_number(char *name) {
  size_t length = strlen(name), end = length;
  while (end > 0 && isdigit((unsigned char)name[end - 1])) end--;
  while (end > 0 && end < length && strchr(" _-#:=", name[end - 1])) end--;
  name[end] = '\0';
}

static bool is_listed(const char *name) {
  for (const char *glob = NULL; (glob = probe_setting_after(SETTING_HOT, glob));) {
    if (fnmatch(glob, name, FNM_CASEFOLD) == 0) return true;
  }
  return false;
}

// If the range is hot, leaves its region's name in `name`.
static bool is_hot(Thread *thread, int type, const void *message, char *name) {
  read_name(type, message, name);
  size_t length = strlen(name);
  uint64_t hash = XXH3_64bits(name, length), *cold = &thread->nvtx_cold[hash % COLD_NAMES];
  if (!length || *cold == hash) return false;
  bool listed = is_listed(name);
  drop_number(name);
  if (listed || (*name && strlen(name) < length && is_listed(name))) return true;
  *cold = hash;
  return false;
}

typedef enum { PUSH, POP, START, FINISH } Action;

// Returns the id of a range that is started; `id` is that of one to finish.
static uint64_t act(Action action, int type, const void *message, uint64_t id) {
  int saved_errno = errno;
  Thread *thread = thread_enter();
  if (!thread) return 0;
  char name[MAX_NAME];
  if (action == PUSH && thread->nvtx_depth++ < MAX_DEPTH) {
    bool hot = is_hot(thread, type, message, name);
    thread->nvtx_hot = thread->nvtx_hot << 1 | hot;
    if (hot) region_push(thread, name);
  } else if (action == POP && thread->nvtx_depth && --thread->nvtx_depth < MAX_DEPTH) {
    if (thread->nvtx_hot & 1) region_pop(thread);
    thread->nvtx_hot >>= 1;
  } else if (action == START && is_hot(thread, type, message, name)) {
    id = region_begin(thread, name);
  } else if (action == FINISH && id) {
    region_end(thread, id);
  }
  thread_leave(thread);
  errno = saved_errno;
  return action == PUSH || action == POP ? (uint64_t)NO_PUSH_POP_TRACKING : id;
}

static uint64_t act_on(Action action, const Attributes *range) {
  return act(action, range ? range->message_type : 0, range ? range->message : NULL, 0);
}

// clang-format off
static uint64_t start_ex(const Attributes *range) { return act_on(START, range); }
static uint64_t start_ascii(const char *name) { return act(START, MESSAGE_ASCII, name, 0); }
static uint64_t start_wide(const wchar_t *name) { return act(START, MESSAGE_WIDE, name, 0); }
static void finish(uint64_t id) { act(FINISH, 0, NULL, id); }
static int push_ex(const Attributes *range) { return act_on(PUSH, range); }
static int push_ascii(const char *name) { return act(PUSH, MESSAGE_ASCII, name, 0); }
static int push_wide(const wchar_t *name) { return act(PUSH, MESSAGE_WIDE, name, 0); }
static int pop(void) { return act(POP, 0, NULL, 0); }
static uint64_t domain_start(void *domain, const Attributes *range) { (void)domain; return start_ex(range); }
static void domain_finish(void *domain, uint64_t id) { (void)domain; finish(id); }
static int domain_push(void *domain, const Attributes *range) { (void)domain; return push_ex(range); }
// clang-format on

static Map copies;  // under the log's lock

// The handle of a registered string is a copy of it.
static const char *register_string(void *domain, const char *text) {
  (void)domain;
  if (!text) return NULL;
  uint64_t key = XXH3_64bits(text, strlen(text)) | 1;
  log_lock();
  char *copy = as_pointer(map_get(&copies, key));
  probe_ignore_leaks();
  if (!copy && (copy = strndup(text, MAX_NAME))) map_put(&copies, key, (uintptr_t)copy);
  probe_heed_leaks();
  log_unlock();
  return copy;
}

void nvtx_forked(void) {
  copies = (Map){0};
}

// By NVTX's numbers for its modules and their functions.
enum { CORE = 1, DOMAINS = 5 };
static const struct {
  int module;
  unsigned index;
  void *function;
} FUNCTIONS[] = {
    {CORE, 4, start_ex},
    {CORE, 5, start_ascii},
    {CORE, 6, start_wide},
    {CORE, 7, finish},
    {CORE, 8, push_ex},
    {CORE, 9, push_ascii},
    {CORE, 10, push_wide},
    {CORE, 11, pop},
    {DOMAINS, 2, domain_start},
    {DOMAINS, 3, domain_finish},
    {DOMAINS, 4, domain_push},
    {DOMAINS, 5, pop},
    {DOMAINS, 10, register_string},
};

typedef struct {
  size_t size;
  int (*get_table)(int module, void ****table, unsigned *size);
} Callbacks;

EXPORT int InitializeInjectionNvtx2(const void *(*get_export_table)(uint32_t id)) {
  enum { CALLBACKS = 1 };
  const Callbacks *callbacks = get_export_table(CALLBACKS);
  if (!callbacks) return 0;
  for (size_t i = 0; i < sizeof FUNCTIONS / sizeof *FUNCTIONS; i++) {
    void ***table = NULL;
    unsigned size = 0, index = FUNCTIONS[i].index;
    if (callbacks->get_table(FUNCTIONS[i].module, &table, &size) && index < size && table[index]) {
      *table[index] = FUNCTIONS[i].function;
    }
  }
  return 1;
}
