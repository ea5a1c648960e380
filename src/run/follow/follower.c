#include "run/follow/follower.h"

#include "log/reader.h"

struct Follower {
  const FoldOptions *options;
  char *folder;
  LogReader *reader;
  Carry carry;
  Result *total, *preview;
  gint64 next_preview_us;
};

Follower *follower_open(const char *log, const FoldOptions *options, GError **error) {
  LogReader *reader = reader_open(log, options->stretch_bytes, error);
  if (!reader) return NULL;
  Follower *follower = g_new(Follower, 1);
  *follower = (Follower){options, g_path_get_dirname(log), reader, .total = result_new()};
  follower->carry = carry_new(reader_process(reader), follower->folder, true, options);
  return follower;
}

void follower_free(Follower *follower) {
  g_clear_pointer(&follower->total, result_free);
  g_clear_pointer(&follower->preview, result_free);
  carry_clear(&follower->carry);
  reader_free(follower->reader);
  g_free(follower->folder);
  g_free(follower);
}

static Result *analyse(Follower *follower, Depth depth) {
  Process *process = follower->carry.process;
  steps_find(process, follower->options->step);
  Result *result =
      stretch_analyse(&follower->carry, follower->total, follower->options, depth, true);
  process_forget_analysis(process);
  return result;
}

Result *follower_finish(Follower *follower) {
  reader_fill(follower->reader);
  g_autoptr(Result) part = analyse(follower, DEPTH_FULL);
  result_add(follower->total, part);
  follower->total->ended = true;
  return g_steal_pointer(&follower->total);
}

const Process *follower_tail(Follower *follower) {
  reader_fill(follower->reader);
  return follower->carry.process;
}

static void renew_preview(Follower *follower) {
  enum { PAUSES = 9, LEAST_PAUSE_US = 200 * 1000 };
  gint64 start = g_get_monotonic_time();
  if (follower->preview && start < follower->next_preview_us) return;
  g_clear_pointer(&follower->preview, result_free);
  reader_fill(follower->reader);
  follower->preview = analyse(follower, DEPTH_PREVIEW);
  gint64 end = g_get_monotonic_time();
  follower->next_preview_us = end + MAX(PAUSES * (end - start), LEAST_PAUSE_US);
}

Result *follower_so_far(Follower *follower) {
  renew_preview(follower);
  Result *sum = result_new();
  result_add(sum, follower->total);
  result_add(sum, follower->preview);
  return sum;
}

Result *follower_recent(Follower *follower) {
  return follower_so_far(follower);
}
