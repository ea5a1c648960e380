// Finds the project's functions and classes by name.
#pragma once

#include "check/project/project.h"

enum { MOST_ANCESTORS = 16 };

// A class, with itself first among its ancestors.
typedef struct {
  Unit *unit;
  int32_t ancestors[MOST_ANCESTORS];
  int ancestor_count;
  bool is_base;
} ClassInfo;

typedef struct {
  Project *project;
  ClassInfo *classes;
  NameHash *module_names;               // by unit
  int32_t *next_function, *next_class;  // the next of the same name, or NONE
  uint32_t *namesakes;                  // by the first method of a name: how many have it
  GHashTable *index;
} Symbols;

Symbols symbols_index(Project *project);
void symbols_clear(Symbols *symbols);

// These give NONE where there is none. Of several outside the file, the one in `module` wins, and
// then the one whose path is nearest.
int32_t find_function(const Symbols *symbols, const Unit *from, NameHash name, NameHash module);
int32_t find_class(const Symbols *symbols, const Unit *from, NameHash name, NameHash module);
// Looks in the class's ancestors from the `first` on.
int32_t find_method(const Symbols *symbols, int32_t class, int first, NameHash name);
// The first method of this name in any class. The rest follow in Project.next_of_name.
int32_t find_any_method(const Symbols *symbols, const Unit *from, NameHash name);
// The attribute's index in its file. Only classes that are a base of another are searched.
int32_t find_base_attribute(const Symbols *symbols, int32_t class, NameHash name);
bool any_base_has_attribute(const Symbols *symbols, NameHash name);
bool is_project_folder(const Symbols *symbols, NameHash name);
bool is_project_module(const Symbols *symbols, NameHash name);
