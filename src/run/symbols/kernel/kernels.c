// A kernel's code is read the first time that a launch is asked about, and the answer is kept for
// each layout of pointers among its arguments.
#include "run/symbols/kernel/kernels.h"

#include <string.h>

#include "report/files.h"
#include "run/symbols/kernel/image.h"
#include "run/symbols/kernel/pointer_use.h"
#include "run/symbols/kernel/signature.h"
#include "run/symbols/kernel_names.h"

enum { LAST_PROVEN_ARCH = 90, MAX_LAYOUTS = 4096, MAX_TRACES = 32 };

typedef struct {
  const char *mangled, *image;
  uint16_t *offsets;
  uint32_t count;
  char *name;
  GByteArray *types;
  const SassCode *code;
  SassTrace *trace;
  bool *wanted;  // the words that the trace follows
  int traces;
  unsigned flag_uses;
  bool code_is_lost;
  GHashTable *layouts;  // hash of the words' offsets -> PointerUse[]; NULL until the code is read
} Kernel;

struct Kernels {
  const char *folder;
  const Process *process;
  GHashTable *by_id;
  GHashTable *images;    // file name -> Image
  GHashTable *image_of;  // mangled name -> file name, for a graph's own handle of a known kernel
  GHashTable *lost;      // the names of files that lack a kernel through damage
  uint64_t lost_files;
  guint asked_if_waiting;  // how many kernels there were then
  bool any_may_wait;
  Kernel *last;
  uint32_t last_id;
};

static void kernel_free(void *pointer) {
  Kernel *kernel = pointer;
  g_free(kernel->name);
  g_free(kernel->offsets);
  g_free(kernel->wanted);
  sass_trace_free(kernel->trace);
  g_clear_pointer(&kernel->types, g_byte_array_unref);
  g_clear_pointer(&kernel->layouts, g_hash_table_unref);
  g_free(kernel);
}

Kernels *kernels_new(const char *folder, const Process *process) {
  Kernels *kernels = g_new(Kernels, 1);
  *kernels =
      (Kernels){folder,
                process,
                g_hash_table_new_full(NULL, NULL, NULL, kernel_free),
                g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)image_free),
                .image_of = g_hash_table_new(g_str_hash, g_str_equal),
                .lost = g_hash_table_new(g_str_hash, g_str_equal)};
  return kernels;
}

void kernels_free(Kernels *kernels) {
  g_hash_table_unref(kernels->by_id);
  g_hash_table_unref(kernels->images);
  g_hash_table_unref(kernels->image_of);
  g_hash_table_unref(kernels->lost);
  g_free(kernels);
}

void kernels_add(Kernels *kernels, const LogHead *record) {
  const LogKernel *logged = log_payload(record);
  size_t fixed = offsetof(LogKernel, offsets);
  if (record->value < fixed || logged->count > (record->value - fixed) / sizeof(uint16_t)) return;
  const char *mangled = process_string(kernels->process, logged->name);
  if (!mangled) return;
  Kernel *kernel = g_new0(Kernel, 1);
  kernel->mangled = mangled;
  kernel->image = logged->image ? process_string(kernels->process, logged->image) : NULL;
  if (kernel->image) g_hash_table_insert(kernels->image_of, (char *)mangled, (char *)kernel->image);
  kernel->offsets = g_memdup2(logged->offsets, logged->count * sizeof *logged->offsets);
  kernel->count = logged->count;
  kernels->last = NULL;
  g_hash_table_insert(kernels->by_id, GUINT_TO_POINTER(logged->id), kernel);
}

// One launch is asked about many times in a row.
static Kernel *kernel_with(Kernels *kernels, uint32_t id) {
  if (!kernels->last || kernels->last_id != id)
    kernels->last = g_hash_table_lookup(kernels->by_id, GUINT_TO_POINTER(kernels->last_id = id));
  return kernels->last;
}

const char *kernels_name(Kernels *kernels, uint32_t id) {
  Kernel *kernel = kernel_with(kernels, id);
  if (kernel && !kernel->name) kernel->name = kernel_readable_name(kernel->mangled);
  return kernel ? kernel->name : NULL;
}

static const Image *image_named(Kernels *kernels, const char *name) {
  Image *image = g_hash_table_lookup(kernels->images, name);
  if (image) return image;
  g_autofree char *path = g_build_filename(kernels->folder, name, NULL);
  bool ours = !strchr(name, '/') && g_str_has_suffix(name, IMAGE_SUFFIX);
  g_autoptr(GBytes) contents = ours ? file_read(path, NULL) : NULL;
  g_hash_table_insert(kernels->images, (char *)name, image = image_new(contents));
  return image;
}

static void read_code(Kernels *kernels, Kernel *kernel) {
  kernel->layouts = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  kernel->types = signature_parameters(kernel->mangled);
  const char *name =
      kernel->image ? kernel->image : g_hash_table_lookup(kernels->image_of, kernel->mangled);
  const Image *image = name ? image_named(kernels, name) : NULL;
  kernel->code = image ? image_kernel(image, kernel->mangled) : NULL;
  kernel->code_is_lost = image && !kernel->code && image_is_damaged(image);
  kernels->lost_files += kernel->code_is_lost && g_hash_table_add(kernels->lost, (char *)name);
  if (!kernel->code) return;
  kernel->wanted = g_new0(bool, SASS_WORDS);
  kernel->flag_uses = sass_flag_uses(kernel->code);
  unsigned called = kernel->flag_uses & FLAG_CALLS_OUT ? image_function_flag_uses(image) : 0;
  if (called & (FLAG_READ | FLAG_MAY_BE_AWAITED)) kernel->flag_uses |= FLAG_MAY_BE_AWAITED;
  kernel->flag_uses |= called & (FLAG_FOR_HOST | FLAG_STORED_FOR_HOST);
}

