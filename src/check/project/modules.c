// In Rust, `#[cfg(test)] mod helpers;` speaks for other files.
#include "check/project/project.h"

static bool declares_removed(const Project *project, const char *folder, const char *file,
                             NameHash module) {
  g_autofree char *path = g_strconcat(folder, file, NULL);
  const Unit *unit = project_find_unit(project, path + (*path == '/'));
  for (size_t i = 0; unit && i < unit->summary.outline.removed_modules.count; i++) {
    if (unit->summary.outline.removed_modules.at[i] == module) return true;
  }
  return false;
}

static bool is_removed(const Project *project, const char *file) {
  static const char *const parents[] = {".rs", "/mod.rs", "/lib.rs", "/main.rs"};
  g_autofree char *path = g_strndup(file, strlen(file) - strlen(".rs"));
  while (*path) {
    char *slash = strrchr(path, '/');
    NameHash module = name_hash(slash ? slash + 1 : path);
    *(slash ? slash : path) = '\0';
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
      if (declares_removed(project, path, parents[i], module)) return true;
    }
  }
  return false;
}

void project_find_removed_modules(Project *project) {
  for (Unit *unit = project->units; unit < project->units + project->unit_count; unit++) {
    unit->is_removed = unit->summary.outline.head.at->language == LANGUAGE_RUST &&
                       is_removed(project, unit->file->path);
  }
}
