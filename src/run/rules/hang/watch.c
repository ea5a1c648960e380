// A job hangs when none of its processes has made progress, or had an excuse, for the limit. So do
// ranks that wait for each other, whatever other processes do. Time counts only while this looks,
// so a job that is suspended and resumed has not hung.
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "report/files.h"
#include "run/rules/hang/hang.h"
#include "run/rules/hang/still.h"

enum { MAX_KEPT_HANGS = 20, LONGEST_TICK_US = 2 * G_USEC_PER_SEC, UPDATE_US = G_USEC_PER_SEC };
enum { WEAK_EXCUSE_LIMITS = 10 };

typedef struct {
  char *path;
  int pid;
  uint64_t progress_ns;
  gint64 still_us;    // since its last progress or excuse
  gint64 excused_us;  // before that, on weak excuses
  gint64 woke_us;     // when it first moved in its hang, or 0
  bool is_rank, exited, moved;
  Still *still;       // of this look; NULL while it makes progress
  guint hang;         // the number of the hang that it is in, or 0
  char *copy;         // where that is kept, or NULL
  PulseVerdict kept;  // what the copy says
} Followed;

struct HangWatch {
  char *folder;
  gint64 limit_us, looked_us, updated_us;
  GHashTable *followed;  // by name
  CpuUse *cpu;
  guint hangs;
};

static void followed_free(void *element) {
  Followed *one = element;
  g_free(one->path);
  g_free(one->copy);
  g_clear_pointer(&one->still, still_free);
  g_free(one);
}

HangWatch *hang_watch_new(const char *folder, double limit_s) {
  HangWatch *watch = g_new(HangWatch, 1);
  *watch =
      (HangWatch){g_strdup(folder), (gint64)(limit_s * 1e6), g_get_monotonic_time(),
                  .followed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, followed_free),
                  .cpu = cpu_use_new()};
  return watch;
}

void hang_watch_free(HangWatch *watch) {
  g_hash_table_unref(watch->followed);
  cpu_use_free(watch->cpu);
  g_free(watch->folder);
  g_free(watch);
}

// A hang is over with its last process, though a launcher may start the job again.
static bool has_live_member(const GPtrArray *all, guint hang) {
  for (guint i = 0; i < all->len; i++)
    if (((Followed *)all->pdata[i])->hang == hang && !((Followed *)all->pdata[i])->exited)
      return true;
  return false;
}

static void update_copy(Followed *one, HangEnd ended, bool lasted) {
  if (lasted) one->kept.until_ns = g_get_real_time() * 1000;
  one->kept.ended = ended;
  int file = one->copy ? open(one->copy, O_WRONLY | O_CLOEXEC) : -1;
  if (file < 0) return;
  if (pwrite(file, &one->kept, sizeof one->kept, offsetof(PulseHead, verdict)) < 0)
    g_clear_pointer(&one->copy, g_free);
  close(file);
}

static void end_hang(GPtrArray *all, guint hang, Report *report) {
  double seconds = 0;
  for (guint i = 0; i < all->len; i++) {
    Followed *one = all->pdata[i];
    if (one->hang != hang) continue;
    update_copy(one, HANG_JOB_WENT_ON, true);
    seconds = (double)(one->kept.until_ns - one->kept.from_ns) / 1e9;
    g_clear_pointer(&one->copy, g_free);
    one->hang = one->still_us = one->excused_us = one->woke_us = 0;
  }
  g_string_append_printf(report->footer, "The job goes on, after %.1f s without progress.\n",
                         seconds);
}

// What is left of a job that is being ended may still free its memory.
static bool has_lost_member(const GPtrArray *all, guint hang) {
  for (guint i = 0; i < all->len; i++) {
    const Followed *one = all->pdata[i];
    if (one->hang == hang && one->exited && !one->kept.exited && !one->moved) return true;
  }
  return false;
}

// Returns whether it has just exited.
static bool follow(Followed *one, gint64 tick_us) {
  PulseHead head;
  one->still_us += tick_us;
  one->moved = false;
  if (one->exited || !still_read_head(one->path, &head)) return false;
  one->pid = head.pid;
  one->exited = !process_state(head.pid);
  one->moved = head.progress_ns != one->progress_ns;
  one->progress_ns = head.progress_ns;
  one->is_rank = head.rank.size > 1;
  if (one->moved) one->still_us = one->excused_us = 0;
  return one->exited;
}

static GPtrArray *list_followed(HangWatch *watch) {
  GPtrArray *all = g_ptr_array_new();
  g_autoptr(GDir) listing = g_dir_open(watch->folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    if (!g_str_has_suffix(name, PULSE_SUFFIX)) continue;
    Followed *one = g_hash_table_lookup(watch->followed, name);
    if (!one) {
      one =
          g_memdup2(&(Followed){.path = g_build_filename(watch->folder, name, NULL)}, sizeof *one);
      g_hash_table_insert(watch->followed, g_strdup(name), one);
    }
    g_ptr_array_add(all, one);
  }
  return all;
}

