// A baseline lists accepted findings by rule, file, function and the text of their line, so that
// they are still known after lines move. The JSON report of an earlier run serves as one too.
#pragma once

#include "report/calls.h"

typedef struct Baseline Baseline;

// `tool` is the command that reads it: another command's file is an error.
Baseline *baseline_load(const char *path, const char *tool, GError **error);
// The same from a file's content. `path` is only for messages.
Baseline *baseline_parse(const char *path, GBytes *content, const char *tool, GError **error);
void baseline_free(Baseline *baseline);
// Where it was loaded from, absolute; NULL if that was no file.
const char *baseline_path(const Baseline *baseline);
// Its StallingCalls, or NULL for a file that does not list any, which then accepts every call.
const GPtrArray *baseline_calls(const Baseline *baseline);
// The file as it was read. Borrowed.
const json_t *baseline_document(const Baseline *baseline);

// Pairs findings with entries, each entry at most once. Element i of the result is the entry of
// finding i (a borrowed json_t *), or NULL if the finding is new. Findings need their `source`.
GPtrArray *baseline_match(const Baseline *baseline, const Report *report, PathNamer name_of);
// Removes the findings that have an entry, and returns how many.
size_t baseline_apply(const Baseline *baseline, Report *report, PathNamer name_of);

bool baseline_save(const char *path, const Report *report, PathNamer name_of, GError **error);
// Whether the report speaks for the file of this name.
typedef bool (*BaselineCovers)(const char *name, void *data);
// Keeps the entries that the file already has for what the report doesn't cover. NULL covers all.
bool baseline_save_part(const char *path, const Report *report, PathNamer name_of,
                        BaselineCovers covers, void *data, GError **error);

// Whether the file starts as one from --write-baseline does.
bool file_is_baseline(const char *path);
// Fails if the file holds something other than a baseline or a JSON report, even a damaged one,
// or is from another command than `tool`, unless that is NULL.
bool baseline_check_replaceable(const char *path, const char *tool, GError **error);

// Reads a JSON report or baseline of `tool`, and checks its kind, version and findings.
json_t *saved_report_load(const char *path, const char *tool, GError **error);

// A line's text without white space: what stays the same when it moves or is indented anew.
char *line_fingerprint(const char *source);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Baseline, baseline_free)
