// Nothing coordinates the nodes, so the profiles themselves must show that they belong together.
// The job is the one that most of them agree with.
#include "run/follow/merge.h"

#include <string.h>

#include "run/launch/folder.h"
#include "run/profile/ranks/ranks.h"

enum { NAMED_RANGES = 16 };

typedef struct {
  Result *result;
  const char *folder;
  const char *program;  // interned: the file name of its script, or else of its program
  bool leads;           // it is a rank, or the main process of a folder that has none
  char *why_foreign;
} Member;

// A folder may be named twice, with its parent, or beside a copy from while the job ran. `seen` has
// the index of each process's member, plus 1.
static void add_member(GArray *members, GHashTable *seen, Member member) {
  const Result *result = member.result;
  int pid =
      result->retired ? g_array_index(result->retired->processes, ProcessName, 0).pid : result->pid;
  g_autofree char *key =
      g_strdup_printf("%s %d %d %" G_GUINT64_FORMAT, result->place.host ?: "", pid,
                      result->place.rank, result->retired ? result->calls : result->start_ns);
  guint place = GPOINTER_TO_UINT(g_hash_table_lookup(seen, key));
  if (!place) {
    g_array_append_val(members, member);
    g_hash_table_insert(seen, g_steal_pointer(&key), GUINT_TO_POINTER(members->len));
    return;
  }
  Member *known = &g_array_index(members, Member, place - 1);
  bool is_later = result->calls + result->ended > known->result->calls + known->result->ended;
  result_free(is_later ? known->result : member.result);
  if (is_later) *known = member;
}

// Returns all of the folder's job but its results. If it has any, it is added to `filled`.
static Job *read_folder(const char *folder, const FoldOptions *options, GArray *members,
                        GHashTable *seen, GHashTable *filled) {
  g_autoptr(GError) error = NULL;
  Job *job = job_read(folder, options, PREFER_PROFILES, &error);
  if (!job) {
    g_ptr_array_add((job = job_new())->lost,
                    g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOTDIR)
                        ? g_strdup_printf("%s is a file, and no folder of --keep-log", folder)
                        : g_strdup(error->message));
  }
  if (!job->results->len && !job->lost->len)
    g_ptr_array_add(
        job->lost,
        g_strdup_printf("%s holds no profile%s", folder,
                        folder_is_open(folder) ? ": its program has made no CUDA call yet" : ""));
  const Result *main = job_main_result(job);
  for (guint i = 0; i < job->results->len; i++)
    if (result_is_rank(job_result(job, i))) main = NULL;
  while (job->results->len) {
    Result *result = job_result(job, 0);
    g_ptr_array_steal_index(job->results, 0);
    Member member = {result, folder, command_program(result->command),
                     result_is_rank(result) || result == main, NULL};
    add_member(members, seen, member);
    g_hash_table_add(filled, (void *)folder);
  }
  return job;
}

// NULL if they may be of one job. The programs decide only where nothing better does.
static const char *difference(const Member *first, const Member *second) {
  const RankPlace *one = &first->result->place, *other = &second->result->place;
  bool ranked = result_is_rank(first->result);
  if (ranked != result_is_rank(second->result) || (ranked && one->size != other->size))
    return "a job of another size";
  if (ranked && !places_share_job(one, other)) return "another job";
  bool proven = ranked && (one->job || (one->world && other->world));
  return proven || first->program == second->program ? NULL : "another program";
}

static uint64_t steady_ns(const Member *member) {
  const LoopTotals *loop = result_main_loop(member->result);
  return loop ? loop->ns : 0;
}

// Of equally common ones, the longest.
static const Member *commonest(const Member *all, guint count) {
  g_autoptr(GHashTable) votes = g_hash_table_new(NULL, NULL);
  const Member *best = NULL;
  guint most = 0;
  for (const Member *member = all + count; member-- > all;) {
    const RankPlace *place = &member->result->place;
    if (!member->leads) continue;
    uint64_t mark = place->job || place->world ? 0 : (uintptr_t)member->program;
    void *key = GSIZE_TO_POINTER(
        hash_mix(hash_mix(hash_mix(1, place->size), place->job ^ mark), place->world));
    guint own = GPOINTER_TO_UINT(g_hash_table_lookup(votes, key)) + 1;
    g_hash_table_insert(votes, key, GUINT_TO_POINTER(own));
    if (own < most || (best && own == most && steady_ns(member) < steady_ns(best))) continue;
    most = own;
    best = member;
  }
  return best;
}

// A launcher that starts its ranks again keeps its name for the job.
static bool is_other_attempt(const Member *member, const Member *reference, const Member *all,
                             guint count) {
  const RankPlace *place = &member->result->place, *wanted = &reference->result->place;
  if (!place->job || place->job != wanted->job || place->size != wanted->size) return false;
  for (const Member *other = all; other < all + count; other++) {
    if (other->folder == member->folder && other->result->place.rank == place->rank &&
        other->leads && !difference(other, reference))
      return true;
  }
  return false;
}

