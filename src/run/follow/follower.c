#include "run/follow/follower.h"

#include <string.h>
#include <unistd.h>

#include "run/follow/pause.h"
#include "run/follow/plan.h"
#include "run/follow/sources.h"
#include "run/follow/unfinished.h"
#include "run/profile/result_file.h"
#include "run/timeline/device_clock.h"

static const uint64_t second_ns = 1000ULL * 1000 * 1000;

struct Follower {
  const FoldOptions *options;
  Following following;
  char *folder, *profile, *so_far;
  LogReader *reader;
  Process *process;
  Planner *planner;
  Carry carry;
  Pause pause;
  Result *total;
  uint64_t end_ns;   // of the stretch before, if the next follows it without a break
  bool past_window;  // so nothing more is folded
  bool outlives_window;
  gint64 details_saved_us, next_so_far_us;

  SourcesSeen sources;
  gint64 next_look_us, look_period_us;

  Result *preview;
  gint64 next_preview_us;
  GQueue *recent;  // of Result; NULL until someone asks
};

Follower *follower_open(const char *log, const FoldOptions *options, Following following,
                        GError **error) {
  LogReader *reader = reader_open(log, options->stretch_bytes, error);
  if (!reader) return NULL;
  Follower *follower = g_new(Follower, 1);
  *follower = (Follower){
      options,
      following,
      g_path_get_dirname(log),
      g_strdup_printf("%.*s" PROFILE_SUFFIX, (int)(strlen(log) - strlen(LOG_SUFFIX)), log),
      g_strdup_printf("%.*s" SO_FAR_SUFFIX, (int)(strlen(log) - strlen(LOG_SUFFIX)), log),
      reader,
      reader_process(reader),
      .pause = pause_new(),
      .total = result_new()};
  follower->planner = planner_new(reader, follower->total, options->step);
  follower->carry = carry_new(follower->process, follower->folder, true, options);
  return follower;
}

void follower_free(Follower *follower) {
  if (follower->recent) g_queue_free_full(follower->recent, (GDestroyNotify)result_free);
  g_clear_pointer(&follower->total, result_free);
  g_clear_pointer(&follower->preview, result_free);
  planner_free(follower->planner);
  carry_clear(&follower->carry);
  pause_clear(&follower->pause);
  reader_free(follower->reader);
  g_free(follower->folder);
  g_free(follower->profile);
  g_free(follower->so_far);
  g_free(follower);
}

bool follower_has_whole_log(const Follower *follower) {
  return reader_is_whole(follower->reader);
}

bool follower_writer_is_gone(const Follower *follower) {
  return reader_writer_is_gone(follower->reader);
}

bool follower_resume(Follower *follower, Result *profile) {
  const Bookmark *mark = &profile->bookmark;
  Process *process = follower->process;
  if (!reader_resume(follower->reader, (LogPlace){mark->offset, mark->lasting})) return false;
  bookmark_apply(mark, process);
  result_free(follower->total);
  planner_free(follower->planner);
  carry_clear(&follower->carry);
  follower->total = profile;
  follower->planner = planner_new(follower->reader, profile, follower->options->step);
  planner_set_open_loop(follower->planner, mark->open_loop);
  follower->carry = carry_new(process, follower->folder, false, follower->options);
  return true;
}

// The tables go first, so that a reader who meets this profile finds all that it needs.
static bool save(Follower *follower) {
  enum { DETAILS_PERIOD_US = 30 * G_USEC_PER_SEC };
  Result *total = follower->total;
  const Process *process = follower->process;
  LogPlace place = reader_place(follower->reader);
  bookmark_set(&total->bookmark, process);
  total->bookmark.offset = place.offset;
  total->bookmark.lasting = place.lasting;
  total->bookmark.open_loop = planner_open_loop(follower->planner);
  gint64 now = g_get_monotonic_time();
  if (total->ended || !follower->details_saved_us ||
      now - follower->details_saved_us > DETAILS_PERIOD_US) {
    result_save_details(total, follower->profile, NULL);
    follower->details_saved_us = now;
  }
  g_autoptr(GError) error = NULL;
  bool saved = (total->ended || reader_save_tables(follower->reader)) &&
               result_save(total, follower->profile, &error);
  if (saved && total->ended) unlink(follower->so_far);
  if (!saved && total->ended) g_printerr("gpuguard: %s\n", error->message);
  return saved;
}

static void drop_folded(Follower *follower) {
  LogReader *reader = follower->reader;
  if (follower->following == FOLLOW_AND_DROP ||
      (follower->following == FOLLOW_AND_KEEP && save(follower) &&
       reader_place(reader).offset + reader_backlog(reader) > follower->options->max_log / 2))
    reader_drop_passed(reader);
}

bool time_is_recent(uint64_t end_ns) {
  return end_ns + 60 * second_ns > (uint64_t)g_get_monotonic_time() * 1000;
}

