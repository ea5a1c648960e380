#include "run/symbols/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

// A function, or a stretch of one compilation unit.
typedef struct {
  uint64_t start, end;
  const char *name;
  Dwarf_Die unit;
} Range;

typedef struct {
  Dwfl *session;
  Dwfl_Module *module;  // NULL if the file is gone or has changed
  GArray *functions, *units;
  GHashTable *frames;  // by address
} Image;

static int by_start(const void *a, const void *b) {
  uint64_t first = ((const Range *)a)->start, second = ((const Range *)b)->start;
  return (first > second) - (first < second);
}

static Range *range_at(const GArray *ranges, uint64_t address) {
  guint low = 0, high = ranges->len;
  while (low < high) {
    guint middle = (low + high) / 2;
    if (g_array_index(ranges, Range, middle).start <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  Range *range = low ? &g_array_index(ranges, Range, low - 1) : NULL;
  return range && address < range->end ? range : NULL;
}

// libdw searches a symbol table from end to end for each address, and PyTorch's has 300,000 names.
static void list_functions(Image *image) {
  int count = dwfl_module_getsymtab(image->module);
  for (int i = 1; i < count; i++) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    const char *name = dwfl_module_getsym_info(image->module, i, &symbol, &start, NULL, NULL, NULL);
    if (!name || GELF_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_size) continue;
    g_array_append_vals(image->functions, &(Range){start, start + symbol.st_size, name, {0}}, 1);
  }
  g_array_sort(image->functions, by_start);
}

// libdw finds a unit only through .debug_aranges, which Clang leaves out.
static void list_units(Image *image) {
  Dwarf_Addr bias = 0, base = 0, start = 0, end = 0;
  for (Dwarf_Die *unit = NULL; (unit = dwfl_module_nextcu(image->module, unit, &bias));) {
    for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;) {
      if (start) g_array_append_vals(image->units, &(Range){start, end, NULL, *unit}, 1);
    }
  }
  g_array_sort(image->units, by_start);
}

static bool is_same_build(Dwfl_Module *module, const LogModule *recorded) {
  const unsigned char *id = NULL;
  GElf_Addr address = 0;
  if (!recorded->build_id_size) return true;
  return dwfl_module_build_id(module, &id, &address) == (int)recorded->build_id_size &&
         memcmp(id, recorded->build_id, recorded->build_id_size) == 0;
}

static Image *image_open(const Module *module) {
  static const Dwfl_Callbacks CALLBACKS = {.find_elf = dwfl_build_id_find_elf,
                                           .find_debuginfo = dwfl_standard_find_debuginfo,
                                           .section_address = dwfl_offline_section_address};
  // A report must not wait for downloads of debug files.
  g_unsetenv("DEBUGINFOD_URLS");
  Image *image = g_new(Image, 1);
  *image = (Image){dwfl_begin(&CALLBACKS), NULL, g_array_new(FALSE, FALSE, sizeof(Range)),
                   g_array_new(FALSE, FALSE, sizeof(Range)), g_hash_table_new(NULL, NULL)};
  if (!g_file_test(module->path, G_FILE_TEST_IS_REGULAR)) return image;
  Dwfl_Module *opened = dwfl_report_elf(image->session, "", module->path, -1, 0, true);
  dwfl_report_end(image->session, NULL, NULL);
  if (opened && is_same_build(opened, module->record)) {
    image->module = opened;
    list_functions(image);
    list_units(image);
  }
  return image;
}

static Image *image_of(const Module *module) {
  static GHashTable *images;
  if (!images) images = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree char *id = g_base64_encode(module->record->build_id, module->record->build_id_size);
  g_autofree char *key = g_strconcat(id, module->path, NULL);
  Image *image = g_hash_table_lookup(images, key);
  if (!image) g_hash_table_insert(images, g_steal_pointer(&key), image = image_open(module));
  return image;
}

static const char *demangle(const char *name) {
  if (!name) return NULL;
  char *plain = cplus_demangle(name, DMGL_AUTO | DMGL_ANSI);
  const char *interned = g_intern_string(plain ? plain : name);
  free(plain);
  return interned;
}

static const char *text_attribute(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static int number_attribute(Dwarf_Die *die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  dwarf_formudata(dwarf_attr(die, name, &attribute), &value);
  return (int)value;
}

static void set_source(Frame *frame, Dwarf_Die *unit, const char *file, int line) {
  if (!file || line <= 0) return;
  const char *folder = text_attribute(unit, DW_AT_comp_dir);
  g_autofree char *base = g_canonicalize_filename(folder ? folder : ".", NULL);
  g_autofree char *path = g_canonicalize_filename(file, base);
  frame->path = g_intern_string(path);
  frame->line = frame->end_line = line;
}

// Appends the inlined calls around the address that lie below `parent`, outermost first. Namespaces
// and classes have no addresses of their own, and a lambda's code lies outside its function's.
static bool find_inlined(Dwarf_Die *parent, uint64_t address, GArray *calls, int depth) {
  enum { MAX_DEPTH = 512 };
  Dwarf_Die die;
  if (depth > MAX_DEPTH || dwarf_child(parent, &die) != 0) return false;
  do {
    int tag = dwarf_tag(&die);
    bool code =
        tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
    bool scope =
        tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type;
    bool here = code && dwarf_haspc(&die, address) == 1;
    if (here && tag == DW_TAG_inlined_subroutine) g_array_append_val(calls, die);
    if (((code || scope) && find_inlined(&die, address, calls, depth + 1)) || here) return true;
  } while (dwarf_siblingof(&die, &die) == 0);
  return false;
}

static void add_frames(GArray *frames, Frame bare, Dwarf_Die *unit, uint64_t address) {
  Frame frame = bare;
  Dwarf_Line *row = dwarf_getsrc_die(unit, address);
  int line = 0;
  if (row && dwarf_lineno(row, &line) == 0) {
    set_source(&frame, unit, dwarf_linesrc(row, NULL, NULL), line);
  }
  Dwarf_Files *files = NULL;
  g_autoptr(GArray) calls = g_array_new(FALSE, FALSE, sizeof(Dwarf_Die));
  if (dwarf_getsrcfiles(unit, &files, NULL) == 0) find_inlined(unit, address, calls, 0);
  for (guint i = calls->len; i-- > 0;) {
    Dwarf_Die *call = &g_array_index(calls, Dwarf_Die, i);
    const char *name = text_attribute(call, DW_AT_linkage_name);
    frame.function = demangle(name ? name : text_attribute(call, DW_AT_name));
    g_array_append_val(frames, frame);
    frame = bare;
    const char *file = dwarf_filesrc(files, number_attribute(call, DW_AT_call_file), NULL, NULL);
    set_source(&frame, unit, file, number_attribute(call, DW_AT_call_line));
  }
  g_array_append_val(frames, frame);
}

const GArray *symbols_at(const Module *module, uint32_t address) {
  Image *image = image_of(module);
  GArray *frames = g_hash_table_lookup(image->frames, GUINT_TO_POINTER(address));
  if (frames) return frames;
  frames = g_array_new(FALSE, FALSE, sizeof(Frame));
  g_hash_table_insert(image->frames, GUINT_TO_POINTER(address), frames);

  uint64_t call = address - 1;
  const Range *function = range_at(image->functions, call);
  Frame bare = {.path = g_intern_string(module->path),
                .function = demangle(function ? function->name : NULL),
                .offset = call};
  Range *unit = range_at(image->units, call);
  if (unit) {
    add_frames(frames, bare, &unit->unit, call);
  } else {
    g_array_append_val(frames, bare);
  }
  return frames;
}
