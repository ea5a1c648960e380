// A function's or a macro's body, as the wavefront rules see it.
#pragma once

#include "port/sources/names.h"
#include "port/sources/symbols.h"

typedef enum {
  NODE_OTHER,
  NODE_ARGUMENTS,
  NODE_ASSIGNMENT,
  NODE_BINARY,
  NODE_CALL,
  NODE_CAST,
  NODE_DECLARATOR,  // with a value
  NODE_FOR,
  NODE_IF,
  NODE_INDEX,  // the brackets of a subscript
  NODE_PARENTHESES,
  NODE_SUBSCRIPT,
  NODE_WHILE,  // or do
} NodeKind;

// A body's nodes lie in one array, each before its descendants.
typedef struct Node {
  NodeKind kind;
  int first, last;  // tokens of the file
  int size;         // in nodes, itself included
  int to_parent;    // how many nodes back; 0 for the root
} Node;

typedef enum {
  CROSSES_LANES = 1 << 0,   // a shuffle or vote as wide as the wavefront, or a lane register
  USES_WARP_SIZE = 1 << 1,  // the built-in
  USES_LANE_SETS = 1 << 2,
  COUNTS_IN_32 = 1 << 3,       // a lane index or a reduction is written for 32
  REDUCES_ANY_WIDTH = 1 << 4,  // a reduction starts from warpSize, or has a step for 64 lanes
  IS_PINNED = 1 << 5,          // already ported to 32-lane warps
  HAS_BARRIER = 1 << 6,
  WORTH_PARSING = 1 << 7,
  LAUNCHED_BY_WARP_SIZE = 1 << 8,  // the host sizes its launch by the device's warp size
} Trait;

typedef struct {
  PortFile *file;
  const Tokens *tokens;
  int name;  // tokens, as are the next three
  int head, first, last;
  bool is_kernel, is_macro;
  bool one_warp;    // every launch that reaches it has at most 32 threads a block
  unsigned own;     // its traits
  unsigned below;   // with those of what it calls
  unsigned around;  // and of the kernels that call it
  GPtrArray *callees;
  Node *nodes;  // NULL if it was not parsed
} Body;

// Appends the file's bodies, which the array must free with body_free().
void bodies_find(PortFile *file, GPtrArray *bodies);
void body_free(Body *body);
void body_parse(Body *body);
// The function or macro that the name at token `i` calls, or NULL.
const Body *body_callee(const Body *body, int i);

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_NODES(node, within) \
  for (const Node *node = (within); node && node < (within) + (within)->size; node++)
// NOLINTEND(bugprone-macro-parentheses)

// These give NULL where there is none. Child -1 is the last.
const Node *node_child(const Node *node, int index);
const Node *node_parent(const Node *node);
// The parent, looking through parentheses and casts.
const Node *node_user(const Node *node);
const Node *node_enclosing(const Node *node, NodeKind kind);

// These take NULL.
bool node_value(const Body *body, const Node *node, int64_t *value);
bool node_equals(const Body *body, const Node *node, int64_t value);
unsigned node_origin(const Body *body, const Node *node);
// Whether a binary expression or an assignment has one of the operators.
bool node_operator_in(const Body *body, const Node *node, const char *operators);

const WarpFunction *node_warp_function(const Body *body, const Node *call);
// Counted after the mask, if the function has one.
const Node *warp_argument(const Body *body, const Node *call, int index);
// Whether only the first 32 threads of a block get here, for whom both widths are alike.
bool node_in_first_warp(const Body *body, const Node *node);

// Adds a finding that translation fixes, and returns it.
Risk *body_report(const Body *body, const char *rule, Severity severity, int first, int last,
                  const char *message, const char *hint);
// The same for a whole node: critical if it is certain and more than the first warp gets there.
void report_call(const Body *body, const Node *call, const char *rule, bool certain,
                 const char *message, const char *hint);

// The rules. A survey adds to the body's own traits, before any rule reports.
void survey_shuffles(Body *body);
void survey_indices(Body *body);
void check_shuffles(const Body *body);
void check_warp_calls(const Body *body);
void check_indices(const Body *body);
void check_sizes(const Body *body);
void check_barriers(const Body *body);
void check_launches(const Body *body, GHashTable *by_name);
void check_nvidia_only(PortFile *file);
void check_outside_widths(PortFile *file);
