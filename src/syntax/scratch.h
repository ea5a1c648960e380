// Memory for a parse tree that is read once and dropped. Taking it from one block, and freeing
// nothing until the end, saves about an eighth of the time of reading a file.
#pragma once

// Between these, tree-sitter's allocations on this thread come from the block, as far as it goes.
// Everything made in between must be deleted before the end.
void scratch_begin(void);
void scratch_end(void);
