// A line for each group of like ranks, which opens to a line for each rank.
#include "report/escape.h"
#include "run/view/ranks/groups.h"
#include "run/view/ranks/ranks_view.h"

typedef struct {
  GString *out;
  Unit unit;
  double longest_us;
} Sheet;

static void append_cells(const Sheet *sheet, const RankRow *row, const char *names,
                         const char *where, const char *remark) {
  GString *out = sheet->out;
  append_element(out, "span", "names", names);
  append_element(out, "span", "host", where);
  const struct {
    const char *class, *name;
    double us;
  } parts[] = {{"work", "busy", row->busy_us},
               {"straggler", "waits", row->wait_us},
               {"unexplained", "idle", row->idle_us}};
  g_string_append(out, "<span class=\"bar\" aria-hidden=\"true\">");
  for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
    g_string_append_printf(out, "<i class=\"%s\" style=\"width:%.1f%%\"></i>", parts[i].class,
                           100 * MIN(parts[i].us / sheet->longest_us, 1));
  g_string_append(out, "</span>");
  for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
    g_string_append_printf(out, "<span class=\"time\" data-name=\"%s\">", parts[i].name);
    if (row->loop) append_in_unit(out, parts[i].us, sheet->unit);
    g_string_append(out, "</span>");
  }
  append_element(out, "span", row->late ? "remark late" : "remark", remark);
}

static void append_rank(const Sheet *sheet, const RankRow *row) {
  g_autofree char *number = g_strdup_printf("%d", row->place->rank), *where = rank_where(row),
                  *remark = rank_remark(row);
  g_string_append_printf(sheet->out, "<div class=\"rank\" id=\"rank-%s\">", number);
  append_cells(sheet, row, number, where, remark);
  g_string_append(sheet->out, "</div>\n");
}

static void append_group(const Sheet *sheet, const RankGroup *group) {
  if (group->rows->len == 1) {
    append_rank(sheet, group->rows->pdata[0]);
    return;
  }
  g_string_append(sheet->out, "<details><summary class=\"rank\">");
  append_cells(sheet, &group->mean, group->names, group->where, group->remark);
  g_string_append(sheet->out, "</summary><div class=\"members\" tabindex=\"0\">");
  for (guint i = 0; i < group->rows->len; i++) append_rank(sheet, group->rows->pdata[i]);
  g_string_append(sheet->out, "</div></details>");
}

void html_append_ranks(GString *out, const Scene *scene) {
  const Ranks *ranks = scene->ranks;
  if (ranks->rows->len < 2) return;
  Sheet sheet = {out, ranks_unit(ranks), 1e-9};
  for (guint i = 0; i < ranks->rows->len; i++)
    sheet.longest_us = MAX(sheet.longest_us, ranks_row(ranks, i)->step_us);
  append_job_size(g_string_append(out, "<section id=\"ranks\"><h2>"), ranks);
  g_string_append(out,
                  "</h2><div class=\"card\"><div class=\"rank head\"><span class=\"names\">rank"
                  "</span><span>on</span><span>a mean step</span>"
                  "<span class=\"time\"><i class=\"work\"></i>busy</span>"
                  "<span class=\"time\"><i class=\"straggler\"></i>waits</span>"
                  "<span class=\"time\"><i class=\"unexplained\"></i>idle</span>"
                  "<span>its own cause</span></div>\n");
  g_autoptr(GPtrArray) groups = rank_groups(ranks);
  for (guint i = 0; i < groups->len; i++) append_group(&sheet, groups->pdata[i]);
  g_string_append(out, "</div></section>\n");
}
