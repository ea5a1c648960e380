// What frameworks call, and when, from data/check/roots.txt.
#pragma once

#include "check/knowledge/names.h"

typedef enum {
  ROOT_NONE,
  ROOT_ONCE,
  ROOT_EPOCH,
  ROOT_REQUEST,  // once for each request to a server
  ROOT_STEP,
  ROOT_WORKER,  // on host data, as a rule in a data loader's process
} Root;

// For a method of a class that has this base.
Root root_of_method(NameHash base, NameHash method);
// Has the base any row?
bool root_knows_base(NameHash base);
// For a function under a decorator whose name ends so.
Root root_of_decorator(NameHash name);
// For a function that is given as this keyword, or to a function or method of this name.
Root root_of_callback(NameHash name);
// Does a function of this name load code that is named at run time?
bool loads_code(NameHash name);
// Does a framework give this method a batch, and after it its index?
bool takes_batch_index(NameHash method);

// The methods that a language or a framework calls in place of what is written.
typedef enum {
  IMPLICIT_CONSTRUCT,
  IMPLICIT_CALL,
  IMPLICIT_APPLY,
  IMPLICIT_INDEX,
  IMPLICIT_WITH,  // all of these run
  IMPLICIT_NEXT,
  IMPLICIT_STORE,
  IMPLICIT_TEXT,
  IMPLICIT_COUNT
} Implicit;
// They end with 0, and the first that a class has is the one.
const NameHash *implicit_methods(Implicit implicit);
