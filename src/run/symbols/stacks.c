// Joins a site's native and Python frames into one stack, and picks the frame to blame.
#include "run/symbols/stacks.h"

#include <string.h>

#include "log/hash.h"
#include "report/escape.h"
#include "report/files.h"
#include "run/symbols/frame_names.h"
#include "run/symbols/known_code.h"
#include "run/symbols/symbols.h"

static const Frame UNKNOWN = {.path = "<unknown>"};

// The static runtime's entry points, such as cudaMemcpy, look like the program's own functions.
static bool is_runtime_entry(const Frame *frame) {
  const char *name = frame->function;
  return !frame->line && name && g_str_has_prefix(name, "cuda") && g_ascii_isupper(name[4]);
}

// A kernel has a host function of the same name, at the user's line, which calls a stub named after
// it. With optimisation it may leave no frame.
static bool is_host_side_of_kernel(const Frame *frame, const Frame *callee) {
  if (!callee || !callee->launch_stub || !frame->function) return false;
  g_autofree char *plain = g_strndup(frame->function, strcspn(frame->function, "<"));
  const char *name = strrchr(plain, ':') ? strrchr(plain, ':') + 1 : plain;
  g_autofree char *mangled = g_strdup_printf("%zu%s", strlen(name), name);
  g_autofree char *wrapped = g_strconcat("__device_stub_", name, NULL);
  return strstr(callee->function, mangled) || strstr(callee->function, wrapped);
}

static void append_native(GArray *frames, Frame frame, unsigned module_traits) {
  const Frame *callee = frames->len ? &g_array_index(frames, Frame, frames->len - 1) : NULL;
  unsigned traits = module_traits | path_traits(frame.path) | function_traits(frame.function);
  bool kernel = is_host_side_of_kernel(&frame, callee);
  frame.launch_stub = traits & CODE_LAUNCH_STUB;
  frame.owner = kernel || is_runtime_entry(&frame) ? OWNER_RUNTIME : owner_of(traits);
  g_array_append_val(frames, frame);
}

static void append_python(GArray *frames, const Process *process, const LogPythonFrame *logged) {
  const char *name = process_string(process, logged->path);
  g_autofree char *path = *name == '/' ? g_canonicalize_filename(name, NULL) : NULL;
  Frame frame = {
      .path = g_intern_string(path ? path : name),
      .function = g_intern_string(process_string(process, logged->function)),
      .line = (int)MIN(logged->line, G_MAXINT),
      .end_line = (int)MIN(logged->end_line, G_MAXINT),
      .column = logged->column,
      .end_column = logged->end_column,
      .python = true,
  };
  frame.owner = owner_of(path_traits(frame.path));
  // Such as a dataclass's __init__, which has neither a file nor a class to show.
  frame.minor = *frame.path == '<' && g_str_has_prefix(frame.function, "__");
  g_array_append_val(frames, frame);
}

// A line beats a bare offset; a library's line beats the runtime's.
int frame_rank(const Frame *frame) {
  if (frame->owner == OWNER_USER) return frame->line ? 5 : 4;
  if (frame->owner == OWNER_LIBRARY) return frame->line ? 3 : 2;
  return frame->python;
}

static void choose_place(Stack *stack, unsigned first) {
  stack->place = first;
  for (unsigned i = first; i < stack->count; i++) {
    if (frame_rank(&stack->frames[i]) > frame_rank(&stack->frames[stack->place])) stack->place = i;
  }
}

// With `place_only`, leaves out the symbols that can't change the place.
static Stack *stack_build(const Process *process, const LogNativeFrame *native,
                          unsigned native_count, const LogPythonFrame *python,
                          unsigned python_count, bool place_only) {
  g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(Frame));
  for (unsigned i = 0; i < native_count; i++) {
    const Module *module = &g_array_index(process->modules, Module, native[i].module);
    unsigned traits = path_traits(module->path);
    if (place_only && owner_of(traits) == OWNER_RUNTIME) {
      Frame bare = {.path = g_intern_string(module->path), .offset = native[i].address - 1};
      g_array_append_val(frames, bare);
      continue;
    }
    const GArray *found = symbols_at(module, native[i].address);
    for (guint j = 0; j < found->len; j++) {
      append_native(frames, g_array_index(found, Frame, j), traits);
    }
  }
  for (unsigned i = 0; i < python_count; i++) {
    append_python(frames, process, &python[i]);
  }
  if (!frames->len) g_array_append_val(frames, UNKNOWN);
  Stack *stack = g_malloc0(sizeof *stack + frames->len * sizeof(Frame));
  stack->count = frames->len;
  memcpy(stack->frames, frames->data, frames->len * sizeof(Frame));
  choose_place(stack, 0);
  return stack;
}

