// Emulation (reach.c) gives ranges and proofs. Where it can't follow a kernel, the pointers that
// the code was traced to use (kernels.c) stand in, without a range.
//
// A survey is kept for all launches that agree on what it read, wherever their pointers lie. It
// only says where to look: footprint_floor() runs with the launch's own pointers.
#include "run/symbols/kernel/footprint.h"

#include <string.h>

#include "run/symbols/kernel/opcodes.h"

enum {
  WORDS = MAX_LOGGED_PARAMETERS / 4,
  MAX_SURVEYS = 1 << 16,
  MAX_SET_BYTES = 48 << 20,
  SET_OVERHEAD = 96,
  ALIGNMENT = 16,  // kernels branch on their pointers' alignment, up to this
  // Emulated instructions: for one survey, one search, and a whole process.
  SURVEY_STEPS = 1500 * 1000,
  SEARCH_STEPS = 3000 * 1000,
  FIRST_STEPS = 150 * 1000 * 1000,
  STEPS_PER_LAUNCH = 200,
};

typedef struct {
  GArray *reaches;
  bool complete;
} Survey;

struct Footprints {
  Kernels *kernels;
  GHashTable *sets;        // key -> GBytes of a LogParameters
  GHashTable *words_read;  // kernel id -> bool[WORDS]
  GHashTable *surveys;     // hash of what it depends on -> Survey
  GHashTable *may_wait;    // the same hash -> bool
  int64_t steps_left;
  size_t set_bytes;
  GArray *extents;  // of the footprint in hand; one that grew for each would take long
};

struct Footprint {
  Footprints *shared;
  uint32_t references;
  Arguments arguments;
  GBytes *parameters;  // or NULL
  bool derived, has_gaps;
  unsigned count;
  Extent *extents;
  LogArgument words[];
};

static void survey_free(void *survey) {
  g_array_unref(((Survey *)survey)->reaches);
  g_free(survey);
}

Footprints *footprints_new(Kernels *kernels) {
  Footprints *footprints = g_new(Footprints, 1);
  *footprints = (Footprints){kernels,
                             g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref),
                             g_hash_table_new_full(NULL, NULL, NULL, g_free),
                             g_hash_table_new_full(NULL, NULL, NULL, survey_free),
                             g_hash_table_new(NULL, NULL),
                             FIRST_STEPS,
                             0,
                             g_array_new(FALSE, FALSE, sizeof(Extent))};
  return footprints;
}

void footprints_free(Footprints *footprints) {
  g_hash_table_unref(footprints->sets);
  g_hash_table_unref(footprints->words_read);
  g_hash_table_unref(footprints->surveys);
  g_hash_table_unref(footprints->may_wait);
  g_array_unref(footprints->extents);
  g_free(footprints);
}

void footprints_add_parameters(Footprints *footprints, const LogHead *record) {
  const LogParameters *set = log_payload(record);
  if (record->value < sizeof *set || record->value > sizeof *set + MAX_LOGGED_PARAMETERS) return;
  if (g_hash_table_contains(footprints->sets, GSIZE_TO_POINTER(set->key))) return;
  if (footprints->set_bytes > MAX_SET_BYTES) {  // the probe logs those in use again, now and then
    g_hash_table_remove_all(footprints->sets);
    footprints->set_bytes = 0;
  }
  footprints->set_bytes += record->value + SET_OVERHEAD;
  g_hash_table_insert(footprints->sets, GSIZE_TO_POINTER(set->key),
                      g_bytes_new(set, record->value));
}

Footprint *footprint_new(Footprints *footprints, Arguments arguments) {
  size_t size = arguments.count * sizeof(LogArgument);
  Footprint *footprint = g_malloc(sizeof *footprint + size);
  *footprint = (Footprint){.shared = footprints, .references = 1, .arguments = arguments};
  if (size) memcpy(footprint->words, arguments.words, size);
  footprint->arguments.words = footprint->words;
  footprints->steps_left += STEPS_PER_LAUNCH;
  return footprint;
}

