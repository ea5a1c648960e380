// Stage 4: evidence that the port computes what the original did.
//
// Both are copied to a scratch folder. Each ported file is compiled by a real HIP compiler. Each
// program is then built for the emulator and run three times: the original at 32 lanes, the port
// at 32 and at 64. Where there is an AMD GPU, the port runs there too.
#pragma once

#include "port/port.h"
#include "port/sources/sources.h"

typedef struct Verifier Verifier;

// Fails on bad options or a bad driver description. A missing compiler is a verdict instead.
Verifier *verifier_new(Sources *sources, const PortOptions *options, GError **error);
void verifier_free(Verifier *verifier);

// Sets each file's verdict.
void verifier_check_all(Verifier *verifier);
// Returns the verdict that the file would have with this text. With `keep`, a text that verifies
// stays in place, and the files' verdicts are updated.
Verdict verifier_try(Verifier *verifier, PortFile *file, const GString *text, bool keep);

// The compiler that --test puts on the PATH. Returns its exit status.
int verifier_stand_in(const char *setting, char **words);

const char *verifier_folder(const Verifier *verifier);
const char *verifier_missing_tool(const Verifier *verifier);
