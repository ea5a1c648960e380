// --fixer: hands a file that is not done to an outside program, and trusts only the verifier.
#pragma once

#include "port/verify/verify.h"

// Sets `fixer` of each file that it was given.
void fixer_run(Sources *sources, Verifier *verifier, const PortOptions *options);
