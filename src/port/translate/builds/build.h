// The project's build files, rewritten so that its own command builds the port.
#pragma once

#include "port/sources/sources.h"

// Sets `changes` and `ported` of each build file that names nvcc or CUDA, and reports what is left.
// `arch` is the AMD target to write in, or NULL to let hipcc take the machine's.
bool translate_builds(Sources *sources, const char *arch, GError **error);

// For the files of this folder.
typedef struct {
  Sources *sources;
  OtherFile *file;
  const char *text, *arch;
  size_t size;
  bool needs_cpp17;  // the project uses hipCUB or rocThrust
  bool is_cmake;
} BuildFile;

void build_replace(BuildFile *build, size_t start, size_t end, const char *text);
void build_warn(BuildFile *build, size_t at, const char *message, const char *hint);
// The matches of a pattern, in text that may be no UTF-8. Free it with g_match_info_free().
GMatchInfo *build_match(const BuildFile *build, const char *pattern, size_t start, size_t end);
// Replaces each match in [start, end). The text may refer to groups.
void build_substitute(BuildFile *build, size_t start, size_t end, const char *pattern,
                      const char *text);

// flags.c
// Whether nvcc's flag may be followed by a value as a word of its own.
bool flag_takes_value(const char *name);
// What hipcc takes instead, which may be nothing; NULL if it stays. `value` may be NULL.
// `near_nvcc` admits the flags that other programs have too. What is left to do is reported `at`.
char *flag_translate(BuildFile *build, size_t at, const char *name, const char *value,
                     bool near_nvcc);
// Rewrites the flags in a stretch of a command line, a variable or a list.
void flags_rewrite(BuildFile *build, size_t start, size_t end);

void rewrite_commands(BuildFile *build, bool is_makefile);
void rewrite_cmake(BuildFile *build);
// Loads the module that builds .cu files with hipcc, before the file's first project().
void cmake_include_module(BuildFile *build);
void rewrite_python(BuildFile *build);
