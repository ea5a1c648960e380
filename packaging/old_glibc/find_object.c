// The probe and libgcc's unwinder find an address's library with _dl_find_object(), which came with
// glibc 2.35. That is used where it exists, since it takes no lock. Elsewhere the loaded objects
// are searched.
#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-reserved-identifier, performance-no-int-to-ptr)
// The linker's --wrap chooses the names, and the loader gives addresses as integers.
int __real__dl_find_object(void *address, struct dl_find_object *found)
    __attribute__((weak, visibility("default")));

typedef struct {
  uintptr_t address;
  struct dl_find_object *found;
} Search;

static int describe_if_holding(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
                               void *data) {
  const Search *search = data;
  uintptr_t first = UINTPTR_MAX, end = 0, frames = 0, dynamic = 0;
  bool holds = false;
  for (int i = 0; i < object->dlpi_phnum; i++) {
    const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
    uintptr_t start = object->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_GNU_EH_FRAME) frames = start;
    if (segment->p_type == PT_DYNAMIC) dynamic = start;
    if (segment->p_type != PT_LOAD) continue;
    holds |= search->address - start < segment->p_memsz;
    if (first == UINTPTR_MAX) first = start - segment->p_offset;
    end = start + segment->p_memsz;
  }
  struct link_map *map = holds ? _r_debug.r_map : NULL;
  while (map && (uintptr_t)map->l_ld != dynamic) map = map->l_next;
  if (!map) return 0;
  *search->found = (struct dl_find_object){.dlfo_map_start = (void *)first,
                                           .dlfo_map_end = (void *)end,
                                           .dlfo_link_map = map,
                                           .dlfo_eh_frame = (void *)frames};
  return 1;
}

int __wrap__dl_find_object(void *address, struct dl_find_object *found) {
  if (__real__dl_find_object) return __real__dl_find_object(address, found);
  return dl_iterate_phdr(describe_if_holding, &(Search){(uintptr_t)address, found}) ? 0 : -1;
}
// NOLINTEND(bugprone-reserved-identifier, performance-no-int-to-ptr)