Stack *stack_new(const Process *process, const LogNativeFrame *native, unsigned native_count,
                 const LogPythonFrame *python, unsigned python_count) {
  return stack_build(process, native, native_count, python, python_count, true);
}

Stack *stack_of_sample(const Process *process, const LogNativeFrame *native, unsigned native_count,
                       const LogPythonFrame *python, unsigned python_count) {
  Stack *stack = stack_build(process, native, native_count, python, python_count, !python_count);
  if (!python_count) return stack;
  choose_place(stack, stack->count - python_count);
  for (Frame *frame = stack->frames; !frame->python; frame++)
    frame->minor = frame->owner == OWNER_RUNTIME;
  return stack;
}

static Stack *stack_of_site(const Process *process, const Site *site, bool place_only) {
  return stack_build(process, site->native, site->record->native_count, site->python,
                     site->record->python_count, place_only);
}

const Stack *site_stack(const Process *process, uint32_t id) {
  Site *site = process_site(process, id);
  if (!site->stack) site->stack = stack_of_site(process, site, false);
  return site->stack;
}

const Stack *site_outline(const Process *process, uint32_t id) {
  Site *site = process_site(process, id);
  if (!site->outline) site->outline = stack_of_site(process, site, true);
  return site->outline;
}

const Frame *site_place(const Process *process, uint32_t site) {
  const Stack *stack = site_outline(process, site);
  return &stack->frames[stack->place];
}

Frame frame_outermost(const Process *process, const LogNativeFrame *native,
                      const LogPythonFrame *python) {
  g_autofree Stack *stack = stack_new(process, native, !python, python, python != NULL);
  return stack->frames[stack->count - 1];
}

Frame site_frame(const Process *process, const Site *site, unsigned index) {
  return site->record->python_count ? frame_outermost(process, NULL, &site->python[index])
                                    : frame_outermost(process, &site->native[index], NULL);
}

uint64_t site_frame_key(const Site *site, unsigned index) {
  if (!site->record->python_count)
    return (uint64_t)site->native[index].module << 32 | site->native[index].address;
  const LogPythonFrame *frame = &site->python[index];
  return hash_mix((uint64_t)frame->path << 32 | frame->line,
                  ((uint64_t)frame->column << 16 | frame->end_column) << 16);
}

const char *site_place_key(const Process *process, uint32_t site) {
  const Stack *stack = site_outline(process, site);
  const Frame *place = &stack->frames[stack->place];
  g_autoptr(GString) key = g_string_new(place->path);
  g_string_append_printf(key, ":%d", place->line ? place->line : (int)place->offset);
  // In a stripped program, the place may be inside its copy of the runtime, which all calls share.
  for (unsigned i = stack->place; !place->line && !place->function && i < stack->count; i++) {
    g_string_append_printf(key, " %x", stack->frames[i].offset);
  }
  return g_intern_string(key->str);
}

// Frameworks don't count: `print(tensor)` is one cause, however many of their lines it stalls in.
bool frame_is_library_line(const Frame *frame) {
  return frame->python && frame->owner == OWNER_LIBRARY && *frame->path != '<';
}

static const Frame *library_line(const Stack *stack) {
  for (const Frame *frame = stack->frames; frame < stack->frames + stack->place; frame++) {
    if (frame_is_library_line(frame)) return frame;
  }
  return NULL;
}

const Frame *site_library_line(const Process *process, uint32_t site) {
  return library_line(site_outline(process, site));
}

const char *site_cause_key(const Process *process, uint32_t site) {
  const char *place = site_place_key(process, site);
  const Frame *inner = site_library_line(process, site);
  if (!inner) return place;
  g_autofree char *key = g_strdup_printf("%s %s:%d", place, inner->path, inner->line);
  return g_intern_string(key);
}

bool sites_share_python_stack(const Process *process, uint32_t first, uint32_t second) {
  const Site *a = process_site(process, first), *b = process_site(process, second);
  size_t count = a->record->python_count;
  return count == b->record->python_count && a->record->in_backward == b->record->in_backward &&
         (!count || memcmp(a->python, b->python, count * sizeof *a->python) == 0);
}

