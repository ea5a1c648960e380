#include "run/follow/kept.h"

#include <string.h>
#include <sys/stat.h>

#include "log/settings.h"
#include "run/follow/excerpts.h"
#include "run/follow/follower.h"
#include "run/follow/sources.h"
#include "run/launch/launch.h"
#include "run/profile/ranks/ranks.h"
#include "run/profile/result_file.h"
#include "run/profile/retire.h"

typedef struct {
  FoldOptions options;
  Preference preference;
  bool elsewhere;  // its command is on another host, and has not ended
} Reading;

// A reader that starts from a profile doesn't know what is held. The command that watches does.
static Result *with_published_refusal(Result *result, const char *stem) {
  g_autofree char *path = g_strconcat(stem, SO_FAR_SUFFIX, NULL);
  g_autoptr(Result) published = result->out_of_memory ? NULL : result_load(path, NULL);
  if (!published || published->went_on) return result;
  result->out_of_memory = g_steal_pointer(&published->out_of_memory);
  result->out_of_memory_text = published->out_of_memory_text;
  result->went_on = false;
  return result;
}

// `stem` is the path without its suffix.
static Result *read_once(const char *stem, const Reading *reading, GError **error) {
  g_autofree char *log = g_strconcat(stem, LOG_SUFFIX, NULL);
  g_autofree char *path = g_strconcat(stem, PROFILE_SUFFIX, NULL);
  if (!g_file_test(log, G_FILE_TEST_EXISTS)) return result_load(path, error);
  g_autoptr(GError) no_profile = NULL, no_log = NULL;
  g_autoptr(Result) profile =
      g_file_test(path, G_FILE_TEST_EXISTS) ? result_load(path, &no_profile) : NULL;
  if (profile && profile->ended && reading->preference == PREFER_PROFILES)
    return g_steal_pointer(&profile);
  g_autoptr(Follower) follower = follower_open(log, &reading->options, FOLLOW_READ_ONLY, &no_log);
  bool whole = follower && follower_has_whole_log(follower);
  if (whole && (!profile || reading->preference == PREFER_LOGS)) return follower_finish(follower);
  if (!profile && (no_profile || !follower)) {
    g_propagate_error(error, g_error_copy(no_profile ? no_profile : no_log));
    return NULL;
  }
  if (!profile) return follower_finish(follower);
  if (profile->ended || !follower) return g_steal_pointer(&profile);
  result_load_details(profile);
  if (follower_resume(follower, profile)) {
    profile = NULL;
    return with_published_refusal(follower_finish(follower), stem);
  }
  profile->state = LOG_DAMAGED;
  return g_steal_pointer(&profile);
}

// A log's header is mapped, so another host may see it as it was long ago. Once its command is
// dead, the log has more to say.
static Result *read_published(const char *stem) {
  enum { MISSED = 10 };
  g_autofree char *path = g_strconcat(stem, SO_FAR_SUFFIX, NULL);
  g_autofree char *profile = g_strconcat(stem, PROFILE_SUFFIX, NULL);
  struct stat status;
  if (stat(path, &status) != 0 || time(NULL) - status.st_mtime > (time_t)MISSED * SO_FAR_PERIOD_S)
    return NULL;
  Result *result = result_load(path, NULL);
  if (result) result->loaded_from = g_intern_string(profile);
  return result;
}

// The command that is watching may drop a segment before it is read here. Then its profile is
// newer, so this starts again from that, and at last it will do alone.
static Result *read_process(const char *stem, const Reading *reading, GError **error) {
  enum { ATTEMPTS = 5 };
  g_autofree char *path = g_strconcat(stem, PROFILE_SUFFIX, NULL);
  Result *result = reading->elsewhere ? read_published(stem) : NULL;
  for (int attempt = 1; !result; attempt++) {
    if (!(result = read_once(stem, reading, error))) return NULL;
    bool lacks_part = reading->options.unended && result->state == LOG_DAMAGED;
    g_autoptr(Result) newer = lacks_part ? result_load(path, NULL) : NULL;
    if (!newer || newer->bookmark.offset <= result->bookmark.offset) break;
    result_free(result);
    result = attempt < ATTEMPTS ? NULL : g_steal_pointer(&newer);
  }
  if (reading->options.unended) result->ended = false;
  return result;
}

static uint64_t number_setting(const char *settings, const char *name) {
  g_autofree char *start = g_strdup_printf("\n%s=", name);
  const char *line = settings ? strstr(settings, start) : NULL;
  return line ? g_ascii_strtoull(line + strlen(start), NULL, 10) : 0;
}

static Reading reading_for(const char *folder, const FoldOptions *options, Preference preference) {
  Reading reading = {*options, preference, folder_is_open_elsewhere(folder)};
  reading.options.unended = folder_is_open(folder);
  g_autofree char *path = g_build_filename(folder, SETTINGS_FILE, NULL), *settings = NULL;
  if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) g_file_get_contents(path, &settings, NULL, NULL);
  reading.options.stalls_only |= settings && strstr(settings, "\n" SETTING_NO_HOOKS "=");
  reading.options.from_ns = number_setting(settings, SETTING_FROM);
  reading.options.until_ns = number_setting(settings, SETTING_UNTIL);
  return reading;
}

static char *stem_of(const char *folder, const char *name) {
  const char *suffix = strrchr(name, '.');
  if (!suffix || (strcmp(suffix, LOG_SUFFIX) != 0 && strcmp(suffix, PROFILE_SUFFIX) != 0))
    return NULL;
  return g_strdup_printf("%s/%.*s", folder, (int)(suffix - name), name);
}

bool folder_holds_run(const char *folder) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *stem = stem_of(folder, name);
    if (stem || folder_name_is_member(name) || strcmp(name, DRIVER_LINK) == 0) return true;
  }
  return false;
}

static bool read_folder(Job *job, const char *folder, const FoldOptions *options,
                        Preference preference, bool with_members, GError **error) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
  if (!listing) return false;
  job->unfinished |= launch_left_unfinished(folder);
  if (!job->status && (job->status = launch_left_status(folder)))
    job->failed_in = g_intern_string(folder);
  Reading reading = reading_for(folder, options, preference);
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (g_str_has_suffix(name, SOURCE_SUFFIX)) sources_pin_saved(path);
  }
  excerpts_take(folder);
  g_dir_rewind(listing);
  g_autoptr(GHashTable) stems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (const char *name; (name = g_dir_read_name(listing));) {
    g_autoptr(GError) why = NULL;
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (with_members && folder_name_is_member(name) && g_file_test(path, G_FILE_TEST_IS_DIR)) {
      read_folder(job, path, options, preference, false, &why);
    } else {
      char *stem = stem_of(folder, name);
      Result *result =
          stem && g_hash_table_add(stems, stem) ? read_process(stem, &reading, &why) : NULL;
      if (result) g_ptr_array_add(job->results, result);
      if (result && !result_is_rank(result)) job_retire(job, 0, true);
    }
    if (why) g_ptr_array_add(job->lost, g_strdup(why->message));
  }
  return true;
}

Job *job_read(const char *folder, const FoldOptions *options, Preference preference,
              GError **error) {
  g_autoptr(Job) job = job_new();
  if (!read_folder(job, folder, options, preference, true, error)) return NULL;
  g_ptr_array_add(job->folders, g_strdup(folder));
  job_sort(job);
  return g_steal_pointer(&job);
}