static void forget_old_parts(GQueue *recent) {
  while (recent->length && !time_is_recent(((Result *)g_queue_peek_head(recent))->end_ns))
    result_free(g_queue_pop_head(recent));
}

static void add_part(Follower *follower, Result *part) {
  result_add(follower->total, part);
  g_clear_pointer(&follower->preview, result_free);
  if (!follower->recent) {
    result_free(part);
    return;
  }
  result_drop_details(part);
  g_queue_push_tail(follower->recent, part);
  forget_old_parts(follower->recent);
}

static ReadEnd read_on(Follower *follower) {
  ReadEnd end = reader_fill(follower->reader);
  if (follower->following != FOLLOW_READ_ONLY && !follower->options->only_abort) {
    sources_pin(follower->process, &follower->sources,
                follower->following == FOLLOW_AND_KEEP ? follower->folder : NULL);
  }
  return end;
}

static uint32_t events_before(const Process *process, uint64_t time_ns) {
  if (!time_ns || process->end_ns < time_ns) return process->event_count;
  for (Cursor cursor = cursor_start(process); cursor_next(&cursor);)
    if (cursor.event.start_ns >= time_ns) return cursor.event.index;
  return process->event_count;
}

static bool is_before_window(const Follower *follower) {
  const Process *process = follower->process;
  uint64_t first_ns = process->event_count ? process->start_ns : process->end_ns;
  return first_ns < follower->options->from_ns && !follower->total->calls;
}

// What was going on when calls went unrecorded is not known.
static void start_afresh(Follower *follower, uint64_t open_regions) {
  GArray *open = follower->process->open_regions;
  g_array_set_size(open, MIN(open->len, open_regions));
  planner_set_open_loop(follower->planner, 0);
  carry_note_gap(&follower->carry);
  follower->end_ns = 0;
}

static Depth depth_due(Follower *follower, bool may_skim) {
  const FoldOptions *options = follower->options;
  uint64_t stretches = follower->total->stretches;
  if (options->skim_period) return stretches % options->skim_period ? DEPTH_SKIM : DEPTH_FULL;
  // A loop that has no ledger yet is folded, however far behind that leaves us.
  const LoopTotals *main = result_main_loop(follower->total);
  bool behind = reader_backlog(follower->reader) > options->max_log / 3;
  return may_skim && behind && main && main->profile ? DEPTH_SKIM : DEPTH_FULL;
}

// With `finishing`, nothing more will come. Returns whether that was all that the log has.
static bool fold_stretch(Follower *follower, bool finishing) {
  const FoldOptions *options = follower->options;
  Process *process = follower->process;
  ReadEnd end = read_on(follower);
  uint32_t held = process->event_count, events = events_before(process, options->until_ns);
  bool closes = events < held || (options->until_ns && process->end_ns >= options->until_ns);
  bool is_last = closes || (end == READ_ALL && finishing), took_all;
  uint64_t open_regions = end == READ_GAP ? reader_regions_at_gap(follower->reader) : 0;
  Depth depth = depth_due(follower, !finishing);
  if (is_before_window(follower)) {
    depth = DEPTH_UNSEEN;
    uint32_t early = events_before(process, options->from_ns);
    reader_cut(follower->reader, early, is_last || end == READ_GAP);
    took_all = early == events;
  } else {
    bool ends = is_last || end == READ_GAP;
    took_all = planner_cut(follower->planner, (Offer){events, ends, is_last || end == READ_GAP,
                                                      depth == DEPTH_FULL, follower->end_ns != 0});
    if (took_all && is_last && (closes || follower->outlives_window || options->unended))
      unfinished_step_drop(process);
  }
  // A server's pause is between its requests, and needs no call to tell.
  bool may_pause =
      follower->end_ns && result_main_loop(follower->total) && !follower->total->serves;
  pause_pass(&follower->pause, process, follower->end_ns,
             may_pause && took_all && !is_last && end != READ_GAP);
  if (follower->end_ns) steps_start_from(process, follower->end_ns);
  follower->end_ns = depth == DEPTH_UNSEEN ? 0 : MAX(follower->end_ns, process->end_ns);
  Result *part = stretch_analyse(&follower->carry, follower->total, options, depth,
                                 took_all && is_last && !closes);
  follower->past_window = took_all && closes;
  part->windowed |= follower->past_window;
  add_part(follower, part);
  regions_pass(process);
  device_clock_pass(process);
  reader_pass(follower->reader);
  if (took_all && end == READ_GAP) start_afresh(follower, open_regions);
  return follower->past_window || (took_all && end == READ_ALL);
}

bool follower_work(Follower *follower) {
  if (follower->past_window || reader_backlog(follower->reader) < follower->options->stretch_bytes)
    return false;
  fold_stretch(follower, false);
  drop_folded(follower);
  return true;
}

void follower_close_window(Follower *follower) {
  follower->outlives_window = true;
}

