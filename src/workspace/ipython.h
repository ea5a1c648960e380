// A notebook's cell is IPython's language. This makes Python of it, line for line, with the columns
// of what was Python already.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Whether the cell's code starts indented, which IPython allows and Python only within a block.
bool ipython_is_indented(const GPtrArray *lines);
// Appends one line for each of the cell's. Nothing in it can swallow the code that follows.
void ipython_append_cell(GString *out, const GPtrArray *lines);