static guint place_hash(const void *pointer) {
  const Frame *frame = pointer;
  return g_direct_hash(frame->path) + 31U * (guint)frame->line + frame->offset;
}

static gboolean place_equal(const void *a, const void *b) {
  const Frame *first = a, *second = b;
  return first->path == second->path && first->function == second->function &&
         first->line == second->line && first->offset == second->offset;
}

const Frame *frame_keep(const Frame *frame) {
  static GHashTable *kept;
  if (!frame->path) return NULL;
  if (!kept) kept = g_hash_table_new(place_hash, place_equal);
  Frame place = {g_intern_string(frame->path), frame->function, frame->line,
                 .offset = frame->line ? 0 : frame->offset};
  Frame *known = g_hash_table_lookup(kept, &place);
  if (!known) g_hash_table_add(kept, known = g_memdup2(&place, sizeof place));
  return known;
}

char *frame_describe(const Frame *frame) {
  if (frame->line) return g_strdup_printf("%s:%d", path_shorten(frame->path), frame->line);
  g_autofree char *module = g_path_get_basename(frame->path);
  return g_strdup_printf("%s+0x%x", module, frame->offset);
}

static int character_column(const Frame *frame, int line, int column) {
  const char *text = column ? source_line(frame->path, line) : NULL;
  if (!text || (size_t)column - 1 > strlen(text)) return column;
  return (int)g_utf8_strlen(text, column - 1) + 1;
}

static void add_trace_step(Finding *finding, const Frame *frame, bool detail) {
  enum { LONGEST_NAME = 200 };
  g_autofree char *function = function_label(frame);
  g_autoptr(GString) note = g_string_new(function);
  if (note->len > LONGEST_NAME) g_string_append(g_string_truncate(note, LONGEST_NAME), "...");
  if (!frame->line) g_string_append_printf(note, "%s+0x%x", note->len ? " " : "", frame->offset);
  finding_add_trace(finding, frame->path, frame->line, note->str);
  g_array_index(finding->trace, TraceStep, finding->trace->len - 1).detail = detail;
}

// The runtime's frames are worth showing only inside the place, and only where they have a name.
static bool belongs_in_trace(const Stack *stack, unsigned index) {
  const Frame *frame = &stack->frames[index];
  return frame->owner != OWNER_RUNTIME ||
         (index < stack->place && frame->function &&
          !(function_traits(frame->function) & (CODE_PLUMBING | CODE_LAUNCH_STUB)));
}

// Text output has room for the nearest callers, and for the library's line and the innermost ones
// that the place calls.
static void add_trace(Finding *finding, const Stack *stack) {
  enum { SHOWN = 2 };
  unsigned callers = 0, callees = 0;
  for (unsigned i = 0; i < stack->count; i++) {
    if (!belongs_in_trace(stack, i) || stack->frames[i].minor) continue;
    if (i > stack->place) callers++;
    if (i < stack->place) callees += stack->frames[i].line != 0;
  }
  const Frame *cause = library_line(stack);
  for (unsigned i = stack->count; i-- > 0;) {
    const Frame *frame = &stack->frames[i];
    if (i == stack->place || !belongs_in_trace(stack, i)) continue;
    bool detail =
        frame->minor || (i > stack->place ? callers-- > SHOWN : !frame->line || callees-- > SHOWN);
    add_trace_step(finding, frame, detail && frame != cause);
  }
}

Finding *finding_on(const Stack *stack, const char *rule, Severity severity) {
  const Frame *place = &stack->frames[stack->place];
  Finding *finding = finding_new(rule, severity, place->path, place->line);
  finding->scope = g_strdup(place->function);
  finding->end_line = place->end_line;
  finding->column = character_column(place, place->line, place->column);
  finding->end_column = character_column(place, place->end_line, place->end_column);
  add_trace(finding, stack);
  finding->extra = json_object();
  const Frame *inner = library_line(stack);
  if (inner) {
    g_autofree char *line = frame_describe(inner);
    json_object_set_new(finding->extra, "library_line", json_text(line));
  }
  if (!place->line) {
    json_object_set_new(finding->extra, "module", json_text(place->path));
    json_object_set_new(finding->extra, "offset", json_integer(place->offset));
  }
  return finding;
}

Finding *finding_at(const Process *process, uint32_t site, const char *rule, Severity severity) {
  Finding *finding = finding_on(site_stack(process, site), rule, severity);
  json_object_set_new(finding->extra, "call", json_text(process_site(process, site)->call));
  return finding;
}