Footprint *footprint_ref(Footprint *footprint) {
  footprint->references++;
  return footprint;
}

void footprint_unref(Footprint *footprint) {
  if (!footprint || --footprint->references) return;
  g_clear_pointer(&footprint->parameters, g_bytes_unref);
  g_free(footprint->extents);
  g_free(footprint);
}

static GBytes *parameters_of(const Footprint *footprint) {
  gpointer key = GSIZE_TO_POINTER(footprint->arguments.key);
  return footprint->parameters ?: g_hash_table_lookup(footprint->shared->sets, key);
}

void footprint_keep_parameters(Footprint *footprint) {
  GBytes *set = parameters_of(footprint);
  if (set && !footprint->parameters) footprint->parameters = g_bytes_ref(set);
}

Arguments footprint_arguments(const Footprint *footprint) {
  return footprint->arguments;
}

unsigned footprint_flag_uses(const Footprint *footprint) {
  return kernels_flag_uses(footprint->shared->kernels, footprint->arguments.kernel);
}

bool footprint_has_gaps(const Footprint *footprint) {
  return footprint->has_gaps;
}

// A launch as the emulator takes it.
typedef struct {
  Search search;
  uint32_t parameters[WORDS];
  uint16_t pointers[WORDS];
  uint64_t addresses[MAX_ARGUMENT_WORDS];
} Setting;

static bool prepare(const Footprint *footprint, Setting *setting) {
  Footprints *shared = footprint->shared;
  Arguments arguments = footprint->arguments;
  GBytes *logged = parameters_of(footprint);
  const SassCode *code = logged ? kernels_code(shared->kernels, arguments.kernel) : NULL;
  if (!code || code->arch < FIRST_EMULATED_ARCH || code->arch > LAST_EMULATED_ARCH) return false;
  size_t size = 0;
  const LogParameters *set = g_bytes_get_data(logged, &size);
  size -= sizeof *set;
  for (int axis = 0; axis < 3; axis++)
    if (!set->geometry.grid[axis] || !set->geometry.block[axis]) return false;
  bool *words_read = g_hash_table_lookup(shared->words_read, GUINT_TO_POINTER(arguments.kernel));
  if (!words_read) {
    words_read = g_new0(bool, WORDS);
    g_hash_table_insert(shared->words_read, GUINT_TO_POINTER(arguments.kernel), words_read);
  }
  if (size % 4) setting->parameters[size / 4] = 0;
  memcpy(setting->parameters, set->bytes, size);
  memset(setting->pointers, 0, (size + 3) / 4 * sizeof *setting->pointers);
  uint32_t count = 0;
  for (const LogArgument *word = arguments.words; word < arguments.words + arguments.count;
       word++) {
    if (!word->is_pointer) continue;
    if (word->offset % 8 || word->offset + sizeof(uint64_t) > size) return false;
    setting->addresses[count] = word->value;
    memcpy(&setting->parameters[word->offset / 4], &setting->addresses[count], sizeof(uint64_t));
    setting->pointers[word->offset / 4 + 1] = ++count;
  }
  setting->search = (Search){{code, set->geometry, (const uint8_t *)setting->parameters, size,
                              setting->pointers, words_read},
                             setting->addresses,
                             count,
                             0};
  return true;
}

// Padding and unused fields differ from launch to launch, so only words ever read count.
static uint64_t hash_of_inputs(uint32_t kernel, const Setting *setting) {
  const EmulatedLaunch *launch = &setting->search.launch;
  uint64_t hash = hash_mix(1, kernel);
  for (int axis = 0; axis < 3; axis++)
    hash =
        hash_mix(hash, (uint64_t)launch->geometry.grid[axis] << 32 | launch->geometry.block[axis]);
  for (uint64_t i = 0, words = (launch->size + 3) / 4; i < words; i++) {
    if (i + 1 < words && setting->pointers[i + 1])
      hash = hash_mix(hash, ~(i << 32 | setting->parameters[i] % ALIGNMENT));
    else if (launch->words_read[i] && !setting->pointers[i])
      hash = hash_mix(hash, i << 32 | setting->parameters[i]);
  }
  return hash;
}

