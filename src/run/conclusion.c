#include "run/conclusion.h"

#include "report/files.h"
#include "run/profile/gather.h"
#include "run/profile/hot_lines.h"
#include "run/profile/result_file.h"
#include "run/rules/hang/hang.h"
#include "run/view/race_places.h"
#include "run/view/ranks/ranks_view.h"

static void set_scene(Conclusion *conclusion, const Job *job, const Result *main) {
  Scene *scene = &conclusion->scene;
  scene->ranks = ranks_compare(job);
  if (!main) main = scene->ranks->typical ? scene->ranks->typical->result : job_main_result(job);
  scene->rank = ranks_row_of(scene->ranks, main);
  conclusion->settled = ranks_settle(scene->ranks, main);
  scene->main = conclusion->settled ? conclusion->settled : main;
  conclusion->job = *job;
  conclusion->job.results = g_ptr_array_new();
  for (guint i = 0; i < job->results->len; i++)
    g_ptr_array_add(conclusion->job.results,
                    job_result(job, i) == main ? (void *)scene->main : job_result(job, i));
  scene->job = &conclusion->job;
}

Conclusion *conclusion_new(const Job *job, const Result *main) {
  Analysis *analysis = analysis_new(NULL);
  Conclusion *conclusion = g_new(Conclusion, 1);
  *conclusion = (Conclusion){
      .scene.analysis = analysis, .table = g_string_new(""), .gpu_time = g_string_new("")};
  set_scene(conclusion, job, main);
  job = conclusion->scene.job;
  main = conclusion->scene.main;
  conclusion->savings = job_gather(job, main, analysis);
  race_places_show(analysis->report);
  conclusion->timed = main->timed;
  if (main->timed) {
    summary_write_race_coverage(analysis->report, job);
    hot_lines_write(job, analysis->report);
  }
  hangs_find(job->folders, analysis->report);
  summary_write_out_of_memory(analysis->report, job);
  if (main->timed)
    conclusion->scene.ledger = ledger_new(analysis, job, conclusion->scene.ranks, main);
  const RankRow *rank = conclusion->scene.rank;
  if (conclusion->scene.ledger && rank && !ranks_are_whole(conclusion->scene.ranks))
    conclusion->scene.ledger->doubtful_us = rank->transfer_us;
  return conclusion;
}

void conclusion_rank(Conclusion *conclusion) {
  Scene *scene = &conclusion->scene;
  analysis_forget_removed(scene->analysis);
  ranks_write_json(scene);
  if (!conclusion->timed) return;
  ledger_value(scene->ledger, scene->analysis, &conclusion->savings);
  if (scene->ledger) {
    const LoopTotals *loop = scene->ledger->loop;
    result_load_details((Result *)scene->main);
    const LedgerRow *waits = ledger_row_of(scene->ledger, scene->ledger->collectives);
    scene->replay = replay_new(scene->analysis, loop->details[DETAIL_TYPICAL],
                               waits && waits->stall->finding && scene->rank
                                   ? ranks_mended_cap_us(scene->ranks, scene->rank)
                                   : 0);
    for (int kind = DETAIL_FIRST; loop->stretches > 1 && kind < DETAIL_KINDS; kind++)
      scene->landmarks[kind] = replay_new(scene->analysis, loop->details[kind], 0);
    scene->by_line = gpu_time_per_step(loop->by_line, loop->profile);
    scene->by_kernel = gpu_time_per_step(loop->by_kernel, loop->profile);
    ledger_write_text(scene, conclusion->table, scene->analysis->report->headline,
                      conclusion->gpu_time);
    findings_describe_costs(scene);
  }
  ranks_write_text(scene, conclusion->table, scene->analysis->report->headline);
  ledger_write_json(scene, &conclusion->savings);
}

void conclusion_balance(Conclusion *conclusion) {
  analysis_forget_removed(conclusion->scene.analysis);
  if (conclusion->scene.ledger) ledger_balance_json(&conclusion->scene);
}

void conclusion_open_text(Conclusion *conclusion) {
  GString *headline = conclusion->scene.analysis->report->headline;
  g_string_append(g_string_prepend(headline, conclusion->table->str), conclusion->gpu_time->str);
}

bool conclusion_write_html(Conclusion *conclusion, const char *path, GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  view_html(text, &conclusion->scene, conclusion->scene.analysis->report->headline->str);
  return file_write(path, text->str, text->len, error);
}

bool conclusion_write_trace(Conclusion *conclusion, const char *path, GError **error) {
  g_autoptr(GString) text = g_string_new(NULL);
  view_trace(text, &conclusion->scene);
  return file_write(path, text->str, text->len, error);
}

void conclusion_free(Conclusion *conclusion) {
  Scene *scene = &conclusion->scene;
  g_clear_pointer(&scene->ledger, ledger_free);
  g_clear_pointer(&scene->by_line, g_array_unref);
  g_clear_pointer(&scene->by_kernel, g_array_unref);
  replay_free(scene->replay);
  for (int kind = 0; kind < DETAIL_KINDS; kind++) replay_free(scene->landmarks[kind]);
  analysis_free(scene->analysis);
  ranks_free(scene->ranks);
  g_clear_pointer(&conclusion->settled, result_free);
  g_ptr_array_unref(conclusion->job.results);
  g_free(conclusion->savings.stalls);
  g_string_free(conclusion->table, TRUE);
  g_string_free(conclusion->gpu_time, TRUE);
  g_free(conclusion);
}
