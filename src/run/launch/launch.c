#include "run/launch/launch.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "log/settings.h"
#include "report/error.h"
#include "run/launch/children.h"

// How long a child that outlives the program may go without a CUDA call. Importing PyTorch takes
// some seconds.
enum { QUIET_S = 10, QUIET_AFTER_FAILURE_S = 1 };

// All that would end this process, and the program with it, but for those of its own crash. The
// real-time signals come on top.
static const int FORWARDED[] = {SIGHUP,    SIGINT,  SIGQUIT, SIGABRT,   SIGUSR1, SIGUSR2,
                                SIGPIPE,   SIGALRM, SIGTERM, SIGSTKFLT, SIGXCPU, SIGXFSZ,
                                SIGVTALRM, SIGPROF, SIGIO,   SIGPWR};

// What this process inherited, for the program to inherit in turn.
static sigset_t original_mask, originally_ignored;
static bool holding_signals;

// In a build folder it is below the command; once installed, beside its bin/.
static char *find_probe(GError **error) {
  g_autofree char *self = g_file_read_link("/proc/self/exe", error);
  if (!self) return NULL;
  g_autofree char *folder = g_path_get_dirname(self);
  char *path = g_canonicalize_filename("lib/gpuguard/libgpuguard-probe.so", folder);
  if (access(path, R_OK) == 0) return path;
  g_free(path);
  path = g_canonicalize_filename("../lib/gpuguard/libgpuguard-probe.so", folder);
  if (access(path, R_OK) == 0) return path;
  error_set(error, "cannot read the probe, %s: %s", path, g_strerror(errno));
  g_free(path);
  return NULL;
}

static bool link_in(const char *folder, const char *name, const char *target, GError **error) {
  g_autofree char *path = g_build_filename(folder, name, NULL);
  return symlink(target, path) == 0 ||
         error_set(error, "cannot make %s: %s", path, g_strerror(errno));
}

#define DETOUR_LINK "logs"

static bool suits_the_loader(const char *path) {
  return !strpbrk(path, " :;$");
}

static bool make_folder(const LaunchOptions *options, Launch *launch, GError **error) {
  if (!folder_claim(&launch->folder, options->keep_in, error)) return false;
  if (suits_the_loader(launch->folder.path)) return true;
  if (!suits_the_loader(g_get_tmp_dir()) || launch->folder.temporary) {
    return error_set(
        error, "the loader can't use %s: choose a TMPDIR without a space, colon, semicolon or $",
        launch->folder.path);
  }
  return folder_claim(&launch->detour, NULL, error) &&
         link_in(launch->detour.path, DETOUR_LINK, launch->folder.path, error);
}

static bool prepare_folder(const LaunchOptions *options, Launch *launch, GError **error) {
  g_autofree char *driver = find_driver(error);
  g_autofree char *probe = driver ? find_probe(error) : NULL;
  if (!probe || !make_folder(options, launch, error)) return false;
  g_autofree char *settings = g_build_filename(launch->folder.path, SETTINGS_FILE, NULL);
  return link_in(launch->folder.path, DRIVER_LINK, driver, error) &&
         link_in(launch->folder.path, PROBE_LINK, probe, error) &&
         link_in(launch->folder.path, "libcuda.so", probe, error) &&
         g_file_set_contents_full(settings, options->settings->str, -1, G_FILE_SET_CONTENTS_NONE,
                                  0666, error);
}

static char **prepend(char **environment, const char *name, const char *value) {
  const char *old = g_environ_getenv(environment, name);
  g_autofree char *joined = g_strjoin(":", value, old && *old ? old : NULL, NULL);
  return g_environ_setenv(environment, name, joined, TRUE);
}

// Both loader variables are set: an RPATH beats the library path, and programs reset either one.
static char **program_environment(const LaunchOptions *options, const Launch *launch) {
  g_autofree char *folder = launch->detour.path
                                ? g_build_filename(launch->detour.path, DETOUR_LINK, NULL)
                                : g_strdup(launch->folder.path);
  g_autofree char *probe = g_build_filename(folder, PROBE_LINK, NULL);
  char **environment = g_get_environ();
  if (options->preload) environment = prepend(environment, "LD_PRELOAD", options->preload);
  environment = prepend(environment, "LD_PRELOAD", probe);
  environment = prepend(environment, "LD_LIBRARY_PATH", folder);
  // A program built with AddressSanitizer refuses to start behind any preloaded library.
  environment = prepend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
  environment = g_environ_setenv(environment, "NVTX_INJECTION64_PATH", probe, FALSE);
  return g_environ_setenv(environment, PROBE_VARIABLE, probe, TRUE);
}

static sigset_t held_signals(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  for (size_t i = 0; i < G_N_ELEMENTS(FORWARDED); i++) sigaddset(&signals, FORWARDED[i]);
  for (int number = SIGRTMIN; number <= SIGRTMAX; number++) sigaddset(&signals, number);
  return signals;
}

