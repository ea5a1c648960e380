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

// Adds a verdict to each file's entry: status, reason, origin, compiled, ran, matched, verified,
// stdout, runs, resources and performance.
void verifier_check_all(Verifier *verifier);
// Returns the verdict that the file would have with this text. With `keep`, a text that verifies
// stays in place, and the entries are updated.
json_t *verifier_try(Verifier *verifier, PortFile *file, const GString *text, bool keep);

const char *verifier_folder(const Verifier *verifier);
const char *verifier_missing_tool(const Verifier *verifier);

// The port ran, and gave other output, crashed or hung.
bool verdict_is_wrong_result(const json_t *verdict);
// That, or it did not compile.
bool verdict_is_failure(const json_t *verdict);
const char *verdict_advice(const json_t *verdict);
