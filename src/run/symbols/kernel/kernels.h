// The kernels of one process, and what a launch does to the memory that its arguments point to.
#pragma once

#include "log/hook_records.h"
#include "log/race_records.h"
#include "log/recording.h"
#include "run/symbols/kernel/flags.h"

typedef enum { TOUCH_NONE, TOUCH_UNKNOWN, TOUCH_READ, TOUCH_ATOMIC, TOUCH_WRITE } TouchKind;

// A kernel's use of one pointer. How far it reaches is unknown, unless every thread uses the same
// few bytes.
typedef struct {
  uint64_t address;
  uint32_t shift;      // a hash of the arguments that are added to the address as offsets, or 0
  int32_t first, end;  // those few bytes, from the address; else both 0
  uint16_t word;       // which of the arguments
  uint8_t kind;        // TouchKind
  bool certain;        // the kernel's code shows it
} Touch;

static inline TouchKind touch_kind_of(UseKind use) {
  static const TouchKind kinds[] = {[USE_PASSED] = TOUCH_UNKNOWN,
                                    [USE_READ] = TOUCH_READ,
                                    [USE_ATOMIC] = TOUCH_ATOMIC,
                                    [USE_WRITE] = TOUCH_WRITE};
  return kinds[use];
}

typedef struct Kernels Kernels;

Kernels *kernels_new(const char *folder, const Process *process);
void kernels_free(Kernels *kernels);
// Takes a LOG_KERNEL record.
void kernels_add(Kernels *kernels, const LogHead *record);
// A short name, which lives as long as `kernels`; NULL for an unknown id.
const char *kernels_name(Kernels *kernels, uint32_t id);
// Likewise; NULL if it wasn't saved.
const SassCode *kernels_code(Kernels *kernels, uint32_t id);
// FlagUses; 0 without the code.
unsigned kernels_flag_uses(Kernels *kernels, uint32_t id);
// Its code was saved, and that file is now missing or damaged.
bool kernels_code_is_lost(Kernels *kernels, uint32_t id);
// How many such files were wanted since the last time.
uint64_t kernels_take_lost_files(Kernels *kernels);
// Whether it can wait for what another kernel stores. One whose code is unknown can, but for
// one that came as PTX text and is given no pointer.
bool kernels_may_wait(Kernels *kernels, uint32_t id, bool has_pointer);
bool kernels_any_may_wait(Kernels *kernels);

// A LogArguments with its length.
typedef struct {
  uint32_t kernel, blocks, count;
  const LogArgument *words;
  uint64_t key;  // of its LogParameters, or 0
} Arguments;

// These are asked of every launch, several times.
static inline Arguments arguments_read(const void *payload, size_t size) {
  if (size < sizeof(LogArguments)) return (Arguments){0};
  const LogArguments *logged = payload;
  size_t count = MIN((size - sizeof *logged) / sizeof(LogArgument), MAX_ARGUMENT_WORDS);
  bool has_key = count && logged->words[count - 1].offset == PARAMETERS_KEY_OFFSET;
  return (Arguments){logged->kernel, logged->blocks, count - has_key, logged->words,
                     has_key ? logged->words[count - 1].value : 0};
}

static inline bool arguments_have_pointer(Arguments arguments) {
  for (uint32_t i = 0; i < arguments.count; i++)
    if (arguments.words[i].is_pointer) return true;
  return false;
}

static inline Arguments event_arguments(const Event *launch) {
  const LogHead *record = event_attachment(launch, LOG_ARGUMENTS, NULL);
  return record ? arguments_read(log_payload(record), record->value) : (Arguments){0};
}

// Fills `touches`, which needs room for MAX_ARGUMENT_WORDS, and returns how many there are.
unsigned kernels_touches(Kernels *kernels, Arguments arguments, Touch *touches);
