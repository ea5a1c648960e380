#include "run/follow/watch.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "run/follow/follower.h"
#include "run/profile/retire.h"

enum { TICK_US = 250 * 1000, LOOK_US = 50 * 1000 };

struct Watch {
  WatchOptions options;
  GPtrArray *followers;
  GPtrArray *names;  // of their logs
  GHashTable *known;
  Job *ended;           // the processes that are no longer followed
  GArray *recent_ends;  // of uint64_t: when the last of them were found to have ended
  bool window_over;
  pthread_t thread;
  bool has_thread;
  sem_t stop;
};

// A log may not have its header yet, so a failure counts only at the end.
static void find_logs(Watch *watch, GPtrArray *lost) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GDir) listing = g_dir_open(watch->options.folder, 0, &error);
  if (!listing && lost) g_ptr_array_add(lost, g_strdup(error->message));
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    if (!g_str_has_suffix(name, LOG_SUFFIX) || g_hash_table_contains(watch->known, name)) continue;
    g_autofree char *path = g_build_filename(watch->options.folder, name, NULL);
    g_autoptr(GError) why = NULL;
    Follower *follower = follower_open(
        path, watch->options.fold, watch->options.keeps ? FOLLOW_AND_KEEP : FOLLOW_AND_DROP, &why);
    if (!follower && lost) g_ptr_array_add(lost, g_strdup(why->message));
    if (!follower) continue;
    g_hash_table_add(watch->known, g_strdup(name));
    g_ptr_array_add(watch->followers, follower);
    g_ptr_array_add(watch->names, g_steal_pointer(&path));
  }
}

static bool stops_within(Watch *watch, gint64 us) {
  us += g_get_real_time();
  struct timespec until = {us / G_USEC_PER_SEC, us % G_USEC_PER_SEC * 1000};
  return sem_timedwait(&watch->stop, &until) == 0;
}

// A job may start any number of processes, so what each leaves in a temporary folder goes with it.
static void remove_files(const Watch *watch, const char *log, int pid) {
  g_autofree char *stem = g_path_get_basename(log), *code = g_strdup_printf("%d-", pid);
  stem[strlen(stem) - strlen(LOG_SUFFIX) + 1] = '\0';
  for (guint i = 0; i < watch->followers->len; i++)
    if (g_str_has_prefix(strrchr(watch->names->pdata[i], '/') + 1, code)) *code = '/';
  g_autoptr(GDir) listing = g_dir_open(watch->options.folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(watch->options.folder, name, NULL);
    if (g_str_has_prefix(name, stem) ||
        (g_str_has_prefix(name, code) && g_str_has_suffix(name, IMAGE_SUFFIX)))
      unlink(path);
  }
}

// Observers must see a process's last figures, and show it for a minute.
static void retire_old(Watch *watch) {
  GArray *ends = watch->recent_ends;
  uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
  if (watch->options.observers->len) g_array_append_val(ends, now_ns);
  while (ends->len && !time_is_recent(g_array_index(ends, uint64_t, 0)))
    g_array_remove_index(ends, 0);
  job_retire(watch->ended, ends->len, false);
}

static void finish_process(Watch *watch, guint index, bool remove) {
  g_autoptr(Follower) follower = g_ptr_array_steal_index(watch->followers, index);
  g_autofree char *log = g_ptr_array_steal_index(watch->names, index);
  Result *result = follower_finish(follower);
  g_ptr_array_add(watch->ended->results, result);
  if (remove) remove_files(watch, log, result->pid);
  if (remove && access(log, F_OK) != 0) g_hash_table_remove(watch->known, strrchr(log, '/') + 1);
  retire_old(watch);
}

static void finish_all(Watch *watch) {
  find_logs(watch, watch->ended->lost);
  while (watch->followers->len) finish_process(watch, 0, false);
  job_sort(watch->ended);
}

