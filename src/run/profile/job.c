#include "run/profile/job.h"

#include "log/command_line.h"

Job *job_new(void) {
  Job job = {g_ptr_array_new_with_free_func((GDestroyNotify)result_free),
             g_ptr_array_new_with_free_func(g_free),
             .folders = g_ptr_array_new_with_free_func(g_free)};
  return g_memdup2(&job, sizeof job);
}

void job_free(Job *job) {
  g_ptr_array_unref(job->results);
  g_ptr_array_unref(job->lost);
  g_ptr_array_unref(job->folders);
  g_free(job);
}

void job_take(Job *job, Job *other) {
  g_ptr_array_extend_and_steal(job->results, other->results);
  g_ptr_array_extend_and_steal(job->lost, other->lost);
  g_ptr_array_extend_and_steal(job->folders, other->folders);
  job->unfinished |= other->unfinished;
  if (!job->status) {
    job->status = other->status;
    job->failed_in = other->failed_in;
  }
  g_free(other);
}

static int by_start(const void *a, const void *b) {
  uint64_t first = (*(Result *const *)a)->start_ns, second = (*(Result *const *)b)->start_ns;
  return (first > second) - (first < second);
}

void job_sort(Job *job) {
  g_ptr_array_sort(job->results, by_start);
}

const Result *job_main_result(const Job *job) {
  const Result *main = NULL;
  double longest = 0;
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    if (result->retired) continue;
    const LoopTotals *loop = result_main_loop(result);
    double ns = loop ? (double)loop->ns + 1 : 0;
    if (main && ns <= longest && (longest || result->calls <= main->calls)) continue;
    main = result;
    longest = ns;
  }
  return main;
}

const char *command_program(const char *command) {
  const char *mark = strstr(command, ARGUMENTS_MARK);
  g_autofree char *line = g_strndup(command, mark ? (size_t)(mark - command) : strlen(command));
  const char *name = line + strlen(line);
  while (name > line && name[-1] != '/' && name[-1] != ' ') name--;
  return g_intern_string(name);
}

bool job_is_partial(const Job *job) {
  for (guint i = 0; i < job->results->len; i++) {
    const Result *result = job_result(job, i);
    if (result->lost_calls ||
        (result->state != LOG_RECORDING && result->state != LOG_STOPPED_ON_REQUEST))
      return true;
  }
  return job->lost->len > 0;
}

double job_seen_share(const Job *job) {
  double calls = 0, seen = 0;
  for (guint i = 0; i < job->results->len; i++) {
    calls += (double)job_result(job, i)->calls;
    seen += (double)job_result(job, i)->seen_calls;
  }
  return seen < calls ? seen / calls : 1;
}

bool job_is_whole(const Job *job) {
  for (guint i = 0; i < job->results->len; i++)
    if (job_result(job, i)->windowed || !job_result(job, i)->ended) return false;
  return !job->status && !job_is_partial(job) && job_seen_share(job) == 1;
}
