#include "port/fixer.h"

#include <string.h>

#include "port/events.h"
#include "port/fields.h"
#include "port/tree.h"
#include "port/verify/process.h"
#include "report/files.h"
#include "syntax/edit.h"

enum { FIXER_SECONDS = 600 };

static bool is_left(const Finding *finding) {
  return !risk_is_fixable(finding) && finding->severity > SEVERITY_NOTE;
}

static json_t *findings_left(const PortFile *file) {
  json_t *left = json_array();
  FOR_EACH(Finding, finding, file->findings) {
    if (!is_left(finding)) continue;
    json_array_append_new(
        left, json_pack("{ss,ss,si,so,so}", "rule", finding->rule, "severity",
                        severity_name(finding->severity), "original_line", finding->line, "message",
                        json_text(finding->message), "hint", json_text(finding->hint)));
  }
  return left;
}

// Runs `COMMAND FILE` on a copy, with the request on standard input. Returns the edited copy.
static GString *ask_fixer(const PortFile *file, json_t *request, const char *folder,
                          const PortOptions *options, char **problem) {
  g_autofree char *path = g_build_filename(folder, file->name, NULL),
                  *input = g_build_filename(folder, ".request.json", NULL);
  g_autofree char *script = g_strconcat(options->fixer, " \"$1\"", NULL);
  field_set_text(request, "path", path);
  g_autoptr(GError) error = NULL;
  if (!tree_write_file(folder, file->name, text_of_string(file->ported), &error) ||
      json_dump_file(request, input, 0)) {
    *problem = g_strdup(error ? error->message : "its request could not be written");
    return NULL;
  }
  const char *command[] = {"/bin/sh", "-c", script, "gpuguard-fixer", path, NULL};
  g_auto(Process) process = {.input = input, .seconds = FIXER_SECONDS};
  process_run(&process, command);
  g_autoptr(GBytes) edited = process_succeeded(&process) ? file_read(path, &error) : NULL;
  if (edited)
    return g_string_new_len(g_bytes_get_data(edited, NULL), (gssize)g_bytes_get_size(edited));
  *problem = error ? g_strdup(error->message) : process_describe(&process, "the fixer");
  return NULL;
}

static json_t *join_lines(const GArray *lines, size_t first, size_t count) {
  GString *text = g_string_new("");
  for (size_t i = first; i < first + count; i++) {
    g_string_append_len(text, g_array_index(lines, Text, i).start,
                        (gssize)g_array_index(lines, Text, i).size);
  }
  return json_take_text(g_string_free(text, FALSE));
}

static json_t *describe_edits(Text before, Text after) {
  g_autoptr(GArray) changes = diff_lines(before, after);
  g_autoptr(GArray) old_lines = text_split_lines(before);
  g_autoptr(GArray) new_lines = text_split_lines(after);
  json_t *edits = json_array();
  for (unsigned i = 0; i < changes->len; i++) {
    LineChange change = g_array_index(changes, LineChange, i);
    json_array_append_new(edits, json_pack("{si,so,so,ss,ss}", "line", (int)change.after + 1, "old",
                                           join_lines(old_lines, change.before, change.removed),
                                           "new", join_lines(new_lines, change.after, change.added),
                                           "confidence", "medium", "source", "fixer"));
  }
  return edits;
}

// A finding is settled if the text that it points at is gone. Others stay, verified or not.
static void settle_findings(PortFile *file, const GString *edited) {
  Text source = file->tokens->source;
  g_autoptr(GPtrArray) lines = text_lines(source.start, source.size);
  FOR_EACH(Finding, finding, file->findings) {
    if (!is_left(finding) || (unsigned)finding->line > lines->len) continue;
    const char *line = g_strstrip(lines->pdata[finding->line - 1]);
    bool stops_build = finding->severity == SEVERITY_ERROR;  // and yet it compiled
    if (stops_build || (strstr(file->ported->str, line) && !strstr(edited->str, line)))
      field_set_text(finding->extra, "fixed_by", "fixer");
  }
}

static void fix_file(PortFile *file, json_t *request, Verifier *verifier,
                     const PortOptions *options) {
  json_t *record = json_pack("{si,sb,s[]}", "attempts", 0, "kept", false, "changes");
  json_object_set_new(file->entry, "fixer", record);
  g_autofree char *folder = g_build_filename(verifier_folder(verifier), "fixer", NULL);
  while (field_count(record, "attempts") <= options->retries) {
    if (field_count(record, "attempts"))
      event_emit(options, "verify", "retrying", field_text(record, "outcome"));
    field_add(record, "attempts", 1);
    json_object_set(request, "attempt", json_object_get(record, "attempts"));
    g_autofree char *problem = NULL;
    g_autoptr(GString) edited = ask_fixer(file, request, folder, options, &problem);
    if (!edited || g_string_equal(edited, file->ported)) {
      field_set_text(record, "outcome", problem ?: "it changed nothing");
      return;
    }
    json_auto_t *result = verifier_try(verifier, file, edited, true);
    json_object_set(record, "outcome", json_object_get(result, "reason"));
    json_object_set(request, "verification", json_object_get(result, "reason"));
    if (!field_true(result, "verified")) continue;
    json_object_set(record, "kept", json_true());
    json_object_set_new(record, "changes",
                        describe_edits(text_of_string(file->ported), text_of_string(edited)));
    settle_findings(file, edited);
    g_string_assign(file->ported, edited->str);
    return;
  }
}

void fixer_run(Sources *sources, Verifier *verifier, const PortOptions *options) {
  FOR_EACH(PortFile, file, sources->files) {
    json_auto_t *request =
        json_pack("{si,so,so,ss}", "schema", 1, "original", json_text(file->path), "findings",
                  findings_left(file), "verification", field_text(file->entry, "reason"));
    bool failed = !file->is_header && verdict_is_failure(file->entry);
    if (failed || json_array_size(json_object_get(request, "findings")))
      fix_file(file, request, verifier, options);
  }
}
