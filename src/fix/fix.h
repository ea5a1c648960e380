// `check --fix`: rewrites that remove a stall and keep the meaning.
#pragma once

#include "fix/evidence.h"
#include "syntax/edit.h"

typedef struct {
  const char *title;  // static
  size_t start, end;  // the bytes of the expression that is rewritten
  GArray *edits;
} Fix;

typedef struct {
  size_t start, end;
} Span;

// The finding's bytes in a source. `lines` is its text_split_lines(), and is not empty.
Span finding_span(const Finding *finding, const GArray *lines);
// Whether any rewrite is for its rule.
bool finding_is_fixable(const Finding *finding);

// An array of Fix: each rewrite that this source allows, in order, whether or not it is hot.
// One may lie within the arguments of another.
GArray *fixes_find(const SourceTree *source, const char *path, const Evidence *evidence);
// Whether the fix removes the fixable finding that has these bytes.
bool fix_answers(const Fix *fix, Span finding);

// Makes the fixes that answer the report's findings, and counts them. With a `patch`, appends
// their diff to it and changes nothing.
bool fix_files(const Report *report, const Evidence *evidence, GString *patch, size_t *count,
               GError **error);
