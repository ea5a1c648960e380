// A file that is open in the editor, and what the editor is told about it.
#pragma once

#include "check/present/explain.h"
#include "fix/evidence.h"
#include "syntax/parse.h"
#include "workspace/discover.h"

typedef struct {
  char *uri;
  char *path;  // absolute
  json_int_t version;
  GBytes *content;
  GArray *lines;         // of Text, never empty
  Discovery *discovery;  // its project's files, kept until something is saved; may be NULL
  Report *report;        // may be NULL
  GBytes *checked;       // the content that the report is about
  bool provisional;      // the report is a first answer, and a full check is due
} Document;

// NULL for what is not a local source file.
Document *document_new(const char *uri);
// `change` has the `text` that replaces its `range`, or everything if it has none.
void document_change(Document *document, const json_t *change);
// Takes the report, which is about the present content.
void document_set_report(Document *document, Report *report);
// Drops the findings and the list of the project's files.
void document_invalidate(Document *document);
void document_free(Document *document);

// Counted from 1.
int document_line_at(const Document *document, const json_t *position);

// These need the report, and return the protocol's results. Its positions count from 0, in UTF-16.
json_t *document_diagnostics(const Document *document);
// `explanation` is of the position's line, and may be NULL.
json_t *document_hover(const Document *document, const json_t *position,
                       const Explanation *explanation, bool markdown);
json_t *document_code_actions(const Document *document, const json_t *range,
                              const Evidence *evidence);
// Whether those actions need any evidence.
bool document_has_fixable(const Document *document, const json_t *range);