static bool is_for_program(const siginfo_t *info) {
  int number = info->si_signo;
  // A write to a closed pipe, or past a limit, signals its own process.
  if (info->si_code == SI_USER && info->si_pid == getpid()) return false;
  // The terminal sends Ctrl-C to the program itself, which also has its own limit on CPU time.
  return info->si_code != SI_KERNEL || (number != SIGINT && number != SIGQUIT && number != SIGXCPU);
}

static void hold_signals(void) {
  sigemptyset(&originally_ignored);
  for (int number = 1; number < SIGRTMIN; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) {
      sigaddset(&originally_ignored, number);
    }
  }
  signal(SIGCHLD, SIG_DFL);
  sigset_t signals = held_signals();
  sigprocmask(SIG_BLOCK, &signals, &original_mask);
  holding_signals = true;
}

static void release_signals(void) {
  if (!holding_signals) return;
  holding_signals = false;
  sigset_t signals = held_signals();
  while (sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0) continue;
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

static void set_up_child(G_GNUC_UNUSED void *data) {
  // SIGKILL can't be caught and passed on.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int number = 1; number < SIGRTMIN; number++) {
    if (sigismember(&originally_ignored, number) == 1) signal(number, SIG_IGN);
  }
  sigprocmask(SIG_SETMASK, &original_mask, NULL);
}

static void wait_for(pid_t child, Launch *launch) {
  Witness *witness = &launch->witness;
  sigset_t signals = held_signals();
  int status = 0;
  for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) >= 0 && ended != child;) {
    if (ended && ended == witness->pid) witness->pid = 0;
    if (ended) continue;  // an adopted one
    siginfo_t info;
    int number = sigtimedwait(&signals, &info, &(struct timespec){.tv_sec = 1});
    if (number < 0 && errno == EAGAIN) witness_forget(witness);
    if (number < 0 || number == SIGCHLD) continue;
    bool shared = witness_got_too(witness, number) && getpgid(child) == getpgrp();
    if (!shared && is_for_program(&info)) kill(child, number);
  }
  witness_end(witness);
  launch->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  launch->status = launch->signal ? 128 + launch->signal : WEXITSTATUS(status);
}

// Lies in the folder until the program and its children have ended well. After a failure, it holds
// the status.
static char *unfinished_mark(const char *folder) {
  return g_build_filename(folder, "unfinished", NULL);
}

bool launch_left_unfinished(const char *folder) {
  g_autofree char *mark = unfinished_mark(folder);
  return g_file_test(mark, G_FILE_TEST_EXISTS);
}

int launch_left_status(const char *folder) {
  g_autofree char *mark = unfinished_mark(folder), *text = NULL;
  gint64 status = 0;
  if (g_file_test(mark, G_FILE_TEST_IS_REGULAR) && g_file_get_contents(mark, &text, NULL, NULL))
    g_ascii_string_to_signed(text, 10, 0, 255, &status, NULL);
  return (int)status;
}

bool launch_start(const LaunchOptions *options, Launch *launch, GError **error) {
  hold_signals();
  if (!prepare_folder(options, launch, error)) return false;
  g_autofree char *mark = unfinished_mark(launch->folder.path);
  if (!g_file_set_contents(mark, "", 0, error)) return false;
  g_auto(GStrv) environment = program_environment(options, launch);
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  g_strv_builder_add(builder, options->executable ? options->executable : options->command[0]);
  g_strv_builder_addv(builder, (const char **)options->command);
  g_auto(GStrv) arguments = g_strv_builder_end(builder);
  GSpawnFlags flags = G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                      G_SPAWN_CHILD_INHERITS_STDIN | G_SPAWN_LEAVE_DESCRIPTORS_OPEN;
  if (options->waits_for_children) children_adopt();
  if (!g_spawn_async(NULL, arguments, environment, flags, set_up_child, NULL, &launch->child,
                     error)) {
    folder_empty(&launch->folder);
    return false;
  }
  // After the program: a signal that came before that is one to pass on.
  sigset_t signals = held_signals();
  launch->witness = witness_start(&signals);
  return true;
}

void launch_wait(const LaunchOptions *options, Launch *launch) {
  wait_for(launch->child, launch);
  if (options->waits_for_children) {
    sigset_t signals = held_signals();
    launch->still_running = children_wait(
        launch->folder.path, launch->status ? QUIET_AFTER_FAILURE_S : QUIET_S, &signals);
  }
  g_autofree char *mark = unfinished_mark(launch->folder.path);
  if (!launch->status && !(launch->still_running && launch->still_running->len)) remove(mark);
  g_autofree char *status = g_strdup_printf("%d", launch->status);
  if (launch->status) g_file_set_contents(mark, status, -1, NULL);
}

void launch_clear(Launch *launch) {
  folder_release(&launch->folder);
  folder_release(&launch->detour);
  g_clear_pointer(&launch->still_running, g_ptr_array_unref);
  release_signals();
}
