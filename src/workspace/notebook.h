// A Jupyter notebook's code cells, joined into one Python text that the analysis can read.
#pragma once

#include "report/finding.h"

typedef struct {
  GBytes *code;      // IPython's magics and shell escapes are replaced, line for line
  GPtrArray *lines;  // as the user wrote them
  GArray *cells;     // of NotebookCell
} Notebook;

typedef struct {
  int number;      // among all cells, from 1
  int first_line;  // in `code`
} NotebookCell;

bool path_is_notebook(const char *path);
// `path` is only for messages. A notebook in another language has no code.
Notebook *notebook_parse(const char *path, GBytes *content, GError **error);
// The same from the disk. Outputs can be most of a notebook, so a copy without them is kept in
// `cache_folder`, unless that is NULL.
Notebook *notebook_read(const char *path, const char *cache_folder, GError **error);
void notebook_free(Notebook *notebook);

// Turns a line of the joined code into a line of its cell, and returns the cell's number.
int notebook_locate(const Notebook *notebook, int *line);
// How many lines of the joined code come before the cell of this number.
int notebook_lines_before(const Notebook *notebook, int number);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notebook, notebook_free)
