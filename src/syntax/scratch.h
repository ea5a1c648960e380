// Memory for a parse tree that is read once and dropped. Taking it from one block, and freeing
// nothing until the end, saves about an eighth of the time of reading a file.
#pragma once

#include <stdbool.h>

// Between these, tree-sitter's allocations on this thread come from the block, as far as it goes.
// Everything made in between must be deleted before the end, unless the block holds it all.
void scratch_begin(void);
bool scratch_holds_all(void);
void scratch_end(void);
