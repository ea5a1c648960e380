#include "run/profile/gpu_time.h"

static const char *work_name(const Process *process, Kernels *kernels, uint32_t site,
                             uint32_t kernel) {
  const char *name = kernels_name(kernels, kernel);
  return name ? name : process_site(process, site)->call;
}

static int longest_first(const void *a, const void *b) {
  const GpuTime *first = a, *second = b;
  if (first->us != second->us) return first->us < second->us ? 1 : -1;
  return g_strcmp0(first->name, second->name);
}

const char *gpu_time_line_key(const Frame *place) {
  g_autofree char *key =
      place->line ? g_strdup_printf("%s:%d", place->path, place->line) : frame_describe(place);
  return g_intern_string(key);
}

// Anchoring moves time between neighbours, so the shares are the samples' and only the sum is its.
void gpu_time_sum(GArray *list, const Profile *profile, const Process *process, Kernels *kernels,
                  bool by_line) {
  g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);  // name → index, plus 1
  double scale = profile->sampled_us > 0 ? profile->anchored_us / profile->sampled_us : 0;
  GHashTableIter all;
  g_hash_table_iter_init(&all, profile->work);
  for (void *value; g_hash_table_iter_next(&all, NULL, &value);) {
    const WorkTotals *work = value;
    const Frame *place = by_line ? frame_keep(site_place(process, work->site)) : NULL;
    const char *name = place
                           ? gpu_time_line_key(place)
                           : g_intern_string(work_name(process, kernels, work->site, work->kernel));
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(places, name));
    if (!index) {
      index = g_array_append_vals(list, &(GpuTime){name, place, 0, 0}, 1)->len;
      g_hash_table_insert(places, (void *)name, GUINT_TO_POINTER(index));
    }
    g_array_index(list, GpuTime, index - 1).us += work->us * scale;
    g_array_index(list, GpuTime, index - 1).calls += work->calls;
  }
}

GArray *gpu_time_per_step(const GArray *sums, const Profile *profile) {
  GArray *list = g_array_new(FALSE, FALSE, sizeof(GpuTime));
  for (guint i = 0; i < sums->len; i++) {
    GpuTime time = g_array_index(sums, GpuTime, i);
    g_autofree char *line = time.place ? frame_describe(time.place) : NULL;
    if (line) time.name = g_intern_string(line);
    time.us = profile_per_step(profile, time.us);
    time.calls = profile_per_step(profile, time.calls);
    g_array_append_val(list, time);
  }
  g_array_sort(list, longest_first);
  return list;
}
