// A library that is opened, and closed again.
#include <elf.h>

#include "shared.h"

#pragma GCC visibility push(default)

const Elf64_Ehdr plugin_image = {.e_ident = ELFMAG};

__attribute__((constructor)) static void load(void) {
  if (while_loading) while_loading();
}

void plugin_work(void (*then)(void));
void plugin_work(void (*then)(void)) {
  CHECK(cuMemsetD8Async(0, 0, 0, NULL));
  then();
  __asm__ volatile("");  // no tail call
}
