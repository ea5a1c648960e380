#include "port/verify/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_OUTPUT = 64 << 20, CHECK_EVERY_MS = 20 };

static void prepare_child(void *unused) {
  (void)unused;
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

static bool has_ended(GPid child) {
  siginfo_t info = {0};
  return waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

// Returns whether anything came.
static bool read_some(struct pollfd pipes[2], GString *texts[2], int milliseconds) {
  if (poll(pipes, 2, milliseconds) <= 0) return false;
  for (int i = 0; i < 2; i++) {
    char buffer[65536];
    ssize_t size = pipes[i].revents ? read(pipes[i].fd, buffer, sizeof buffer) : -1;
    if (size > 0) g_string_append_len(texts[i], buffer, size);
    if (size == 0) pipes[i].fd = -1;
  }
  return true;
}

// How long the program has waited for a core. A busy machine must not make it look hung.
static gint64 microseconds_queued(GPid child) {
  g_autofree char *path = g_strdup_printf("/proc/%d/schedstat", child), *text = NULL;
  const char *second = g_file_get_contents(path, &text, NULL, NULL) ? strchr(text, ' ') : NULL;
  return second ? g_ascii_strtoll(second, NULL, 10) / 1000 : 0;
}

static void collect(Process *process, GPid child, int out, int err) {
  struct pollfd pipes[2] = {{out, POLLIN, 0}, {err, POLLIN, 0}};
  GString *texts[2] = {process->out, process->err};
  gint64 start = g_get_monotonic_time();
  while (!process->timed_out && !process->flooded) {
    bool ended = has_ended(child), closed = pipes[0].fd < 0 && pipes[1].fd < 0;
    if (!read_some(pipes, texts, ended ? 0 : closed ? 1 : CHECK_EVERY_MS) && ended) break;
    process->took =
        (double)(g_get_monotonic_time() - start - microseconds_queued(child)) / G_USEC_PER_SEC;
    process->timed_out = process->took > process->seconds;
    process->flooded = process->out->len + process->err->len > MOST_OUTPUT;
  }
  kill(-child, SIGKILL);
  waitpid(child, &process->status, 0);
  close(out);
  close(err);
}

void process_run(Process *process, const char *const *command) {
  process_clear(process);
  process->out = g_string_new("");
  process->err = g_string_new("");
  int input = open(process->input ?: "/dev/null", O_RDONLY | O_CLOEXEC), out, err;
  g_autoptr(GError) error = NULL;
  GPid child;
  if (g_spawn_async_with_pipes_and_fds(
          process->folder, command, (const char *const *)process->environment,
          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, prepare_child, NULL, input, -1, -1, NULL,
          NULL, 0, &child, NULL, &out, &err, &error)) {
    collect(process, child, out, err);
  } else {
    process->spawn_error = g_strdup(error->message);
  }
  if (input >= 0) close(input);
}

bool process_exited(const Process *process) {
  return !process->spawn_error && !process->timed_out && !process->flooded &&
         WIFEXITED(process->status);
}

bool process_succeeded(const Process *process) {
  return process_exited(process) && WEXITSTATUS(process->status) == 0;
}

static char *first_error_line(const char *text) {
  const char *at = strstr(text, "undefined reference") ?: strstr(text, "error:") ?: text;
  while (at > text && at[-1] != '\n') at--;
  if (g_str_has_prefix(at, "./")) at += 2;
  return g_strndup(at, MIN(strcspn(at, "\n"), 400));
}

char *process_describe(const Process *process, const char *who) {
  if (process->spawn_error)
    return g_strdup_printf("%s could not start: %s", who, process->spawn_error);
  if (process->timed_out)
    return g_strdup_printf("%s hung: it was stopped at the time limit of %g s", who,
                           process->seconds);
  if (process->flooded) return g_strdup_printf("%s printed more than the limit of 64 MiB", who);
  g_autofree char *line = first_error_line(process->err->str);
  if (WIFSIGNALED(process->status)) {
    return g_strdup_printf("%s crashed (%s)%s%s", who, g_strsignal(WTERMSIG(process->status)),
                           *line ? ": " : "", line);
  }
  if (strstr(line, "error:") || strstr(line, "undefined reference"))
    return g_strdup_printf("%s: %s", who, line);
  return g_strdup_printf("%s exited with status %d%s%s", who, WEXITSTATUS(process->status),
                         *line ? ": " : "", line);
}

void process_clear(Process *process) {
  if (process->out) g_string_free(process->out, TRUE);
  if (process->err) g_string_free(process->err, TRUE);
  g_free(process->spawn_error);
  *process =
      (Process){process->folder, process->input, process->environment, .seconds = process->seconds};
}

GPtrArray *command_new(void) {
  return g_ptr_array_new_null_terminated(16, g_free, TRUE);
}

void command_add(GPtrArray *command, ...) {
  va_list words;
  va_start(words, command);
  for (const char *word; (word = va_arg(words, const char *));)
    g_ptr_array_add(command, g_strdup(word));
  va_end(words);
}

bool command_add_line(GPtrArray *command, const char *line, GError **error) {
  g_auto(GStrv) words = NULL;
  if (!line || !*line) return true;
  if (!g_shell_parse_argv(line, NULL, &words, error)) return false;
  for (char **word = words; *word; word++) command_add(command, *word, NULL);
  return true;
}
