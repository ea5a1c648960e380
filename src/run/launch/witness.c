#include "run/launch/witness.h"

#include <glib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void block(void *signals) {
  sigprocmask(SIG_BLOCK, signals, NULL);
}

// It is another program, so that a signal by the name "gpuguard" misses it. It ends with its input.
Witness witness_start(const sigset_t *signals) {
  Witness witness = {.input = -1, .signals = *signals};
  GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL |
                      G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
  if (!g_spawn_async_with_pipes("/", (char *[]){"/bin/cat", NULL}, (char *[]){NULL}, flags, block,
                                &witness.signals, &witness.pid, &witness.input, NULL, NULL, NULL))
    witness.pid = 0;
  return witness;
}

void witness_end(Witness *witness) {
  if (witness->input >= 0) close(witness->input);
  if (witness->pid && kill(witness->pid, SIGKILL) == 0) waitpid(witness->pid, NULL, 0);
  witness->pid = 0;
  witness->input = -1;
}

static uint64_t pending_in(const Witness *witness) {
  static const char field[] = "\nShdPnd:";
  g_autofree char *path = g_strdup_printf("/proc/%d/status", witness->pid), *text = NULL;
  const char *line =
      witness->pid && g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, field) : NULL;
  return line ? g_ascii_strtoull(line + strlen(field), NULL, 16) : 0;
}

// A blocked signal stays pending, so only a new witness can show the next one.
static void collect(Witness *witness) {
  if (!pending_in(witness)) return;
  Witness next = witness_start(&witness->signals);
  next.got = witness->got | pending_in(witness);
  witness_end(witness);
  *witness = next;
}

bool witness_got_too(Witness *witness, int number) {
  enum { LOOKS = 20, PAUSE_US = 5000 };
  uint64_t bit = UINT64_C(1) << (number - 1);
  for (int look = 0; witness->pid && look < LOOKS && !(witness->got & bit); look++) {
    if (look) g_usleep(PAUSE_US);
    collect(witness);
  }
  bool got = witness->got & bit;
  witness->got &= ~bit;
  return got;
}

void witness_forget(Witness *witness) {
  witness->got = 0;
  collect(witness);
}
