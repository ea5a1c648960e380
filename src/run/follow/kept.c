#include "run/follow/kept.h"

#include <string.h>

#include "run/follow/follower.h"
#include "run/launch/launch.h"
#include "run/profile/result_file.h"

// `stem` is the path without its suffix.
static Result *read_process(const char *stem, const FoldOptions *options, Preference preference,
                            GError **error) {
  g_autofree char *log = g_strconcat(stem, LOG_SUFFIX, NULL);
  g_autofree char *profile = g_strconcat(stem, PROFILE_SUFFIX, NULL);
  if (!g_file_test(log, G_FILE_TEST_EXISTS) ||
      (preference == PREFER_PROFILES && g_file_test(profile, G_FILE_TEST_EXISTS)))
    return result_load(profile, error);
  g_autoptr(Follower) follower = follower_open(log, options, error);
  return follower ? follower_finish(follower) : NULL;
}

static char *stem_of(const char *folder, const char *name) {
  const char *suffix = strrchr(name, '.');
  if (!suffix || (strcmp(suffix, LOG_SUFFIX) != 0 && strcmp(suffix, PROFILE_SUFFIX) != 0))
    return NULL;
  return g_strdup_printf("%s/%.*s", folder, (int)(suffix - name), name);
}

Job *job_read(const char *folder, const FoldOptions *options, Preference preference,
              GError **error) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
  if (!listing) return NULL;
  Job *job = job_new();
  job->unfinished = launch_left_unfinished(folder);
  g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (const char *name; (name = g_dir_read_name(listing));) {
    char *stem = stem_of(folder, name);
    if (!stem || !g_hash_table_add(stems, stem)) continue;
    g_autoptr(GError) why = NULL;
    Result *result = read_process(stem, options, preference, &why);
    if (result)
      g_ptr_array_add(job->results, result);
    else
      g_ptr_array_add(job->lost, g_strdup(why->message));
  }
  job_sort(job);
  return job;
}
