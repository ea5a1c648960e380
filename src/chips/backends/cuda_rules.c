// Rules on the GPU. As in cuda_search.c, the host keeps generations queued and reads each from a
// journal in pinned memory. Those that are queued when it has heard enough are thrown away.
#include "chips/backends/cuda.h"

enum { JOURNAL_WORDS = 1 + RULE_JOURNAL_LENGTH * (3 + MAX_TRACKS * MAX_VOTERS * RULE_TESTS) };
enum { ALIGNMENT = 256, NAP_NANOSECONDS = 10000 };

_Static_assert((int)MAX_VOTERS == (int)GG_CHIPS_MAX_CLASSES && sizeof(Round) == 3 * 8, "");

typedef enum { COLUMNS, CODES, LABELS, SCORES, GRADIENTS, ROUND, PART_COUNT } Part;

// The memory stays with the engine, since allocating takes longer than many a search.
static CuResult upload_job(Cuda *cuda, const RuleJob *job, RuleLaunch *launch) {
  const Driver *cu = cuda->gpu.cu;
  size_t cells = (size_t)job->tracks * job->voters * job->rows, offsets[PART_COUNT + 1] = {0};
  const void *contents[ROUND] = {job->column_info, job->codes, job->labels, job->scores,
                                 job->gradients};
  const size_t sizes[PART_COUNT] = {
      job->columns * sizeof(BinnedColumn), (size_t)job->columns * job->rows, job->rows,
      cells * sizeof *job->scores,         cells * sizeof *job->gradients,   round_bytes(job)};
  for (Part part = 0; part < PART_COUNT; part++)
    offsets[part + 1] = offsets[part] + divide_up(sizes[part], ALIGNMENT) * ALIGNMENT;
  CuResult result = cuda_reserve(cuda, &cuda->rules, offsets[PART_COUNT]);
  if (!result && !cuda->rule_journal)
    result = cu->alloc_host((void **)&cuda->rule_journal, JOURNAL_WORDS * 8, DRIVER_HOST_MAPPED);
  CuPointer base = cuda->rules.address;
  for (Part part = 0; !result && part < ROUND; part++)
    result = cu->upload_async(base + offsets[part], contents[part], sizes[part], cuda->stream);
  if (!result) result = cu->memset_async(base + offsets[ROUND], 0, sizes[ROUND], cuda->stream);
  *launch = (RuleLaunch){.job = *job,
                         .counts = device_pointer(base + offsets[ROUND]),
                         .rules = device_pointer(base + offsets[ROUND] + sizeof(Round)),
                         .journal = (unsigned long long *)cuda->rule_journal,
                         .round_words = sizes[ROUND] / 8};
  launch->job.column_info = device_pointer(base + offsets[COLUMNS]);
  launch->job.codes = device_pointer(base + offsets[CODES]);
  launch->job.labels = device_pointer(base + offsets[LABELS]);
  launch->job.scores = device_pointer(base + offsets[SCORES]);
  launch->job.gradients = device_pointer(base + offsets[GRADIENTS]);
  return result;
}

static CuResult queue_generation(const Cuda *cuda, RuleLaunch *launch) {
  const RuleJob *job = &launch->job;
  CuResult result = DRIVER_SUCCESS;
  for (launch->test = 0; !result && launch->test < RULE_TESTS; launch->test++) {
    result = cuda_launch(cuda, CHOOSE_TEST, job->tracks * job->voters * job->tried, RULE_THREADS, 1,
                         0, launch);
  }
  uint32_t blocks = job->tracks * divide_up(job->rows, UPDATE_THREADS);
  if (!result) result = cuda_launch(cuda, UPDATE_ROWS, blocks, UPDATE_THREADS, 1, 0, launch);
  if (!result) result = cuda_launch(cuda, PUBLISH, 1, UPDATE_THREADS, 1, 0, launch);
  launch->generation++;
  return result;
}

bool cuda_rules_run(RuleSearch *search, const SearchRun *run, gg_chips_error *error) {
  Cuda *cuda = search->engine->state;
  bool switched = gpu_enter(&cuda->gpu), ok = true, more = true;
  RuleLaunch launch;
  CuResult result = upload_job(cuda, &search->job, &launch);
  uint64_t *journal = cuda->rule_journal, left = run->generations;
  launch.generation = search->generation;
  if (!result) *journal = search->generation;
  while (!result && ok && more && (left > 0 || search->generation < launch.generation)) {
    for (; !result && left > 0 && launch.generation - search->generation < RULE_JOURNAL_LENGTH;
         left--)
      result = queue_generation(cuda, &launch);
    if (!result) result = cuda_await(cuda, journal, search->generation, NAP_NANOSECONDS);
    size_t place = 1 + search->generation % RULE_JOURNAL_LENGTH * launch.round_words;
    if (!result) ok = rules_report(search, run, (const Round *)(journal + place), &more, error);
  }
  CuResult drained = cuda->gpu.cu->stream_synchronize(cuda->stream);
  gpu_leave(&cuda->gpu, switched);
  return ok && cuda_check(cuda, result ? result : drained, "learning rules on the GPU", error);
}