static void allow_steps(Footprints *shared, Search *search, int64_t steps) {
  search->steps_left = CLAMP(shared->steps_left, 0, steps);
  shared->steps_left -= search->steps_left;
}

// NULL once the process has used up its steps.
static const Survey *survey_for(const Footprint *footprint, Setting *setting, uint64_t *hash) {
  Footprints *shared = footprint->shared;
  *hash = hash_of_inputs(footprint->arguments.kernel, setting);
  Survey *survey = g_hash_table_lookup(shared->surveys, GSIZE_TO_POINTER(*hash));
  if (survey || shared->steps_left < SURVEY_STEPS) return survey;
  survey = g_new(Survey, 1);
  allow_steps(shared, &setting->search, SURVEY_STEPS);
  survey->reaches = reach_survey(&setting->search, &survey->complete);
  shared->steps_left += setting->search.steps_left;
  if (g_hash_table_size(shared->surveys) == MAX_SURVEYS) g_hash_table_remove_all(shared->surveys);
  *hash = hash_of_inputs(footprint->arguments.kernel, setting);
  g_hash_table_insert(shared->surveys, GSIZE_TO_POINTER(*hash), survey);
  return survey;
}

static bool reaches_a_wait(Footprints *shared, const EmulatedLaunch *launch) {
  g_autofree bool *reached = g_new0(bool, launch->code->size / sizeof(Instruction) + 1);
  Emulated done = emulate_all_threads(launch, SURVEY_STEPS, reached);
  shared->steps_left -= done.steps;
  return done.incomplete || sass_flag_uses_among(launch->code, reached) & FLAG_MAY_BE_AWAITED;
}

bool footprint_may_wait(const Footprint *footprint) {
  Footprints *shared = footprint->shared;
  uint32_t kernel = footprint->arguments.kernel;
  if (!kernels_may_wait(shared->kernels, kernel, arguments_have_pointer(footprint->arguments)))
    return false;
  Setting setting;
  if (!prepare(footprint, &setting)) return true;
  void *answer = NULL, *key = GSIZE_TO_POINTER(hash_of_inputs(kernel, &setting));
  if (g_hash_table_lookup_extended(shared->may_wait, key, NULL, &answer)) return answer;
  if (shared->steps_left < SURVEY_STEPS) return true;
  bool may_wait = reaches_a_wait(shared, &setting.search.launch);
  if (g_hash_table_size(shared->may_wait) == MAX_SURVEYS) g_hash_table_remove_all(shared->may_wait);
  key = GSIZE_TO_POINTER(hash_of_inputs(kernel, &setting));
  g_hash_table_insert(shared->may_wait, key, GINT_TO_POINTER(may_wait));
  return may_wait;
}

static void add_pointer(Footprint *footprint, GArray *extents, Touch touch) {
  Extent extent = {.touch = touch, .pointer = touch.address};
  g_array_append_val(extents, extent);
  footprint->has_gaps = true;
}

static const Touch *touch_of(const Touch *touches, unsigned count, uint32_t word) {
  for (const Touch *touch = touches; touch < touches + count; touch++)
    if (touch->word == word) return touch;
  return NULL;
}

