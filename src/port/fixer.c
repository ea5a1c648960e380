#include "port/fixer.h"

#include <string.h>

#include "port/events.h"
#include "port/present/present.h"
#include "port/tree.h"
#include "port/verify/process.h"
#include "report/files.h"
#include "syntax/edit.h"

enum { FIXER_SECONDS = 600 };

static bool is_left(const Risk *risk) {
  return !risk->fixable && risk->level > SEVERITY_NOTE;
}

// Runs `COMMAND FILE` on a copy, with the request on standard input. Returns the edited copy.
static GString *ask_fixer(const PortFile *file, FixerRequest *request, const char *folder,
                          const PortOptions *options, char **problem) {
  g_autofree char *path = g_build_filename(folder, file->name, NULL),
                  *input = g_build_filename(folder, ".request.json", NULL);
  g_autofree char *script = g_strconcat(options->fixer, " \"$1\"", NULL);
  request->path = path;
  g_autoptr(GString) json = present_fixer_request(request);
  g_autoptr(GError) error = NULL;
  if (!tree_write_file(folder, file->name, text_of_string(file->ported), &error) ||
      !file_write(input, json->str, json->len, &error)) {
    *problem = g_strdup(error->message);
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

static char *join_lines(const GArray *lines, size_t first, size_t count) {
  GString *text = g_string_new("");
  for (size_t i = first; i < first + count; i++) {
    g_string_append_len(text, g_array_index(lines, Text, i).start,
                        (gssize)g_array_index(lines, Text, i).size);
  }
  return g_string_free(text, FALSE);
}

static void edit_clear(void *edit) {
  g_free(((FixerEdit *)edit)->old);
  g_free(((FixerEdit *)edit)->new);
}

static GArray *describe_edits(Text before, Text after) {
  g_autoptr(GArray) changes = diff_lines(before, after);
  g_autoptr(GArray) old_lines = text_split_lines(before);
  g_autoptr(GArray) new_lines = text_split_lines(after);
  GArray *edits = g_array_new(FALSE, FALSE, sizeof(FixerEdit));
  g_array_set_clear_func(edits, edit_clear);
  for (unsigned i = 0; i < changes->len; i++) {
    LineChange change = g_array_index(changes, LineChange, i);
    FixerEdit edit = {(int)change.after + 1, join_lines(old_lines, change.before, change.removed),
                      join_lines(new_lines, change.after, change.added)};
    g_array_append_val(edits, edit);
  }
  return edits;
}

// A finding is settled if the text that it points at is gone. Others stay, verified or not.
static void settle_findings(PortFile *file, const GString *edited) {
  Text source = file->tokens->source;
  g_autoptr(GPtrArray) lines = text_lines(source.start, source.size);
  FOR_EACH(Risk, risk, file->risks) {
    if (!is_left(risk) || (unsigned)risk->finding.line > lines->len) continue;
    const char *line = g_strstrip(lines->pdata[risk->finding.line - 1]);
    bool stops_build = risk->level == SEVERITY_ERROR;  // and yet it compiled
    if (stops_build || (strstr(file->ported->str, line) && !strstr(edited->str, line)))
      risk->fixed_by = "fixer";
  }
}

static void fix_file(PortFile *file, FixerRequest *request, Verifier *verifier,
                     const PortOptions *options) {
  FixerRecord *record = &file->fixer;
  g_autofree char *folder = g_build_filename(verifier_folder(verifier), "fixer", NULL);
  while (record->attempts <= options->retries) {
    if (record->attempts) event_emit(options, "verify", "retrying", record->outcome);
    request->attempt = ++record->attempts;
    g_autofree char *problem = NULL;
    g_autoptr(GString) edited = ask_fixer(file, request, folder, options, &problem);
    if (!edited || g_string_equal(edited, file->ported)) {
      record->outcome = intern(problem ?: "it changed nothing");
      return;
    }
    Verdict result = verifier_try(verifier, file, edited, true);
    record->outcome = request->verification = result.reason;
    if (result.status != STATUS_VERIFIED) continue;
    record->edits = describe_edits(text_of_string(file->ported), text_of_string(edited));
    settle_findings(file, edited);
    g_string_assign(file->ported, edited->str);
    return;
  }
}

void fixer_run(Sources *sources, Verifier *verifier, const PortOptions *options) {
  FOR_EACH(PortFile, file, sources->files) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    FOR_EACH(Risk, risk, file->risks) {
      if (is_left(risk)) g_ptr_array_add(left, &risk->finding);
    }
    FixerRequest request = {
        .original = file->path, .findings = left, .verification = file->verdict.reason};
    if (left->len || (!file->is_header && status_is_failure(file->verdict.status)))
      fix_file(file, &request, verifier, options);
  }
}
