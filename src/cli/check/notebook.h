// A Jupyter notebook's code cells, joined into one Python text that the analysis can read.
#pragma once

#include "report/finding.h"

typedef struct {
  GBytes *code;   // IPython's magics and shell escapes are replaced, line for line
  GArray *cells;  // of NotebookCell
} Notebook;

typedef struct {
  int number;      // among all cells, from 1
  int first_line;  // in `code`
} NotebookCell;

bool path_is_notebook(const char *path);
// `path` is only for messages. A notebook in another language has no code.
Notebook *notebook_parse(const char *path, GBytes *content, GError **error);
void notebook_free(Notebook *notebook);

// Turns a line of the joined code into a line of its cell, and returns the cell's number.
int notebook_locate(const Notebook *notebook, int *line);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Notebook, notebook_free)
