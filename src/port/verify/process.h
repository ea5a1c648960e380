// Runs another program with a time limit, and keeps what it prints.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
  // Set by the caller. Pointers are borrowed and may be NULL.
  const char *folder, *input;
  char **environment;
  double seconds;
  // Set by process_run().
  GString *out, *err;
  int status;   // as from waitpid()
  double took;  // seconds, less those for which it waited for a core
  bool timed_out, flooded;
  char *spawn_error;
} Process;

// Whatever the program started ends with it.
void process_run(Process *process, const char *const *command);
bool process_succeeded(const Process *process);
// Whether it ended by itself, with whatever exit status.
bool process_exited(const Process *process);
// "WHO crashed (Segmentation fault)"; for a compiler, its first error.
char *process_describe(const Process *process, const char *who);
void process_clear(Process *process);

// A NULL-terminated list of owned words.
GPtrArray *command_new(void);
void command_add(GPtrArray *command, ...) G_GNUC_NULL_TERMINATED;
// Splits as a shell would, with no expansion. `line` may be NULL.
bool command_add_line(GPtrArray *command, const char *line, GError **error);
#define COMMAND_WORDS(command) ((const char *const *)(command)->pdata)

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Process, process_clear)