const SassCode *kernels_code(Kernels *kernels, uint32_t id) {
  Kernel *kernel = kernel_with(kernels, id);
  if (kernel && !kernel->layouts) read_code(kernels, kernel);
  return kernel ? kernel->code : NULL;
}

unsigned kernels_flag_uses(Kernels *kernels, uint32_t id) {
  const Kernel *kernel = kernel_with(kernels, id);
  return kernels_code(kernels, id) ? kernel->flag_uses : 0;
}

bool kernels_code_is_lost(Kernels *kernels, uint32_t id) {
  const Kernel *kernel = kernel_with(kernels, id);
  return !kernels_code(kernels, id) && kernel && kernel->code_is_lost;
}

uint64_t kernels_take_lost_files(Kernels *kernels) {
  uint64_t count = kernels->lost_files;
  kernels->lost_files = 0;
  return count;
}

bool kernels_may_wait(Kernels *kernels, uint32_t id, bool has_pointer) {
  const Kernel *kernel = kernel_with(kernels, id);
  if (kernels_code(kernels, id)) return kernel->flag_uses & FLAG_MAY_BE_AWAITED;
  return has_pointer || !kernel || kernel->image || kernel->code_is_lost;
}

bool kernels_any_may_wait(Kernels *kernels) {
  if (kernels->asked_if_waiting == g_hash_table_size(kernels->by_id)) return kernels->any_may_wait;
  kernels->asked_if_waiting = g_hash_table_size(kernels->by_id);
  GHashTableIter all;
  g_hash_table_iter_init(&all, kernels->by_id);
  for (void *id; !kernels->any_may_wait && g_hash_table_iter_next(&all, &id, NULL);)
    kernels->any_may_wait = kernels_may_wait(kernels, GPOINTER_TO_UINT(id), true);
  return kernels->any_may_wait;
}

static void trace_if_needed(Kernel *kernel, Arguments arguments) {
  if (!kernel->code || !pointer_words_want(arguments, kernel->wanted) ||
      kernel->traces++ >= MAX_TRACES)
    return;
  sass_trace_free(kernel->trace);
  kernel->trace = sass_trace(kernel->code, kernel->wanted);
}

static ParameterType declared_type(const Kernel *kernel, uint32_t offset) {
  for (uint32_t i = 0; kernel->types->len == kernel->count && i < kernel->count; i++)
    if (kernel->offsets[i] == offset) return kernel->types->data[i];
  return PARAMETER_OTHER;
}

static const PointerUse *uses_for(Kernels *kernels, Kernel *kernel, Arguments arguments) {
  if (!kernel->layouts) read_code(kernels, kernel);
  uint64_t layout = 0;
  for (uint32_t i = 0; i < arguments.count; i++)
    layout = hash_mix(layout, 2 * arguments.words[i].offset + arguments.words[i].is_pointer + 1);
  gpointer key = GSIZE_TO_POINTER(layout << 10 | arguments.count);
  PointerUse *uses = g_hash_table_lookup(kernel->layouts, key);
  if (uses) return uses;

  uint8_t declared[MAX_ARGUMENT_WORDS];
  for (uint32_t i = 0; i < arguments.count; i++)
    declared[i] = declared_type(kernel, arguments.words[i].offset);
  trace_if_needed(kernel, arguments);
  uses = g_new(PointerUse, arguments.count);
  pointer_uses(kernel->trace, arguments, declared, uses);
  if (g_hash_table_size(kernel->layouts) == MAX_LAYOUTS) g_hash_table_remove_all(kernel->layouts);
  g_hash_table_insert(kernel->layouts, key, uses);
  return uses;
}

static uint32_t shift_of(Arguments arguments, uint64_t words) {
  uint32_t shift = 0;
  for (uint64_t left = words; left; left &= left - 1)
    shift += (uint32_t)hash_mix(0, arguments.words[__builtin_ctzll(left)].value);
  return words ? shift | 1 : 0;
}

unsigned kernels_touches(Kernels *kernels, Arguments arguments, Touch *touches) {
  if (!arguments.count) return 0;
  Kernel *kernel = kernel_with(kernels, arguments.kernel);
  if (!kernel) return 0;
  const PointerUse *uses = uses_for(kernels, kernel, arguments);
  unsigned count = 0;
  for (uint32_t i = 0; i < arguments.count; i++) {
    if (!uses[i].touch.kind) continue;
    Touch *touch = &touches[count++];
    *touch = uses[i].touch;
    touch->address = arguments.words[i].value;
    touch->word = i;
    touch->shift = shift_of(arguments, uses[i].added_to);
    // Later chips have 64-bit forms of instructions that the tracer doesn't know.
    touch->certain = touch->certain && kernel->code && kernel->code->arch <= LAST_PROVEN_ARCH;
  }
  return count;
}