// Without a range nothing is proved, so what stands in is never certain.
static void add_surveyed(Footprint *footprint, GArray *extents, const Survey *survey, uint64_t hash,
                         const Touch *traced, unsigned traced_count) {
  const Reach *reach = (const Reach *)survey->reaches->data;
  guint left = survey->reaches->len;
  for (uint32_t word = 0, number = 0; word < footprint->arguments.count; word++) {
    if (!footprint->words[word].is_pointer) continue;
    uint64_t pointer = footprint->words[word].value;
    const Touch *known = touch_of(traced, traced_count, word);
    TouchKind strongest = TOUCH_NONE;
    for (; left && reach->pointer == number; reach++, left--) {
      strongest = touch_kind_of(reach->kind);
      Touch touch = {.address = pointer + reach->first, .kind = strongest, .certain = true};
      Extent extent = {touch, reach->end - reach->first, pointer,
                       hash_mix(hash, number * 8 + reach->kind), *reach};
      if (extent.bytes) g_array_append_val(extents, extent);
      touch = (Touch){.address = pointer, .shift = known ? known->shift : 0, .kind = strongest};
      if (reach->partly_known) add_pointer(footprint, extents, touch);
    }
    if (!survey->complete && known && known->kind > strongest) {
      Touch touch = *known;
      touch.certain = false;
      add_pointer(footprint, extents, touch);
    }
    number++;
  }
  footprint->has_gaps |= !survey->complete;
}

static bool any_partly_known(const Survey *survey) {
  for (guint i = 0; i < survey->reaches->len; i++)
    if (g_array_index(survey->reaches, Reach, i).partly_known) return true;
  return false;
}

// A signature only hints at what is written. That has to do for a kernel without machine code, but
// where the code was lost, a hint would report what the code had cleared.
static unsigned traced_touches(const Footprint *footprint, Touch *touches) {
  Kernels *kernels = footprint->shared->kernels;
  return kernels_code_is_lost(kernels, footprint->arguments.kernel)
             ? 0
             : kernels_touches(kernels, footprint->arguments, touches);
}

static void derive(Footprint *footprint) {
  Setting setting;
  uint64_t hash = 0;
  const Survey *survey =
      prepare(footprint, &setting) ? survey_for(footprint, &setting, &hash) : NULL;
  Touch traced[MAX_ARGUMENT_WORDS];
  unsigned count = !survey || !survey->complete || any_partly_known(survey)
                       ? traced_touches(footprint, traced)
                       : 0;
  GArray *extents = footprint->shared->extents;
  extents->len = 0;
  if (survey) add_surveyed(footprint, extents, survey, hash, traced, count);
  for (unsigned i = 0; !survey && i < count; i++) {
    // Logs of earlier versions have no parameters, and keep the verdicts that they had.
    traced[i].certain &= !footprint->arguments.key;
    add_pointer(footprint, extents, traced[i]);
  }
  footprint->has_gaps |= !survey;
  footprint->count = extents->len;
  footprint->extents = g_memdup2(extents->data, extents->len * sizeof(Extent));
  footprint->derived = true;
}

const Extent *footprint_extents(Footprint *footprint, unsigned *count) {
  if (!footprint->derived) derive(footprint);
  *count = footprint->count;
  return footprint->extents;
}

bool footprint_use_within(const Footprint *footprint, uint64_t start, uint64_t bytes, Touch *use) {
  bool any = false;
  for (uint32_t i = 0; i < footprint->arguments.count; i++)
    any |= footprint->words[i].is_pointer && footprint->words[i].value - start < bytes;
  Touch touches[MAX_ARGUMENT_WORDS];
  unsigned count = any ? traced_touches(footprint, touches) : 0;
  for (unsigned i = 0; i < count; i++) {
    if (touches[i].address - start >= bytes) continue;
    *use = touches[i];
    return true;
  }
  return false;
}

Found footprint_floor(Footprint *footprint, const Extent *extent, uint64_t address) {
  Setting setting;
  if (!prepare(footprint, &setting)) return (Found){0};
  allow_steps(footprint->shared, &setting.search, SEARCH_STEPS);
  Found found = reach_floor(&setting.search, &extent->reach, address);
  footprint->shared->steps_left += setting.search.steps_left;
  return found;
}