static bool uses_gpu(const Followed *one) {
  return one->progress_ns || one->is_rank;
}

// Of the processes that have exited, only the peers of a live one matter; the others are forgotten.
static GPtrArray *read_stills(HangWatch *watch, const GPtrArray *all) {
  GPtrArray *present = g_ptr_array_new();
  for (guint i = 0; i < all->len; i++) {
    Followed *one = all->pdata[i];
    g_clear_pointer(&one->still, still_free);
    if (!one->pid || !(one->still = still_read(one->path, NULL))) continue;
    one->exited = one->exited || process_has_unmapped(one->pid, strrchr(one->path, '/'));
    one->still->pulse.head.verdict.exited = one->exited;
    if (one->exited || process_state(one->pid) == 'T') {
      one->still->pulse.head.still = one->still->pulse.snapshot.thread_count = 0;
      one->still->pulse.snapshot.device_is_behind = false;
    }
    still_choose_thread(one->still);
    if (!one->exited) g_ptr_array_add(present, one);
  }
  for (guint i = 0, live = present->len; i < all->len; i++) {
    Followed *one = all->pdata[i];
    bool is_peer = false;
    for (guint j = 0; one->exited && one->still && !is_peer && j < live; j++)
      is_peer = stills_share_communicator(one->still, ((Followed *)present->pdata[j])->still);
    if (is_peer) g_ptr_array_add(present, one);
    if (is_peer || !one->exited || one->hang) continue;
    g_autofree char *name = g_path_get_basename(one->path);
    unlink(one->path);
    g_hash_table_remove(watch->followed, name);
  }
  return present;
}

static GPtrArray *stills_of(const GPtrArray *some) {
  GPtrArray *stills = g_ptr_array_new();
  for (guint i = 0; i < some->len; i++)
    g_ptr_array_add(stills, ((Followed *)some->pdata[i])->still);
  return stills;
}

static void find_excuses(HangWatch *watch, const GPtrArray *present, const GPtrArray *on_gpu,
                         const Peer *peers, NoServerTest *is_no_server, void *data) {
  g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < on_gpu->len; i++)
    g_hash_table_add(pids, GINT_TO_POINTER(((Followed *)on_gpu->pdata[i])->pid));
  bool listens = false, request = false;
  for (guint i = 0; i < present->len; i++) {
    listens |= still_listens(((Followed *)present->pdata[i])->still);
    request |= still_holds_request(((Followed *)present->pdata[i])->still);
  }
  cpu_use_update(watch->cpu);
  for (guint i = 0; i < on_gpu->len; i++) {
    Followed *one = on_gpu->pdata[i];
    Circumstances around = {cpu_use_is_busy(watch->cpu, one->pid),
                            cpu_use_any_busy(watch->cpu, pids),
                            cpu_use_any_writes(watch->cpu, one->pid, pids),
                            listens && !request,
                            still_listens(one->still) && is_no_server(data, one->pid),
                            peers[i].role == PEER_WAITS || peers[i].role == PEER_DIFFERS};
    Excuse excuse = one->hang ? EXCUSE_NONE : still_excuse(one->still, around);
    if (!excuse) continue;
    gint64 whole_us = excuse == EXCUSE_WEAK ? one->excused_us + one->still_us : 0;
    bool holds = whole_us < WEAK_EXCUSE_LIMITS * watch->limit_us;
    one->excused_us = holds ? whole_us : 0;
    one->still_us = holds ? 0 : whole_us;
  }
}

// The process, and those that communicators tie to it.
static GPtrArray *circle_of(const GPtrArray *on_gpu, Followed *first) {
  GPtrArray *circle = g_ptr_array_new();
  g_ptr_array_add(circle, first);
  for (guint i = 0; i < circle->len; i++) {
    for (guint j = 0; j < on_gpu->len; j++) {
      Followed *other = on_gpu->pdata[j];
      if (!g_ptr_array_find(circle, other, NULL) &&
          stills_share_communicator(((Followed *)circle->pdata[i])->still, other->still))
        g_ptr_array_add(circle, other);
    }
  }
  return circle;
}

static int silent_rank(const HangWatch *watch) {
  g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, watch->followed);
  for (void *element; g_hash_table_iter_next(&iterator, NULL, &element);) {
    const Still *still = ((Followed *)element)->still;
    if (still && still->pulse.head.rank.size)
      g_hash_table_add(known, GINT_TO_POINTER(still->pulse.head.rank.rank));
  }
  return cpu_use_other_rank(watch->cpu, known);
}

