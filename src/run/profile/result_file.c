#include "run/profile/result_file.h"

#include <math.h>
#include <string.h>

#include "report/error.h"
#include "report/files.h"

#define PROFILE_FORMAT "gpuguard profile"
enum { PROFILE_VERSION = 1 };

static bool save_json(json_t *json, const char *path, GError **error) {
  char *text = json_dumps(json, JSON_COMPACT);
  bool saved = file_write(path, text, strlen(text), error);
  free(text);
  json_decref(json);
  return saved;
}

bool result_save(const Result *result, const char *path, GError **error) {
  return save_json(json_pack("{s:s,s:i,s:o}", "format", PROFILE_FORMAT, "version", PROFILE_VERSION,
                             "result", shape_to_json(&RESULT_SHAPE, result)),
                   path, error);
}

static bool profile_is_sound(const Profile *profile, guint entries) {
  static const double most_steps = 1e15;
  for (const StepTotals *bin = profile->series; bin < profile->series + SERIES_BINS; bin++)
    if (bin->steps < 0 || bin->steps > most_steps || bin->steps != floor(bin->steps)) return false;
  for (int i = 0; i < SLOWEST_STEPS; i++)
    if (profile->slowest[i].cause > entries || (double)profile->slowest[i].step > most_steps)
      return false;
  return profile->devices->len && profile->steps_in_bin && profile->steps_in_bin < 1ULL << 50 &&
         profile->all.steps >= 0 && profile->all.steps < most_steps &&
         profile->all.steps == floor(profile->all.steps);
}

// Whether every element of the list has a pointer at that offset.
static bool all_have(const GArray *list, size_t offset) {
  size_t size = g_array_get_element_size((GArray *)list);
  for (guint i = 0; i < list->len; i++)
    if (!*(void **)(void *)(list->data + i * size + offset)) return false;
  return true;
}

static bool is_sound(const Result *result) {
  bool sound = result->command && result->stretches && result->state <= LOG_STATE_LAST &&
               all_have(result->entries, offsetof(Entry, key)) &&
               all_have(result->hot_lines, offsetof(HotLine, place)) &&
               all_have(result->held, offsetof(Held, kind));
  const GArray *named[] = {result->calls_by_name, result->region_entries, result->unwatched,
                           result->withdrawn, result->limitations};
  for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
    sound &= all_have(named[i], offsetof(NameCount, name));
  for (guint i = 0; i < result->tallies->len; i++) {
    const StallTally *tally = &g_array_index(result->tallies, StallTally, i);
    sound &= all_have(tally->in_regions, offsetof(NameCount, name));
  }
  for (guint i = 0; i < result->loops->len; i++) {
    const LoopTotals *loop = result_loop_at(result, i);
    sound &= loop->steps && all_have(loop->by_line, offsetof(GpuTime, name)) &&
             all_have(loop->by_kernel, offsetof(GpuTime, name)) &&
             (!loop->peers || peer_totals_are_sound(loop->peers)) &&
             (!loop->profile || profile_is_sound(loop->profile, result->entries->len));
  }
  return sound;
}

Result *result_load(const char *path, GError **error) {
  if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
    error_set(error, "%s is not a gpuguard profile", path);
    return NULL;
  }
  json_auto_t *json = file_read_json(path, error);
  if (!json) return NULL;
  if (g_strcmp0(json_string_value(json_object_get(json, "format")), PROFILE_FORMAT) != 0) {
    error_set(error, "%s is not a gpuguard profile", path);
    return NULL;
  }
  json_int_t version = json_integer_value(json_object_get(json, "version"));
  if (version != PROFILE_VERSION) {
    error_set(error, "%s is a profile of version %lld; this gpuguard reads version %d", path,
              version, PROFILE_VERSION);
    return NULL;
  }
  g_autoptr(Result) result = result_new();
  g_autoptr(GError) why = NULL;
  if (!shape_from_json(&RESULT_SHAPE, result, json_object_get(json, "result"), &why) ||
      !is_sound(result)) {
    error_set(error, "%s is damaged: %s", path, why ? why->message : "its parts don't fit");
    return NULL;
  }
  result->loaded_from = g_intern_string(path);
  return g_steal_pointer(&result);
}

static char *details_path(const char *path) {
  return g_strdup_printf("%.*s" DETAILS_SUFFIX, (int)(strlen(path) - strlen(PROFILE_SUFFIX)), path);
}

bool result_save_details(const Result *result, const char *path, GError **error) {
  const LoopTotals *loop = result_main_loop(result);
  if (!loop || !loop->details[DETAIL_TYPICAL]) return true;
  json_t *details = json_array();
  for (int kind = 0; kind < DETAIL_KINDS; kind++)
    json_array_append_new(details,
                          loop->details[kind] ? detail_to_json(loop->details[kind]) : json_null());
  g_autofree char *own = details_path(path);
  return save_json(json_pack("{s:I,s:o}", "loop", (json_int_t)loop->key, "details", details), own,
                   error);
}

void result_load_details(Result *result) {
  g_autofree char *path = result->loaded_from ? details_path(result->loaded_from) : NULL;
  json_auto_t *json = path ? file_read_json(path, NULL) : NULL;
  result->loaded_from = NULL;
  LoopTotals *loop =
      json ? (LoopTotals *)result_loop(result, json_integer_value(json_object_get(json, "loop")))
           : NULL;
  for (int kind = 0; loop && kind < DETAIL_KINDS; kind++) {
    if (!loop->details[kind])
      loop->details[kind] =
          detail_from_json(json_array_get(json_object_get(json, "details"), kind));
  }
}
