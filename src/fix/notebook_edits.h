// Carries edits of a notebook's code over to its file, so that outputs and layout keep every byte.
#pragma once

#include "syntax/edit.h"
#include "workspace/notebook.h"

// `notebook` was parsed from `file`, and `edits` are for its code. Returns the new file, or NULL if
// that would not hold exactly the edited code.
GString *notebook_apply_edits(const Notebook *notebook, Text file, GArray *edits);
