#include "run/follow/watch.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>

#include "run/follow/follower.h"
#include "run/profile/result_file.h"

enum { TICK_US = 250 * 1000 };

struct Watch {
  WatchOptions options;
  GPtrArray *followers;
  GPtrArray *names;  // of their logs
  GHashTable *known;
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
    Follower *follower = follower_open(path, watch->options.fold, &why);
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

static void *keep_watching(void *data) {
  Watch *watch = data;
  const GArray *observers = watch->options.observers;
  while (!stops_within(watch, TICK_US)) {
    find_logs(watch, NULL);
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
  Job *job = job_new();
  find_logs(watch, job->lost);
  for (guint i = 0; i < watch->followers->len; i++) {
    g_autoptr(Follower) follower = watch->followers->pdata[i];
    Result *result = follower_finish(follower);
    g_ptr_array_add(job->results, result);
    const char *log = watch->names->pdata[i];
    g_autofree char *path =
        g_strdup_printf("%.*s" PROFILE_SUFFIX, (int)(strlen(log) - strlen(LOG_SUFFIX)), log);
    if (watch->options.keeps && result_save_details(result, path, NULL))
      result_save(result, path, NULL);
  }
  job_sort(job);
  sem_destroy(&watch->stop);
  g_ptr_array_unref(watch->followers);
  g_ptr_array_unref(watch->names);
  g_hash_table_unref(watch->known);
  g_free(watch);
  return job;
}

static Job *job_of(Watch *watch, Result *(*result_of)(Follower *follower)) {
  Job *job = job_new();
  job->unfinished = true;
  for (guint i = 0; i < watch->followers->len; i++)
    g_ptr_array_add(job->results, result_of(watch->followers->pdata[i]));
  job_sort(job);
  return job;
}

Job *watch_totals(Watch *watch) {
  return job_of(watch, follower_so_far);
}

Job *watch_recent(Watch *watch) {
  return job_of(watch, follower_recent);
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
