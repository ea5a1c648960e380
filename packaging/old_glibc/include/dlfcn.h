#pragma once
#include_next <dlfcn.h>

// As on x86-64.
struct dl_find_object {
  unsigned long long dlfo_flags;
  void *dlfo_map_start, *dlfo_map_end;
  struct link_map *dlfo_link_map;
  void *dlfo_eh_frame;
  unsigned long long dlfo_reserved[7];
};

int _dl_find_object(void *address, struct dl_find_object *found);
