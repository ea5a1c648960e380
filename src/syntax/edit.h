// Replacements in source text, and the difference between two texts.
#pragma once

#include "syntax/parse.h"

// Replaces the bytes [start, end).
typedef struct {
  size_t start, end;
  char *text;  // owned by the array
} Edit;

// An array of Edit. Free with g_array_unref().
GArray *edits_new(void);
void edits_add(GArray *edits, size_t start, size_t end, const char *text);
void edits_replace_node(GArray *edits, TSNode node, const char *text);
// Sorts the edits by position and returns the edited text. Insertions at one place keep their
// order. An edit that overlaps an earlier one is left out.
GString *edits_apply(GArray *edits, Text source);

// Lines [before, before + removed) became [after, after + added), counted from 0.
typedef struct {
  size_t before, removed;
  size_t after, added;
} LineChange;

// An array of Text, each with its line ending.
GArray *text_split_lines(Text text);
// Where one of those lines starts in its text.
size_t lines_offset(const GArray *lines, guint index);
// The index of the line that holds this byte, or of the last.
guint lines_find(const GArray *lines, size_t offset);
Text text_of_bytes(GBytes *content);
// An array of LineChange, in order.
GArray *diff_lines(Text before, Text after);
// Whether any of the new text's lines `first` to `last`, counted from 1, was added or changed.
bool diff_adds_to(const GArray *changes, int first, int last);
// Appends a patch that `patch -p1` and `git apply` accept; nothing if the texts are equal.
void diff_append_unified(GString *out, const char *path, Text before, Text after);
