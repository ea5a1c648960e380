#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>

#include "shared.h"

// The line is still in the stream's buffer when the last thread ends.
static void finish(void) {
  use_the_driver();
  puts("finished");
}

SCENARIO(main_thread_ends_last) {
  finish();
  pthread_exit(NULL);
}

static pthread_t main_thread;

static void outlive_main(void) {
  CHECK(pthread_join(main_thread, NULL));
  on_another_thread(use_the_driver);
  on_another_thread(finish);
}

SCENARIO(main_thread_ends_first) {
  use_the_driver();
  main_thread = pthread_self();
  start_thread(outlive_main);
  pthread_exit(NULL);
}

static void fork_and_return(void) {
  pid_t child = fork();
  if (child) {
    reap(child);
  } else {
    end_a_hang();
    finish();
  }
}

SCENARIO(a_childs_only_thread_returns) {
  use_the_driver();
  on_another_thread(fork_and_return);
}

// None of these calls is a cancellation point.
static void work_with_a_cancel_pending(void) {
  pthread_cancel(pthread_self());
  start_cuda();
  use_the_driver();
  REPEAT(step, 10000) launch_spin(stream, 0);
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
  puts("finished");
}

SCENARIO(cold_cancel_is_pending) {
  on_another_thread(work_with_a_cancel_pending);
  use_the_driver();
}

static void be_cancelled_in_a_wait(void) {
  launch_spin(other_stream, 100000000000);
  pthread_cancel(pthread_self());
  CHECK(cuStreamSynchronize(other_stream));
}

SCENARIO(is_cancelled_in_a_wait) {
  on_another_thread(be_cancelled_in_a_wait);
  finish();
}

static void work_and_sleep(void) {
  start_cuda();
  REPEAT(step, 20) {
    use_the_driver();
    usleep(2000);
  }
}

SCENARIO(cold_all_stacks_are_small) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  CHECK(pthread_attr_setstacksize(&small, 16 * 1024));
  CHECK(pthread_setattr_default_np(&small));
  on_another_thread(work_and_sleep);
}

static void launch_once(void) {
  launch_spin(stream, 0);
}

SCENARIO(many_short_threads) {
  REPEAT(round, 500) on_another_thread(launch_once);
}

// The probe's thread takes its name once it has seen to its descriptors. 0 until then.
static long find_sampler(void) {
  DIR *threads = opendir("/proc/self/task");
  long found = 0;
  for (const struct dirent *entry; (entry = readdir(threads));) {
    char path[300], name[16] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", entry->d_name);
    int file = open(path, O_RDONLY);
    if (read(file, name, sizeof name - 1) > 0 && strcmp(name, "gpuguard\n") == 0)
      found = strtol(entry->d_name, NULL, 10);
    close(file);
  }
  closedir(threads);
  return found;
}

// Without close_range(), as before Linux 5.9.
SCENARIO(has_its_descriptors_to_itself) {
  enum { CLOSE_RANGE = 436, OWN = 100, NOT_HERE = 77 };
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLOSE_RANGE, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  if (unshare(CLONE_FILES) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}))
    exit(NOT_HERE);
  CHECK(dup2(STDOUT_FILENO, OWN) != OWN);
  launch_spin(stream, 0);
  long sampler = 0;
  while (is_watched() && !(sampler = find_sampler())) usleep(1000);
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%ld/fd/%d", sampler, OWN);
  CHECK(access(path, F_OK) == 0);
  puts("finished");
}

// Another thread's getenv() would read what setenv() frees.
static _Atomic bool only_main_may_ask;

__attribute__((visibility("default"))) char *getenv(const char *name) {
  if (only_main_may_ask && gettid() != getpid()) abort();
  size_t length = strlen(name);
  for (char **entry = environ; *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  return NULL;
}

SCENARIO(has_its_environment_to_itself) {
  only_main_may_ask = true;
  launch_spin(stream, 0);
  usleep(1300000);  // --hang looks once a second
}