// A process that is still running is not chased.
Result *follower_finish(Follower *follower) {
  LogReader *reader = follower->reader;
  uint64_t until = reader_place(reader).offset + reader_backlog(reader);
  while (!follower->past_window && !fold_stretch(follower, true) &&
         reader_place(reader).offset < until)
    drop_folded(follower);
  follower->total->ended = true;
  follower->total->windowed |=
      follower->outlives_window || follower->process->state == LOG_STOPPED_ON_REQUEST;
  drop_folded(follower);
  return g_steal_pointer(&follower->total);
}

const Process *follower_tail(Follower *follower) {
  read_on(follower);
  return follower->process;
}

static Result *make_preview(Follower *follower) {
  Process *process = follower->process;
  read_on(follower);
  if (follower->past_window || is_before_window(follower)) return NULL;
  planner_preview(follower->planner);
  Result *preview =
      stretch_analyse(&follower->carry, follower->total, follower->options, DEPTH_PREVIEW, false);
  process_forget_analysis(process);
  return preview;
}

// A slow program takes long to fill a stretch, and "the last minute" needs shorter ones. The first
// is the longest, since it chooses the step.
static void fold_if_old(Follower *follower) {
  enum { FIRST_S = 30, FIRST_STEPS = 30, LATER_S = 10, LATER_STEPS = 12 };
  const Process *process = follower->process;
  const LoopTotals *loop = follower->preview ? result_main_loop(follower->preview) : NULL;
  bool first = !result_main_loop(follower->total);
  uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
  uint64_t age_s = process->event_count ? (now_ns - MIN(process->start_ns, now_ns)) / second_ns : 0;
  if (follower->past_window || !age_s) return;
  bool has_enough = loop && age_s >= (first ? FIRST_S : LATER_S) &&
                    loop->steps >= (first ? FIRST_STEPS : LATER_STEPS);
  if (is_before_window(follower) ? now_ns <= follower->options->from_ns : !has_enough) return;
  fold_stretch(follower, false);
  drop_folded(follower);
}

static void renew_preview(Follower *follower) {
  enum { PAUSES = 9, LEAST_PAUSE_US = 200 * 1000 };
  gint64 start = g_get_monotonic_time();
  if (!follower->recent) follower->recent = g_queue_new();
  if (start < follower->next_preview_us) return;
  fold_if_old(follower);
  start = g_get_monotonic_time();
  g_clear_pointer(&follower->preview, result_free);
  follower->preview = make_preview(follower);
  if (follower->preview) result_drop_details(follower->preview);
  gint64 end = g_get_monotonic_time();
  follower->next_preview_us = end + MAX(PAUSES * (end - start), LEAST_PAUSE_US);
}

static Result *sum_start(const Follower *follower) {
  Result *sum = result_new();
  sum->pid = follower->process->pid;
  sum->command = g_intern_string(follower->process->command);
  return sum;
}

// Most files are named in a log's first moments.
static void look_for_sources(Follower *follower) {
  enum { FIRST_PERIOD_US = 100 * 1000 };
  gint64 now = g_get_monotonic_time();
  if (now < follower->next_look_us) return;
  follower->look_period_us = CLAMP(2 * follower->look_period_us, FIRST_PERIOD_US,
                                   (gint64)SO_FAR_PERIOD_S * G_USEC_PER_SEC);
  follower->next_look_us = now + follower->look_period_us;
  read_on(follower);
  if (!follower->recent) reader_let_go(follower->reader);
}

// It makes no cut, so that the report doesn't depend on when it was saved.
static void publish(Follower *follower) {
  gint64 now = g_get_monotonic_time(), period = (gint64)SO_FAR_PERIOD_S * G_USEC_PER_SEC;
  if (!follower->next_so_far_us) follower->next_so_far_us = now + period / 3;
  if (follower->following != FOLLOW_AND_KEEP || now < follower->next_so_far_us) return;
  follower->next_so_far_us = now + period;
  g_autoptr(Result) sum = sum_start(follower), preview = make_preview(follower);
  if (follower->total->stretches) result_add(sum, follower->total);
  if (preview) result_add(sum, preview);
  if (sum->stretches && result_save_details(sum, follower->profile, NULL))
    result_save(sum, follower->so_far, NULL);
  if (!follower->recent) reader_let_go(follower->reader);
}

void follower_keep_up(Follower *follower) {
  look_for_sources(follower);
  publish(follower);
}

Result *follower_so_far(Follower *follower) {
  renew_preview(follower);
  Result *sum = sum_start(follower);
  if (follower->total->stretches) result_add(sum, follower->total);
  if (follower->preview) result_add(sum, follower->preview);
  return sum;
}

Result *follower_recent(Follower *follower) {
  renew_preview(follower);
  forget_old_parts(follower->recent);
  Result *sum = sum_start(follower);
  for (const GList *part = follower->recent->head; part; part = part->next)
    if (((Result *)part->data)->calls) result_add(sum, part->data);
  if (follower->preview && time_is_recent(follower->process->last_call_ns))
    result_add(sum, follower->preview);
  return sum;
}
