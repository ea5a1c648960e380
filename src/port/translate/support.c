// The files that are written beside a port: what CUDA has and HIP lacks, in HIP's terms.
#include <string.h>

#include "port/translate/translate.h"

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define EMBEDDED(symbol, name) extern const char symbol[];
// NOLINTEND(bugprone-macro-parentheses)
#include "compat_files.def"
#undef EMBEDDED

const SupportFile SUPPORT_FILES[] = {
#define EMBEDDED(symbol, name) {name, symbol},
#include "compat_files.def"
    {0},
};

const SupportFile *support_file(const char *name) {
  for (const SupportFile *support = SUPPORT_FILES; support->name; support++) {
    if (strcmp(name, support->name) == 0) return support;
  }
  return NULL;
}

static bool changes_name(const GArray *changes, const char *name) {
  for (unsigned i = 0; changes && i < changes->len; i++) {
    if (strstr(g_array_index(changes, Change, i).text, name)) return true;
  }
  return false;
}

static bool is_named_by_port(const Sources *sources, const char *name) {
  bool named = false;
  FOR_EACH(PortFile, file, sources->files) named |= changes_name(file->changes, name);
  FOR_EACH(PortFile, file, sources->withheld) named |= changes_name(file->changes, name);
  FOR_EACH(OtherFile, other, sources->others) named |= changes_name(other->changes, name);
  return named;
}

static bool is_in_project(const Sources *sources, const char *name) {
  FOR_EACH(PortFile, file, sources->files) {
    if (strcmp(file->name, name) == 0) return true;
  }
  FOR_EACH(OtherFile, other, sources->others) {
    if (strcmp(other->name, name) == 0) return true;
  }
  return false;
}

GPtrArray *support_files_needed(const Sources *sources) {
  GPtrArray *needed = g_ptr_array_new();
  for (const SupportFile *support = SUPPORT_FILES; support->name; support++) {
    if (is_named_by_port(sources, support->name)) g_ptr_array_add(needed, (void *)support);
  }
  for (unsigned i = 0; i < needed->len; i++) {
    for (const SupportFile *support = SUPPORT_FILES; support->name; support++) {
      g_autofree char *include = g_strconcat("#include \"", support->name, NULL);
      if (strstr(((SupportFile *)needed->pdata[i])->text, include) &&
          !g_ptr_array_find(needed, support, NULL))
        g_ptr_array_add(needed, (void *)support);
    }
  }
  for (unsigned i = needed->len; i-- > 0;) {
    if (is_in_project(sources, ((SupportFile *)needed->pdata[i])->name))
      g_ptr_array_remove_index(needed, i);
  }
  return needed;
}
