// docs/jobs.md describes the fields.
#include <math.h>

#include "report/escape.h"
#include "report/files.h"
#include "run/view/ranks/groups.h"
#include "run/view/ranks/ranks_view.h"

static json_t *rounded(double value) {
  return json_real(isfinite(value) ? round(value * 1000) / 1000 : 0);
}

static json_t *optional_text(const char *text) {
  return text ? json_text(text) : NULL;
}

static json_t *optional_number(int value) {
  return value >= 0 ? json_integer(value) : NULL;
}

// In seconds since 1970, by its own host's calendar.
static json_t *calendar_time(const RankPlace *place, uint64_t ns) {
  return rounded(((double)place->realtime_ns + (double)ns - (double)place->monotonic_ns) / 1e9);
}

static json_t *cause_json(const RankRow *row) {
  const Finding *cause = row->cause;
  return cause ? json_pack("{s:s,s:o,s:i,s:o}", "rule", cause->rule, "path",
                           json_text(path_shorten(cause->path)), "line", cause->line, "idle_us",
                           rounded(row->cause_us))
               : NULL;
}

static json_t *row_json(const RankRow *row) {
  const RankPlace *place = row->place;
  const LoopTotals *loop = result_main_loop(row->result);
  json_t *json = json_pack("{s:i,s:o*,s:s,s:o*,s:i,s:o*,s:o*,s:o,s:o,s:b,s:I,s:b}", "rank",
                           place->rank, "local_rank", optional_number(place->local_rank),
                           "launcher", launcher_name(place->launcher), "host",
                           optional_text(place->host), "pid", row->result->pid, "device",
                           optional_number(rank_device(row)), "bus", optional_text(place->bus),
                           "first_call", calendar_time(place, row->result->start_ns), "last_call",
                           calendar_time(place, row->result->end_ns), "ended", row->result->ended,
                           "steps", (json_int_t)(loop ? loop->steps : 0), "late", row->late);
  if (!row->loop) return json;
  json_object_update_new(
      json,
      json_pack("{s:o,s:o,s:o,s:o,s:o,s:o*}", "step_us", rounded(row->step_us), "busy_us",
                rounded(row->busy_us), "transfer_us", rounded(row->transfer_us), "wait_us",
                rounded(row->wait_us), "idle_us", rounded(row->idle_us), "cause", cause_json(row)));
  return json;
}

void ranks_write_json(const Scene *scene) {
  json_t *summary = scene->analysis->report->summary, *rows = json_array();
  for (guint i = 0; i < scene->ranks->rows->len; i++)
    json_array_append_new(rows, row_json(ranks_row(scene->ranks, i)));
  json_object_set_new(summary, "ranks", rows);
  if (!scene->ranks->size) return;
  json_object_set_new(summary, "world_size", json_integer(scene->ranks->size));
  if (scene->rank) json_object_set_new(summary, "rank", json_integer(scene->rank->place->rank));
}
