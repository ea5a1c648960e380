// The facts of an edited Python file, from its earlier facts and a parse of only the definitions
// that the edit touches.
#pragma once

#include "syntax/facts.h"

// Facts as they were read, in plain memory. It borrows all.
typedef struct {
  Text text;
  const Fact *root;
  Text names;  // each with its NUL, in order
} EarlierFacts;

// Whether these may serve as earlier facts.
bool facts_can_be_revised(const Facts *facts);
// What facts_read() gives, but for the numbers of names. NULL where it takes that to be sure.
Facts *facts_revise(const EarlierFacts *earlier, const char *text, size_t size);
