// Saves the machine code of the kernels that run, so that the analysis can see which of their
// pointers they write. Code inside a loaded file waits until one of its kernels is launched; code
// on the heap may be gone by then, and is saved when it is loaded.
#include <elf.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "probe/fork_gate.h"
#include "probe/hook_support.h"
#include "probe/modules.h"

enum {
  WRAPPER_MAGIC = 0x466243b1,  // the runtime's pointer to a fatbin
  MAX_SAVED_BYTES = 512 << 20,
};

typedef struct {
  const void *unsaved;
  uint64_t file;  // that held it
  uint32_t name;
} Image;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Map images;  // CUmodule, CUlibrary or CUfunction -> Image
static uint64_t saved_bytes;

static const FatbinEntry *next_entry(const FatbinHeader *fatbin, const FatbinEntry *entry) {
  const char *first = (const char *)fatbin + fatbin->header_size;
  const char *next = entry ? (const char *)entry + entry->header_size + entry->size : first;
  if (next + sizeof *entry > first + fatbin->size) return NULL;
  entry = (const FatbinEntry *)next;
  return entry->header_size ? entry : NULL;
}

static uint32_t device_arch(void) {
  int major = 0, minor = 0;
  DRIVER_CALL(cuDeviceGetAttribute, &major, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0);
  DRIVER_CALL(cuDeviceGetAttribute, &minor, DRIVER_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
  return major ? (uint32_t)(major * 10 + minor) : UINT32_MAX;
}

static bool put(FILE *file, const void *bytes, size_t size) {
  if (saved_bytes + size > MAX_SAVED_BYTES || !file_may_reach(ftell(file) + size)) return false;
  saved_bytes += size;
  return fwrite(bytes, 1, size, file) == size;
}

// Code for an older chip will do: it was compiled from the same source as what the driver compiles.
static bool write_fatbin(FILE *file, const FatbinHeader *fatbin) {
  uint32_t device = device_arch(), best = 0;
  for (const FatbinEntry *entry = NULL; (entry = next_entry(fatbin, entry));)
    if (entry->kind == FATBIN_CUBIN && entry->arch <= device && entry->arch > best)
      best = entry->arch;
  bool written = put(file, &(FatbinHeader){fatbin_magic, 1, sizeof *fatbin, 0}, sizeof *fatbin);
  for (const FatbinEntry *entry = NULL; written && (entry = next_entry(fatbin, entry));)
    if (entry->kind == FATBIN_CUBIN && entry->arch == best)
      written = put(file, entry, entry->header_size + entry->size);
  return written;
}

static bool write_cubin(FILE *file, const Elf64_Ehdr *elf) {
  size_t size = elf->e_shoff + elf->e_shnum * sizeof(Elf64_Shdr);
  const Elf64_Shdr *sections = (const void *)((const char *)elf + elf->e_shoff);
  for (int i = 0; i < elf->e_shnum; i++)
    if (sections[i].sh_type == SHT_PROGBITS && sections[i].sh_offset + sections[i].sh_size > size)
      size = sections[i].sh_offset + sections[i].sh_size;
  return put(file, elf, size);
}

// Returns the file's name, within `path`.
static const char *new_path(char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "%s/%d-%llu" IMAGE_SUFFIX, probe_folder(), getpid(),
           (unsigned long long)now_ns());
  return strrchr(path, '/') + 1;
}

static uint32_t save(const void *image) {
  UNDISTURBED;
  bool is_cubin = strncmp(image, ELFMAG, SELFMAG) == 0;
  if (!is_cubin && memcmp(image, &fatbin_magic, 4) != 0) return 0;  // PTX
  char path[PATH_MAX];
  const char *name = new_path(path);
  FILE *file = fopen(path, "wbxe");
  if (!file) return 0;
  bool written = is_cubin ? write_cubin(file, image) : write_fatbin(file, image);
  if (fclose(file) == 0 && written) return log_string(name);
  unlink(path);
  return 0;
}

static uint32_t link_to(const char *file) {
  char path[PATH_MAX], target[PATH_MAX];
  const char *name = new_path(path);
  return realpath(file, target) && symlink(target, path) == 0 ? log_string(name) : 0;
}

// A key of the loaded file that holds the code, or 0.
static uint64_t file_holding(const void *code) {
  Module module;
  return module_at((uintptr_t)code, false, &module) && module_file_holds(&module, (uintptr_t)code)
             ? module_key(&module)
             : 0;
}

static void remember(const LogCall *load) {
  void *code = as_pointer(load->src);
  Image *image = code ? calloc(1, sizeof *image) : NULL;
  if (!image) return;
  bool is_path = load->flags & CALL_FROM_FILE;
  if (!is_path && memcmp(code, &(uint32_t){WRAPPER_MAGIC}, 4) == 0) code = ((void **)code)[1];
  image->file = is_path ? 0 : file_holding(code);
  pthread_mutex_lock(&lock);
  if (image->file)
    image->unsaved = code;
  else
    image->name = is_path ? link_to(code) : save(code);
  map_put(&images, load->handle, (uintptr_t)image);
  pthread_mutex_unlock(&lock);
}

// A module or function that comes from a library has that library's image.
static void inherit(uint64_t handle, uint64_t parent) {
  void *library = as_pointer(parent);
  pthread_mutex_lock(&lock);
  if (!map_get(&images, parent) &&
      DRIVER_CALL(cuKernelGetLibrary, &library, as_pointer(parent)) != 0)
    library = NULL;
  map_put(&images, handle, map_get(&images, (uintptr_t)library));
  pthread_mutex_unlock(&lock);
}

uint32_t images_save_for(uint64_t kernel, bool is_library_kernel) {
  void *owner = NULL;
  if (is_library_kernel)
    DRIVER_CALL(cuKernelGetLibrary, &owner, as_pointer(kernel));
  else
    DRIVER_CALL(cuFuncGetModule, &owner, as_pointer(kernel));
  pthread_mutex_lock(&lock);
  Image *image = as_pointer(map_get(&images, (uintptr_t)owner));
  if (!image) image = as_pointer(map_get(&images, kernel));
  if (image && image->unsaved) {
    // The driver has its own copy, so the program may have closed the file.
    if (file_holding(image->unsaved) == image->file) image->name = save(image->unsaved);
    image->unsaved = NULL;
  }
  uint32_t name = image ? image->name : 0;
  pthread_mutex_unlock(&lock);
  return name;
}

void images_before(ProbeCall *call) {
  if (call->record.head.op != OP_MODULE_UNLOAD) return;
  pthread_mutex_lock(&lock);
  Image *image = as_pointer(map_get(&images, call->record.handle));
  if (image) *image = (Image){0};
  pthread_mutex_unlock(&lock);
}

void images_after(ProbeCall *call) {
  const LogCall *record = &call->record;
  if (record->flags & CALL_FAILED || !record->handle) return;
  if (record->head.op == OP_MODULE_LOAD) remember(record);
  if (record->head.op == OP_NONE && record->src) inherit(record->handle, record->src);
}

void images_forked(void) {
  lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  images = (Map){0};
}