// A call is logged when it returns, so the last ones of the window get a moment.
static void end_window_if_due(Watch *watch) {
  enum { GRACE_NS = 100 * 1000 * 1000 };
  uint64_t until_ns = watch->options.fold->until_ns;
  if (!until_ns || watch->window_over ||
      (uint64_t)g_get_monotonic_time() * 1000 < until_ns + GRACE_NS)
    return;
  find_logs(watch, NULL);
  for (guint i = 0; i < watch->followers->len; i++)
    follower_close_window(watch->followers->pdata[i]);
  finish_all(watch);
  watch->window_over = true;
  watch->options.window_over(watch->options.data, watch->ended);
}

// Returns whether more may be due at once.
static bool fold_what_is_due(Watch *watch) {
  bool worked = false;
  if (!watch->window_over) find_logs(watch, NULL);
  for (guint i = watch->followers->len; i-- > 0;) {
    if (follower_work(watch->followers->pdata[i]))
      worked = true;
    else if (follower_writer_is_gone(watch->followers->pdata[i]))
      finish_process(watch, i, !watch->options.keeps);
    else
      follower_keep_up(watch->followers->pdata[i]);
  }
  return worked;
}

static void *keep_watching(void *data) {
  Watch *watch = data;
  const GArray *observers = watch->options.observers;
  gint64 next_tick = 0;
  for (bool worked = false; !stops_within(watch, worked ? 0 : LOOK_US);) {
    worked = fold_what_is_due(watch);
    end_window_if_due(watch);
    if (g_get_monotonic_time() < next_tick) continue;
    next_tick = g_get_monotonic_time() + TICK_US;
    for (guint i = 0; i < observers->len; i++) {
      const Observer *observer = &g_array_index(observers, Observer, i);
      observer->tick(observer->data, watch);
    }
  }
  return NULL;
}

Watch *watch_start(WatchOptions options) {
  Watch *watch = g_new(Watch, 1);
  *watch = (Watch){options, g_ptr_array_new(), g_ptr_array_new_with_free_func(g_free),
                   .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
  watch->ended = job_new();
  watch->recent_ends = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  g_ptr_array_add(watch->ended->folders, g_strdup(options.folder));
  sem_init(&watch->stop, 0, 0);
  // Signals are for the thread that passes them on to the program.
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  watch->has_thread = pthread_create(&watch->thread, NULL, keep_watching, watch) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return watch;
}

Job *watch_finish(Watch *watch) {
  sem_post(&watch->stop);
  if (watch->has_thread) pthread_join(watch->thread, NULL);
  if (watch->window_over)
    g_clear_pointer(&watch->ended, job_free);
  else
    finish_all(watch);
  Job *job = watch->ended;
  sem_destroy(&watch->stop);
  g_ptr_array_unref(watch->followers);
  g_ptr_array_unref(watch->names);
  g_hash_table_unref(watch->known);
  g_array_unref(watch->recent_ends);
  g_free(watch);
  return job;
}

static Job *job_of(Watch *watch, bool recent) {
  Job *job = job_new();
  job->unfinished = true;
  for (guint i = 0; i < watch->followers->len; i++) {
    Follower *follower = watch->followers->pdata[i];
    g_ptr_array_add(job->results, recent ? follower_recent(follower) : follower_so_far(follower));
  }
  for (guint i = 0; i < watch->ended->results->len; i++) {
    const Result *ended = job_result(watch->ended, i);
    if (ended->retired || (recent && !time_is_recent(ended->end_ns))) continue;
    Result *copy = result_new();
    result_add(copy, ended);
    g_ptr_array_add(job->results, copy);
  }
  job_sort(job);
  return job;
}

Job *watch_totals(Watch *watch) {
  return job_of(watch, false);
}

Job *watch_recent(Watch *watch) {
  return job_of(watch, true);
}

guint watch_process_count(const Watch *watch) {
  return watch->followers->len;
}

const Process *watch_tail(Watch *watch, guint process) {
  return follower_tail(watch->followers->pdata[process]);
}

const char *watch_folder(const Watch *watch) {
  return watch->options.folder;
}
