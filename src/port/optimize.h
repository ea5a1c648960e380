// Stage 5: changes that suit 64-lane wavefronts. None is known to be faster until it is measured,
// so a file's plain port always stays, and a change goes into a second file only if it verifies.
#pragma once

#include "port/verify/verify.h"

// Sets `optimization` of each file that has proposals. With no verifier they are only listed.
void optimize_sources(Sources *sources, Verifier *verifier, const PortOptions *options);