static bool report_if_hung(HangWatch *watch, const GPtrArray *some, Report *report) {
  gint64 shortest_us = G_MAXINT64, now_us = g_get_real_time();
  for (guint i = 0; i < some->len; i++) {
    const Followed *one = some->pdata[i];
    if (one->hang) return false;
    shortest_us = MIN(shortest_us, one->still_us);
  }
  if (shortest_us < watch->limit_us) return false;
  watch->hangs++;
  int silent = silent_rank(watch);
  for (guint i = 0; i < some->len; i++) {
    Followed *one = some->pdata[i];
    Pulse *pulse = &one->still->pulse;
    pulse->head.verdict.from_ns = (now_us - shortest_us) * 1000;
    pulse->head.verdict.until_ns = now_us * 1000;
    pulse->head.verdict.silent_rank = silent < pulse->head.rank.size ? silent + 1 : 0;
    pulse->head.edition = 0;
    one->kept = pulse->head.verdict;
    one->hang = watch->hangs;
    if (watch->hangs > MAX_KEPT_HANGS) continue;
    g_autoptr(GError) error = NULL;
    one->copy = g_strdup_printf("%s-%u" HANG_SUFFIX, one->path, watch->hangs);
    if (!file_write(one->copy, (const char *)pulse, sizeof *pulse, &error))
      g_string_append_printf(report->footer, "The final report will lack this: %s\n",
                             error->message);
  }
  g_autoptr(GPtrArray) stills = stills_of(some);
  report_add(report, hang_finding(stills, false, report->footer));
  return true;
}

static void judge(HangWatch *watch, const GPtrArray *all, NoServerTest *is_no_server, void *data,
                  Report *report) {
  g_autoptr(GPtrArray) present = read_stills(watch, all);
  g_autoptr(GPtrArray) on_gpu = g_ptr_array_new();
  for (guint i = 0; i < present->len; i++)
    if (uses_gpu(present->pdata[i])) g_ptr_array_add(on_gpu, present->pdata[i]);
  if (!on_gpu->len) return;
  g_autoptr(GPtrArray) stills = stills_of(on_gpu);
  g_autofree Peer *peers = meeting_find(stills).peers;
  find_excuses(watch, present, on_gpu, peers, is_no_server, data);
  if (report_if_hung(watch, on_gpu, report)) return;
  for (guint i = 0; i < on_gpu->len; i++) {
    Followed *one = on_gpu->pdata[i];
    // The others may be about to reach the limit too, and belong in the same report.
    if (peers[i].role != PEER_WAITS || one->still_us < watch->limit_us + UPDATE_US) continue;
    g_autoptr(GPtrArray) circle = circle_of(on_gpu, one);
    if (report_if_hung(watch, circle, report)) return;
  }
}

void hang_watch_look(HangWatch *watch, NoServerTest *is_no_server, void *data, Report *report) {
  gint64 now_us = g_get_monotonic_time();
  gint64 tick_us = MIN(now_us - watch->looked_us, MIN(LONGEST_TICK_US, watch->limit_us / 3));
  watch->looked_us = now_us;
  g_autoptr(GPtrArray) all = list_followed(watch);
  bool updates = now_us - watch->updated_us >= UPDATE_US, judges = false;
  if (updates) watch->updated_us = now_us;
  bool any_ended = false;
  for (guint i = 0; i < all->len; i++)
    any_ended |= follow(all->pdata[i], tick_us) && uses_gpu(all->pdata[i]);
  for (guint i = 0; i < all->len; i++) {
    Followed *one = all->pdata[i];
    if (one->hang && one->moved && !one->woke_us) one->woke_us = now_us;
    if (one->hang && one->moved &&
        (!has_lost_member(all, one->hang) || now_us - one->woke_us > watch->limit_us))
      end_hang(all, one->hang, report);
    if (one->hang && has_live_member(all, one->hang)) update_copy(one, HANG_LASTS, true);
    // A parent may have been waiting for just that.
    if (any_ended && !one->exited) one->still_us = 0;
    // An excuse sets the time back, and is looked for until the limit is reached.
    judges |= !one->hang && (uses_gpu(one) || one->exited) &&
              one->still_us >= watch->limit_us / 4 && (updates || watch->limit_us < 8L * UPDATE_US);
  }
  if (judges) judge(watch, all, is_no_server, data, report);
}

bool hang_watch_sees_hang(const HangWatch *watch) {
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, watch->followed);
  for (void *one; g_hash_table_iter_next(&iterator, NULL, &one);)
    if (((Followed *)one)->hang && !((Followed *)one)->exited) return true;
  return false;
}

void hang_watch_finish(HangWatch *watch, bool succeeded) {
  g_autoptr(GPtrArray) all = list_followed(watch);
  HangEnd end = HANG_JOB_SUCCEEDED;
  for (guint i = 0; i < all->len; i++) {
    Followed *one = all->pdata[i];
    follow(one, 0);
    if (one->hang && one->moved) end = HANG_JOB_WENT_ON;
  }
  for (guint i = 0; i < all->len; i++) {
    Followed *one = all->pdata[i];
    if (one->hang && succeeded) update_copy(one, end, has_live_member(all, one->hang));
    unlink(one->path);
  }
}
