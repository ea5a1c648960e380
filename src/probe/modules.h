// The loaded files. An address that is not on the calling thread's stack may be in one that the
// program closes at this moment. A lock of the loader's would keep it open, but its holder may be
// waiting for a thread that waits for us. So with `may_close`, all is read through the kernel.
#pragma once

#include "log/format.h"

typedef struct {
  bool may_close;
  uintptr_t start, base, name;  // where its header is; what its addresses are moved by; a pointer
} Module;

// False for the probe's own code, and for generated code, which belongs to no module.
bool module_at(uintptr_t address, bool may_close, Module *out);
// Of its name and place; never 0.
uint64_t module_key(const Module *module);
// For free(). NULL if memory ran out.
char *module_path(const Module *module);
// Whether the bytes at the address come from its file.
bool module_file_holds(const Module *module, uintptr_t address);
// Lets the command notice that the file was rebuilt while the program ran.
void module_read_build_id(const Module *module, LogModule *out);
// Whether one's name contains the text. This does take a lock, but none that a constructor holds.
bool module_is_loaded(const char *text);
