// Command lines hold tokens and passwords, and reports travel. So a log keeps the program and its
// script, and only a hash of the rest: "python3 train.py [arguments 5c1f09e2]".
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#define ARGUMENTS_MARK " [arguments "
enum { ARGUMENTS_NOTE_LENGTH = sizeof ARGUMENTS_MARK - 1 + 8 + 1 };

// Where Python's script, or the module after -m, begins; NULL for `-c CODE` and other programs.
static inline const char *command_line_script(const char *words, const char *end, bool *is_module) {
  const char *slash = strrchr(words, '/');
  if (strncmp(slash ? slash + 1 : words, "python", strlen("python")) != 0) return NULL;
  for (const char *word = words + strlen(words) + 1; word < end; word += strlen(word) + 1) {
    if (*word != '-') return word;
    if (!word[1]) return NULL;
    const char *letter = word[1] == '-' ? NULL : strpbrk(word, "cmWX");
    if (!letter) continue;
    if (*letter == 'c') return NULL;
    word = letter[1] ? letter + 1 : letter + 2;  // its value
    *is_module = *letter == 'm';
    if (word >= end) return NULL;
    if (*is_module) return word;
  }
  return NULL;
}

// `words` is as in /proc/PID/cmdline, with a NUL at words[length].
static inline void command_line_conceal(const char *words, size_t length, char *out, size_t size) {
  const char *end = words + length;
  bool is_module = false;
  // A process that sets its title has the whole line in the first word.
  size_t program = access(words, F_OK) == 0 ? strlen(words) : strcspn(words, " ");
  const char *script = words[program] ? NULL : command_line_script(words, end, &is_module);
  const char *gap = !script ? "" : is_module ? " -m " : " ";
  snprintf(out, size - ARGUMENTS_NOTE_LENGTH, "%.*s%s%s", (int)program, words, gap,
           script ? script : "");
  const char *rest = script ? script + strlen(script) : words + program;
  if (rest + 1 >= end) return;
#ifndef __clang_analyzer__  // it takes xxHash's own test for NULL as a sign that `rest` may be that
  size_t rest_length = (size_t)(end - rest) - !end[-1];
  snprintf(out + strlen(out), ARGUMENTS_NOTE_LENGTH + 1, ARGUMENTS_MARK "%08x]",
           XXH32(rest, rest_length, 0));
#endif
}

// For a line read from a log, in place: the first logs kept it whole, joined by spaces.
static inline void command_line_conceal_stored(char *line, size_t size) {
  char words[4096];
  size_t length = strnlen(line, (size < sizeof words ? size : sizeof words) - 1);
  line[length] = 0;
  if (strstr(line, ARGUMENTS_MARK) || access(line, F_OK) == 0) return;
  for (size_t i = 0; i <= length; i++) words[i] = line[i] == ' ' ? 0 : line[i];
  command_line_conceal(words, length, line, size);
}
