// Which files are compiled and which programs run, and what that says of each file.
#include "base/pool.h"
#include "port/tree.h"
#include "port/verify/workshop.h"

static bool unit_holds(const PortFile *unit, const PortFile *file) {
  return unit == file || g_ptr_array_find(unit->includes, file, NULL);
}

static bool program_holds(const Program *program, const PortFile *file) {
  FOR_EACH(PortFile, unit, program->linked) {
    if (unit_holds(unit, file)) return true;
  }
  // A test that built nothing has failed every file.
  return program->file ? unit_holds(program->file, file) : !program->linked->len;
}

// A header is compiled as a part of the files that include it, if any does. So is a .cu file.
static bool is_unit(const PortFile *file) {
  FOR_EACH(PortFile, other, file->includers) {
    if (!other->is_header && !other->is_withheld && (!file->has_main || file->is_header))
      return false;
  }
  return true;
}

// One file to compile, or one program to run.
typedef struct {
  const Verifier *verifier;
  PortFile *unit;
  Program *program;
  Compilation *compilation;
  Outcome *outcome;
} Job;

static void run_job(void *jobs, size_t index, uint32_t worker) {
  (void)worker;
  Job *job = (Job *)jobs + index;
  if (job->unit) job->compilation = hip_compile(job->verifier, job->unit);
  if (job->program) job->outcome = program_check(job->verifier, job->program);
}

// Does again whatever holds `changed`, or everything if that is NULL.
static void check_affected(Verifier *verifier, const PortFile *changed) {
  g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(Job));
  FOR_EACH(PortFile, file, verifier->sources->files) {
    if (!verifier->no_hipcc && (!changed || unit_holds(file, changed)) && is_unit(file))
      g_array_append_vals(jobs, &(Job){verifier, .unit = file}, 1);
  }
  FOR_EACH(Program, program, verifier->programs) {
    if (!verifier->no_emulator && (!changed || program_holds(program, changed)))
      g_array_append_vals(jobs, &(Job){verifier, .program = program}, 1);
  }
  // Timings on a GPU mean something only one at a time.
  uint32_t threads = verifier->has_amd_gpu ? 1 : MIN((uint32_t)verifier->options->jobs, jobs->len);
  pool_run_once(MAX(threads, 1), jobs->len, run_job, jobs->data);
  FOR_ITEMS(Job, job, jobs) {
    if (job->unit) {
      g_hash_table_insert(verifier->compiled, job->unit, job->compilation);
      g_ptr_array_add(verifier->compilations, job->compilation);
    } else {
      job->program->outcome = job->outcome;
      g_ptr_array_add(verifier->outcomes, job->outcome);
    }
  }
}

// The worst among those of the files that include it.
static const Compilation *compilation_around(const Verifier *verifier, const PortFile *file) {
  const Compilation *result = NULL;
  FOR_EACH(PortFile, unit, file->includers) {
    const Compilation *other = g_hash_table_lookup(verifier->compiled, unit);
    if (other && (!result || result->compiled)) result = other;
  }
  return result;
}

static const Program *program_of(const Verifier *verifier, const PortFile *file) {
  const Program *worst = NULL;
  FOR_EACH(Program, program, verifier->programs) {
    if (program->file == file) return program;
    if (program_holds(program, file) && (!worst || !worst->outcome || !worst->outcome->status))
      worst = program;
  }
  return worst;
}

static const char *describe_success(const Verifier *verifier, const PortFile *file,
                                    const Outcome *outcome) {
  g_autofree char *how =
      outcome->compared_by == BY_TOLERANCE
          ? g_strdup_printf("within a relative tolerance of %g", verifier->options->tolerance)
          : g_strdup(outcome->compared_by == BY_RESULTS ? "by the checksum of its kernels' results"
                                                        : "by checksum");
  bool partial = false;
  FOR_ITEMS(KernelFacts, kernel, file->kernels)
  partial |= !outcome_ran_kernel(outcome, kernel->name);
  bool by_test = outcome->compared_by == BY_TEST;
  return intern_taken(g_strdup_printf("compiles for %s; %s at 32 and 64 lanes%s%s%s%s",
                                      verifier->arch, by_test ? "the test passes" : "same output",
                                      outcome->origin == ORIGIN_AMD_GPU ? " and on the GPU" : "",
                                      by_test ? "" : ", ", by_test ? "" : how,
                                      partial ? "; but some of its kernels never ran" : ""));
}

static Verdict with_status(Verdict verdict, Status status, const char *reason) {
  verdict.status = status;
  verdict.reason = reason;
  return verdict;
}

static Verdict verdict_of(const Verifier *verifier, const PortFile *file) {
  const Program *program = program_of(verifier, file);
  const Compilation *own = g_hash_table_lookup(verifier->compiled, file);
  const Compilation *compilation = own ?: compilation_around(verifier, file);
  const Outcome *outcome = program ? program->outcome : NULL;
  Verdict verdict = {
      .origin = outcome       ? outcome->origin
                : compilation ? ORIGIN_COMPILED
                              : ORIGIN_ESTIMATED,
      .compilation = compilation,
      .is_unit = own,
      .outcome = outcome,
      .part_of = program && program->file && program->file != file ? program->file->path : NULL};
  Status concluded = outcome ? outcome->status : STATUS_NONE;
  if (compilation && !compilation->compiled && !status_is_wrong_result(concluded)) {
    verdict.origin = ORIGIN_COMPILED;
    return with_status(verdict, STATUS_NOT_COMPILED, compilation->reason);
  }
  if (concluded) return with_status(verdict, concluded, outcome->reason);
  if (!compilation || (program && !outcome))
    return with_status(verdict, STATUS_NO_TOOLCHAIN, verifier_missing_tool(verifier));
  if (!outcome) return with_status(verdict, STATUS_NOT_RUN, "it compiles, but no program runs it");
  return with_status(verdict, STATUS_VERIFIED, describe_success(verifier, file, outcome));
}

static void update_verdicts(const Verifier *verifier) {
  FOR_EACH(PortFile, file, verifier->sources->files) file->verdict = verdict_of(verifier, file);
}

void verifier_check_all(Verifier *verifier) {
  check_affected(verifier, NULL);
  update_verdicts(verifier);
}

static void copy_entry(void *file, void *result, void *table) {
  g_hash_table_insert(table, file, result);
}

Verdict verifier_try(Verifier *verifier, PortFile *file, const GString *text, bool keep) {
  g_autoptr(GError) error = NULL;
  if (!write_in_tree(verifier, "port", file->name, text, &error))
    return (Verdict){.reason = intern(error->message)};
  g_autoptr(GHashTable) compiled = g_hash_table_new(NULL, NULL);
  g_hash_table_foreach(verifier->compiled, copy_entry, compiled);
  g_autofree const Outcome **outcomes = g_new(const Outcome *, verifier->programs->len + 1);
  FOR_EACH(Program, program, verifier->programs) outcomes[program->number] = program->outcome;

  check_affected(verifier, file);
  Verdict verdict = verdict_of(verifier, file);
  if (keep && verdict.status == STATUS_VERIFIED) {
    update_verdicts(verifier);
    return verdict;
  }
  // A trial must leave the other files' verdicts as they were.
  g_hash_table_foreach(compiled, copy_entry, verifier->compiled);
  FOR_EACH(Program, program, verifier->programs) program->outcome = outcomes[program->number];
  write_in_tree(verifier, "port", file->name, file->ported, NULL);
  return verdict;
}
