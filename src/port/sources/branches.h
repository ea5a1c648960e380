// Which side of an #if a build for AMD takes, where the condition is plain enough to tell.
#pragma once

#include "port/sources/tokens.h"

typedef enum { BRANCH_ANY, BRANCH_ONLY_AMD, BRANCH_NOT_AMD } Branch;

// One for each token. Free it with g_free().
Branch *branches_of_tokens(const Tokens *tokens);
