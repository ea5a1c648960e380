// A small random Python project, whose files use one another in every way that linking follows.
#pragma once

#include <glib.h>

typedef struct Tangle Tangle;

Tangle *tangle_new(guint32 seed);
// Replaces or empties one line.
void tangle_edit(Tangle *tangle);
// Of CheckFile; valid until the next call.
const GArray *tangle_files(Tangle *tangle);
void tangle_free(Tangle *tangle);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tangle, tangle_free)
