#include "probe/modules.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <xxhash.h>

#include "probe/fork_gate.h"
#include "probe/python_memory.h"

static bool copy(const Module *module, uintptr_t address, void *out, size_t size) {
  if (module->may_close) return read_remote(address, out, size);
  memcpy(out, as_pointer(address), size);
  return true;
}

bool module_at(uintptr_t address, bool may_close, Module *out) {
  static char in_probe;
  struct dl_find_object self, object;
  struct link_map loaded;
  if (_dl_find_object(&in_probe, &self) != 0 ||
      _dl_find_object(as_pointer(address), &object) != 0 ||
      object.dlfo_link_map == self.dlfo_link_map)
    return false;
  *out = (Module){may_close, .start = (uintptr_t)object.dlfo_map_start};
  if (!copy(out, (uintptr_t)object.dlfo_link_map, &loaded, sizeof loaded)) return false;
  out->base = loaded.l_addr;
  out->name = (uintptr_t)loaded.l_name;
  return true;
}

// For free(). The text may end just before a page that is not mapped.
static char *read_name(const Module *module) {
  if (!module->may_close) return strdup(as_pointer(module->name));
  size_t first = PAGE - module->name % PAGE;
  char *name = calloc(1, first + PATH_MAX + 1);
  if (name && read_remote(module->name, name, first) && strlen(name) == first)
    read_remote(module->name + first, name + first, PATH_MAX);
  return name;
}

uint64_t module_key(const Module *module) {
  char *name = read_name(module);
  uint64_t key = XXH3_64bits_withSeed(name, name ? strlen(name) : 0, module->base) | 1;
  free(name);
  return key;
}

char *module_path(const Module *module) {
  char *name = read_name(module), *path = name ? malloc(PATH_MAX) : NULL;
  const char *file = name && *name ? name : "/proc/self/exe";
  if (path && !realpath(file, path)) *stpncpy(path, file, PATH_MAX - 1) = '\0';
  free(name);
  return path;
}

// False past the last.
static bool read_segment(const Module *module, unsigned index, Elf64_Phdr *out) {
  Elf64_Ehdr file;
  return copy(module, module->start, &file, sizeof file) &&
         memcmp(file.e_ident, ELFMAG, SELFMAG) == 0 && file.e_phoff == sizeof file &&
         index < file.e_phnum &&
         copy(module, module->start + sizeof file + index * sizeof *out, out, sizeof *out);
}

bool module_file_holds(const Module *module, uintptr_t address) {
  Elf64_Phdr part;
  for (unsigned i = 0; read_segment(module, i, &part); i++)
    if (part.p_type == PT_LOAD && address - module->base - part.p_vaddr < part.p_filesz)
      return true;
  return false;
}

static void read_notes(const Module *module, uintptr_t at, uintptr_t end, LogModule *out) {
  for (Elf64_Nhdr note; at + sizeof note <= end && copy(module, at, &note, sizeof note);) {
    uintptr_t content = at + sizeof note + ((size_t)note.n_namesz + 3) / 4 * 4;
    at = content + ((size_t)note.n_descsz + 3) / 4 * 4;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz <= sizeof out->build_id && at <= end &&
        copy(module, content, out->build_id, note.n_descsz))
      out->build_id_size = note.n_descsz;
  }
}

void module_read_build_id(const Module *module, LogModule *out) {
  Elf64_Phdr part;
  for (unsigned i = 0; read_segment(module, i, &part); i++) {
    uintptr_t notes = module->base + part.p_vaddr;
    if (part.p_type == PT_NOTE) read_notes(module, notes, notes + part.p_memsz, out);
  }
}

static int is_named(struct dl_phdr_info *module, size_t size, void *text) {
  (void)size;
  return strstr(module->dlpi_name, text) != NULL;
}

bool module_is_loaded(const char *text) {
  UNDISTURBED;
  return dl_iterate_phdr(is_named, (void *)text);
}
