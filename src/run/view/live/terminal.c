// The panel lies below a scrolling region, in which the program goes on writing to the terminal
// itself: nothing is relayed, so its progress bars, keys and signals are as they were. Each drawing
// is one write, which puts the cursor back. A small process waits for this one to end, and gives
// the rows back if it was killed.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/view/live/live.h"

#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
#define WHOLE_SCREEN SAVE_CURSOR "\033[r" RESTORE_CURSOR
#define GIVE_BACK WHOLE_SCREEN "\033[J"

enum { MOST_ROWS = 7, FEWEST_ROWS = 3, SHARE = 3 };

struct Terminal {
  struct winsize size;
  int guard_pipe;
  pid_t guard;
  struct sigaction old_stop;
};

static atomic_bool holds_rows;

static void send_text(const char *text, size_t size) {
  while (write(STDERR_FILENO, text, size) < 0 && errno == EINTR) continue;
}

static bool is_foreground(void) {
  pid_t group = tcgetpgrp(STDERR_FILENO);
  return group < 0 || group == getpgrp();
}

static guint rows_in(struct winsize size) {
  guint rows = MIN(size.ws_row / SHARE, MOST_ROWS);
  return rows < FEWEST_ROWS ? 0 : rows;
}

// After Ctrl-Z the shell has the whole screen. The next drawing takes the rows again.
static void on_stop(int number) {
  int saved_errno = errno;
  if (atomic_exchange(&holds_rows, false)) send_text(GIVE_BACK, strlen(GIVE_BACK));
  struct sigaction own;
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &own);
  raise(number);
  sigaction(number, &own, NULL);
  errno = saved_errno;
}

static G_NORETURN void guard(int pipe_end) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, NULL);
  dup2(pipe_end, STDIN_FILENO);
  close(STDOUT_FILENO);
  for (int file = STDERR_FILENO + 1; file <= pipe_end + 1; file++) close(file);
  char done = 0;
  if (read(STDIN_FILENO, &done, 1) == 0) send_text(GIVE_BACK, strlen(GIVE_BACK));
  _exit(0);
}

Terminal *terminal_open(void) {
  const char *kind = g_getenv("TERM");
  struct winsize size;
  int ends[2];
  if (!kind || !*kind || strcmp(kind, "dumb") == 0 ||
      ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || !rows_in(size) || pipe2(ends, O_CLOEXEC) != 0)
    return NULL;
  Terminal *terminal = g_new(Terminal, 1);
  *terminal = (Terminal){size, ends[1], .guard = fork()};
  if (!terminal->guard) {
    close(ends[1]);
    guard(ends[0]);
  }
  close(ends[0]);
  sigaction(SIGTSTP, NULL, &terminal->old_stop);
  if (terminal->old_stop.sa_handler == SIG_DFL)
    sigaction(SIGTSTP,
              &(struct sigaction){.sa_handler = on_stop, .sa_flags = SA_RESTART | SA_NODEFER},
              NULL);
  return terminal;
}

// A terminal that changes its size forgets the region, and moves the panel's text about.
guint terminal_rows(Terminal *terminal) {
  struct winsize size;
  if (!is_foreground() || ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0) return 0;
  bool resized = size.ws_row != terminal->size.ws_row || size.ws_col != terminal->size.ws_col;
  if (resized && atomic_exchange(&holds_rows, false)) send_text(GIVE_BACK, strlen(GIVE_BACK));
  terminal->size = size;
  return rows_in(size);
}

// The last column stays empty, so that no terminal wraps.
static void append_fitted(GString *out, const char *line, int width, bool filled) {
  for (const char *at = line; *at; at = g_utf8_next_char(at)) {
    int columns = 1 + g_unichar_iswide(g_utf8_get_char(at));
    if (columns + (*g_utf8_next_char(at) != '\0') >= width) {
      if (width-- > 1) g_string_append(out, "…");
      break;
    }
    g_string_append_len(out, at, g_utf8_next_char(at) - at);
    width -= columns;
  }
  if (filled) g_string_append_printf(out, "%*s", MAX(width - 1, 0), "");
}

static void append_panel(GString *out, const Terminal *terminal, const GPtrArray *lines) {
  guint rows = rows_in(terminal->size), above = terminal->size.ws_row - rows;
  for (guint i = 0; i < rows; i++) {
    g_string_append_printf(out, "\033[%u;1H\033[0m\033[2K%s", above + 1 + i, i ? "" : "\033[7m");
    if (lines && i < lines->len) append_fitted(out, lines->pdata[i], terminal->size.ws_col, !i);
  }
  g_string_append(out, "\033[0m");
}

void terminal_draw(Terminal *terminal, const GPtrArray *lines) {
  guint rows = rows_in(terminal->size);
  // After Ctrl-S, a write would wait.
  if (!rows || poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, 0) != 1) return;
  g_autoptr(GString) out = g_string_new("");
  if (!atomic_exchange(&holds_rows, true)) {
    // Unlike a line break, this makes room without moving the cursor from its column.
    for (guint i = 0; i < rows; i++) g_string_append(out, "\033D");
    g_string_append_printf(out, "\033[%uA", rows);
  }
  g_string_append_printf(out, SAVE_CURSOR "\033[1;%ur", terminal->size.ws_row - rows);
  append_panel(out, terminal, lines);
  g_string_append(out, RESTORE_CURSOR);
  send_text(out->str, out->len);
}

void terminal_close(Terminal *terminal) {
  terminal_rows(terminal);
  if (atomic_exchange(&holds_rows, false)) {
    g_autoptr(GString) out = g_string_new(SAVE_CURSOR "\033[r");
    append_panel(out, terminal, NULL);
    g_string_append(out, RESTORE_CURSOR);
    send_text(out->str, out->len);
  }
  sigaction(SIGTSTP, &terminal->old_stop, NULL);
  // Until it is reaped, its number can't be another process's.
  if (terminal->guard > 0 && waitpid(terminal->guard, NULL, WNOHANG) == 0) {
    kill(terminal->guard, SIGKILL);
    waitpid(terminal->guard, NULL, 0);
  }
  close(terminal->guard_pipe);
  g_free(terminal);
}
