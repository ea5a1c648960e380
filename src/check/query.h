// What the analysis knows beyond its findings: for ranking, `explain`, hover, baselines and fixes.
// A CheckAnalysis is valid only inside CheckRequest.inspect. Paths are absolute, and strings are
// the analysis's own unless a comment says otherwise.
#pragma once

#include "report/finding.h"

typedef struct Project CheckAnalysis;

typedef enum {
  FREQUENCY_NEVER,    // a test, another back end, dead code, or `gpu-cold`
  FREQUENCY_UNKNOWN,  // nothing shows how it is used
  FREQUENCY_ONCE,
  FREQUENCY_EPOCH,
  FREQUENCY_PERIODIC,  // on some steps only: every hundredth, the first, on an error
  FREQUENCY_STEP,
  FREQUENCY_INNER,  // several times a step: in a loop or a layer inside it
} Frequency;

typedef enum { CERTAINTY_NONE, CERTAINTY_POSSIBLE, CERTAINTY_LIKELY, CERTAINTY_KNOWN } Certainty;

typedef struct {
  Frequency frequency;
  Certainty how_often;  // how sure the frequency is
  Certainty stalls;     // how sure it is that the code stalls when it runs
  const char *library;  // its table in data/check/api, such as "torch"; static; may be NULL
  uint16_t advice;      // for advice_at(); 0 for a line that only a profile shows
} FindingFacts;

// NULL for a finding that is not the analysis's.
const FindingFacts *query_finding(const CheckAnalysis *analysis, const Finding *finding);

bool query_has_suppressions(const CheckAnalysis *analysis);

// Functions are titled as in Finding.scope; "" is a file's own
// code.
typedef struct {
  const char *path, *caller;
  int line;
  const char *callee_path, *callee;
  Frequency frequency;
  int loops;     // in its function and inside a step, that are around it
  bool is_sure;  // false if the callee is one of several, or was matched by its name
  bool is_cold;  // no step makes it
} ProjectCall;

// Those that run on every step, and perhaps the rest, as an array that the caller frees.
GArray *query_calls(const CheckAnalysis *analysis, bool with_cold);

typedef enum {
  HOLDS_UNKNOWN,
  HOLDS_NUMBER,
  HOLDS_TEXT,
  HOLDS_ARRAY,
  HOLDS_DEVICE,
  HOLDS_MODULE,
  HOLDS_OBJECT,
} Holds;

typedef enum { LIVES_UNKNOWN, LIVES_ON_HOST, LIVES_ON_DEVICE } Lives;

// The value of one expression.
typedef struct {
  uint32_t start, end;  // byte offsets
  int line, column;
  Holds holds;
  bool is_container;  // of what `holds` says
  // What it holds follows from literals, annotations and the API tables in this function alone:
  // no name and no caller was believed.
  bool is_proved;
  Lives lives;  // for a device, or a text such as "cuda": the place that it names
  Certainty lives_surely;
  const char *library;  // of an array; else NULL
} ValueFacts;

// The expressions that start on these lines, inner ones first, as an array of ValueFacts that the
// caller frees. Empty for a file that was not read. Parses the file if it came from the cache.
GArray *query_values(CheckAnalysis *analysis, const char *path, int first_line, int last_line);

// Something that stalls, whether or not it is reported.
typedef struct {
  const char *rule, *code;
  int column;
  Certainty stalls;
  Certainty reported;  // possible is a note, likely a warning, known an error
  const char *why;     // a static phrase that says why it is, or isn't, reported so
} StallFacts;

typedef struct {
  const char *function;  // as in Finding.scope; may be NULL
  Frequency frequency;
  Certainty how_often;
  const char *why;  // a static phrase, such as "it is on a branch that few steps take"
  Finding *chain;   // only its trace is filled: the loops and calls that lead here
  GArray *stalls;   // of StallFacts
} LineFacts;

// NULL for a file that was not read. The caller frees it.
LineFacts *query_line(const CheckAnalysis *analysis, const char *path, int line);
void line_facts_free(LineFacts *facts);

// "once", "per epoch", "on every step" and so on.
const char *frequency_name(Frequency frequency);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineFacts, line_facts_free)
