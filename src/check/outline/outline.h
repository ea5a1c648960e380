// The part of a file's summary that needs no values: its functions, classes, calls and regions.
#pragma once

#include "check/outline/program.h"
#include "check/summary.h"

// `is_cold_file`: its path shows that it is a test, or the like.
Outline outline_program(Program *program, bool is_cold_file);
// For a file that is not read. The refusal is NULL if there was no need to read it.
Outline outline_empty(Language language, const char *refusal);

// The folder classes of its folders, and the file classes of its file.
// `folders` remembers names from one call to the next: it is a table of strings, which it frees.
NameClasses path_classes(const char *path, GHashTable *folders);
// Does it end in a return, a jump or an error? The branch may be NULL.
bool branch_leaves(Fact *body);
