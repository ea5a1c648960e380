// A fatbin is a list of entries, some of them packed; a cubin is an ELF file with the sections
// .text.NAME and .nv.info.NAME for each kernel.
#include "run/symbols/kernel/image.h"

#include <gelf.h>
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#include "log/hook_records.h"
#include "run/symbols/kernel/flags.h"

enum {
  MAX_CUBIN_BYTES = 1 << 28,
  FIRST_ARCH = 70,  // earlier chips have shorter instructions
  INFO_SIZED = 4,   // an attribute's format: its value follows
  INFO_PARAMETER_BANK = 0x0a,
  NEW_ABI = 0x41,  // EI_OSABI of cubins that keep their chip in the flags' second byte
};

struct Image {
  GPtrArray *cubins;    // their bytes
  GHashTable *kernels;  // name -> SassCode
  bool is_damaged;
};

static SassCode *code_named(Image *image, const char *name) {
  SassCode *code = g_hash_table_lookup(image->kernels, name);
  if (!code) g_hash_table_insert(image->kernels, g_strdup(name), code = g_new0(SassCode, 1));
  return code;
}

static void find_parameters(SassCode *code, const uint8_t *info, size_t size) {
  for (size_t at = 0; at + 12 <= size;) {
    if (info[at] == INFO_SIZED && info[at + 1] == INFO_PARAMETER_BANK) {
      code->parameter_base = info[at + 8] | info[at + 9] << 8;
      code->parameter_size = info[at + 10] | info[at + 11] << 8;
    }
    at += 4 + (info[at] == INFO_SIZED ? info[at + 2] | info[at + 3] << 8 : 0);
  }
}

static void add_sections(Image *image, Elf *elf, const uint8_t *bytes, size_t size) {
  GElf_Ehdr header;
  size_t names;
  if (!gelf_getehdr(elf, &header) || elf_getshdrstrndx(elf, &names) != 0 ||
      !elf_nextscn(elf, NULL)) {
    image->is_damaged |= size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
    return;
  }
  int arch = (int)(header.e_flags >> (header.e_ident[EI_OSABI] == NEW_ABI ? 8 : 0) & 0xff);
  for (Elf_Scn *section = NULL; arch >= FIRST_ARCH && (section = elf_nextscn(elf, section));) {
    GElf_Shdr place;
    const char *name = gelf_getshdr(section, &place) ? elf_strptr(elf, names, place.sh_name) : NULL;
    if (!name || place.sh_offset > size || place.sh_size > size - place.sh_offset) continue;
    if (g_str_has_prefix(name, ".text.")) {
      SassCode *code = code_named(image, name + strlen(".text."));
      code->text = bytes + place.sh_offset;
      code->size = place.sh_size;
      code->arch = arch;
    } else if (g_str_has_prefix(name, ".nv.constant2.") && place.sh_type != SHT_NOBITS) {
      SassCode *code = code_named(image, name + strlen(".nv.constant2."));
      code->constants = bytes + place.sh_offset;
      code->constants_size = place.sh_size;
    } else if (g_str_has_prefix(name, ".nv.info.")) {
      find_parameters(code_named(image, name + strlen(".nv.info.")), bytes + place.sh_offset,
                      place.sh_size);
    }
  }
}

// Takes the bytes, which must be aligned and writable for libelf.
static void add_cubin(Image *image, char *bytes, size_t size) {
  g_ptr_array_add(image->cubins, bytes);
  elf_version(EV_CURRENT);
  Elf *elf = elf_memory(bytes, size);
  image->is_damaged |= !elf;
  if (elf) add_sections(image, elf, (uint8_t *)bytes, size);
  elf_end(elf);
}

static void add_entry(Image *image, const FatbinEntry *entry, const char *payload) {
  if (!(entry->flags & (FATBIN_LZ4 | FATBIN_ZSTD))) {
    add_cubin(image, g_memdup2(payload, entry->size), entry->size);
    return;
  }
  size_t size = entry->unpacked_size, packed = MIN(entry->packed_size, entry->size);
  if (!size || size > MAX_CUBIN_BYTES || packed > MAX_CUBIN_BYTES) return;
  g_autofree char *cubin = g_malloc(size);
  size_t unpacked = entry->flags & FATBIN_ZSTD
                        ? ZSTD_decompress(cubin, size, payload, packed)
                        : (size_t)LZ4_decompress_safe(payload, cubin, (int)packed, (int)size);
  image->is_damaged |= unpacked > size;
  if (unpacked <= size) add_cubin(image, g_steal_pointer(&cubin), unpacked);
}

static void add_fatbin(Image *image, const char *bytes, size_t size) {
  FatbinEntry entry;
  size_t at = sizeof(FatbinHeader);
  for (; at + sizeof entry <= size; at += entry.header_size + entry.size) {
    memcpy(&entry, bytes + at, sizeof entry);
    if (entry.header_size < sizeof entry || entry.header_size > size - at ||
        entry.size > size - at - entry.header_size)
      break;
    if (entry.kind == FATBIN_CUBIN) add_entry(image, &entry, bytes + at + entry.header_size);
  }
  image->is_damaged |= at != size;
}

Image *image_new(GBytes *contents) {
  Image *image = g_new0(Image, 1);
  image->cubins = g_ptr_array_new_with_free_func(g_free);
  image->kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  size_t size = 0;
  const char *bytes = contents ? g_bytes_get_data(contents, &size) : NULL;
  image->is_damaged = size < sizeof(FatbinHeader);
  if (image->is_damaged) return image;
  if (memcmp(bytes, &fatbin_magic, sizeof fatbin_magic) == 0)
    add_fatbin(image, bytes, size);
  else
    add_cubin(image, g_memdup2(bytes, size), size);
  return image;
}

void image_free(Image *image) {
  if (!image) return;
  g_hash_table_unref(image->kernels);
  g_ptr_array_unref(image->cubins);
  g_free(image);
}

const SassCode *image_kernel(const Image *image, const char *name) {
  const SassCode *code = g_hash_table_lookup(image->kernels, name);
  return code && code->text && code->parameter_base ? code : NULL;
}

bool image_is_damaged(const Image *image) {
  return image->is_damaged;
}

unsigned image_function_flag_uses(const Image *image) {
  unsigned uses = 0;
  GHashTableIter all;
  g_hash_table_iter_init(&all, image->kernels);
  for (SassCode *code; g_hash_table_iter_next(&all, NULL, (void **)&code);)
    if (code->text && !code->parameter_base) uses |= sass_flag_uses(code);
  return uses;
}