static void mark_foreign(Member *all, guint count) {
  const Member *reference = commonest(all, count);
  g_autoptr(GHashTable) folders = g_hash_table_new(NULL, NULL);  // by rank
  for (Member *member = all; member < all + count; member++) {
    const char *why = member->leads ? difference(member, reference) : NULL;
    if (why && !is_other_attempt(member, reference, all, count))
      member->why_foreign = g_strdup_printf("is of %s", why);
    if (why || !result_is_rank(member->result)) continue;
    void *rank = GINT_TO_POINTER(member->result->place.rank);
    const char *folder = g_hash_table_lookup(folders, rank);
    if (!folder) g_hash_table_insert(folders, rank, (void *)member->folder);
    if (folder && folder != member->folder)
      member->why_foreign = g_strdup_printf("repeats a rank that is in %s", folder);
  }
}

static char *describe_foreign(const Member *member) {
  const Result *result = member->result;
  g_autofree char *which =
      result_is_rank(result)
          ? g_strdup_printf("rank %d of %d", result->place.rank, result->place.size)
          : g_strdup_printf("process %d", result->pid);
  return g_strdup_printf("%s (%s) %s, and is left out", result->loaded_from ?: member->folder,
                         which, member->why_foreign);
}

// A folder's other processes go or stay with those that lead it. `kept` gets the folders that stay.
static void take_members(Job *job, Member *all, guint count, GHashTable *kept) {
  for (const Member *member = all; member < all + count; member++)
    if (member->leads && !member->why_foreign) g_hash_table_add(kept, (void *)member->folder);
  for (Member *member = all; member < all + count; member++) {
    if (member->why_foreign) g_ptr_array_add(job->lost, describe_foreign(member));
    if (!member->why_foreign && g_hash_table_contains(kept, member->folder))
      g_ptr_array_add(job->results, member->result);
    else
      result_free(member->result);
    g_free(member->why_foreign);
  }
}

static void name_missing(Job *job) {
  g_autoptr(Ranks) ranks = ranks_compare(job);
  int missing = ranks->size - (int)ranks->rows->len, next = 0, ranges = 0;
  if (!missing) return;
  GString *text = g_string_new(missing == 1 ? "rank " : "ranks ");
  for (guint i = 0; i <= ranks->rows->len; i++) {
    int present = i < ranks->rows->len ? ranks_row(ranks, i)->place->rank : ranks->size;
    if (present > next && ranges++ < NAMED_RANGES) {
      g_string_append_printf(text, "%s%d", ranges > 1 ? ", " : "", next);
      if (present - 1 > next) g_string_append_printf(text, "-%d", present - 1);
    }
    next = present + (present < ranks->size);
  }
  if (ranges > NAMED_RANGES) g_string_append_printf(text, " and more, %d in all,", missing);
  g_string_append_printf(text, " of %d %s no profile", ranks->size, missing == 1 ? "has" : "have");
  g_ptr_array_add(job->lost, g_string_free(text, FALSE));
}

static int by_name(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static void find_kept(GPtrArray *found, const char *folder, int depth) {
  if (folder_holds_run(folder)) {
    g_ptr_array_add(found, g_strdup(folder));
    return;
  }
  g_autoptr(GDir) listing = depth ? g_dir_open(folder, 0, NULL) : NULL;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    find_kept(found, path, depth - 1);
  }
}

// One that holds only other kept folders, as NODE or NODE/logs, stands for those.
static void add_folder(GPtrArray *all, const char *folder) {
  g_autoptr(GPtrArray) inner = g_ptr_array_new_with_free_func(g_free);
  find_kept(inner, folder, 2);
  if (!inner->len) g_ptr_array_add(inner, g_strdup(folder));
  g_ptr_array_sort(inner, by_name);
  g_ptr_array_extend_and_steal(all, g_steal_pointer(&inner));
}

Job *job_merge_folders(char *const *given, const FoldOptions *options) {
  g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
  for (; *given; given++) add_folder(all, *given);
  g_ptr_array_add(all, NULL);
  char *const *folders = (char *const *)all->pdata;
  Job *job = job_new();
  job->merged = true;
  g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(Member));
  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) filled = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) rests = g_ptr_array_new();
  for (guint i = 0; folders[i]; i++)
    g_ptr_array_add(rests, read_folder(folders[i], options, members, seen, filled));
  if (members->len) {
    mark_foreign((Member *)(void *)members->data, members->len);
    take_members(job, (Member *)(void *)members->data, members->len, kept);
  }
  for (guint i = 0; folders[i]; i++) {
    Job *rest = rests->pdata[i];
    // Another job's hangs and failures are not this one's, and a copy's are there already.
    if (!g_hash_table_contains(kept, folders[i]) && g_hash_table_contains(filled, folders[i])) {
      g_ptr_array_set_size(rest->folders, 0);
      rest->status = rest->unfinished = 0;
    }
    job_take(job, rest);
  }
  name_missing(job);
  return job;
}
