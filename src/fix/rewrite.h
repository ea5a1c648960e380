// The rewrites, and what they need to know about a Python module. When in doubt, each says no.
#pragma once

#include "syntax/edit.h"

typedef struct {
  const SourceTree *source;
  GArray *calls;            // of TSNode, outermost first
  GHashTable *torch_names;  // the names that only ever stand for the torch module
  GHashTable *names;        // the text of a variable or attribute, to what is known about it
  GHashTable *constants;    // an upper-case name to the TSNode of its only value, or to NULL
  bool sets_default_dtype;
} Module;

Module *module_read(const SourceTree *source);
void module_free(Module *module);
// Whether the expression is a device, where `.to()` would also take a dtype or a tensor, and has
// no side effect.
bool module_is_device(const Module *module, TSNode node);

// The value of a name in capitals that the module assigns once and only reads, or a null node.
TSNode module_constant(const Module *module, TSNode name);

typedef struct {
  double value;
  bool whole;  // Python's int or bool
} Number;

// False unless the expression is sure to be a number: literals, constants and arithmetic on them.
bool constant_evaluate(const Module *module, TSNode node, Number *number);

enum { MOST_ARGUMENTS = 16 };

// `receiver.method(arguments)`
typedef struct {
  TSNode receiver, method, arguments;
  TSNode positional[MOST_ARGUMENTS];
  size_t positional_count;
  TSNode keywords[MOST_ARGUMENTS];
  size_t keyword_count;
  TSNode last_argument;  // may be null
  bool has_star;         // *sizes
} MethodCall;

// False for any other node, and for a call with **options, which could hide any keyword.
bool method_call_read(TSNode node, MethodCall *call);
bool method_call_is_torch(const Module *module, const MethodCall *call, const char *const *names);
// The keyword's value, or a null node.
TSNode method_call_keyword(const Module *module, const MethodCall *call, const char *name);
bool method_call_has_only(const Module *module, const MethodCall *call,
                          const char *const *keywords);
void method_call_add_argument(const MethodCall *call, const char *name, Text value, GArray *edits);

// `made.to(device)`, `made.to(device, dtype)` or `made.cuda()`. Before the move there may be steps
// that do the same on any device, such as `.long()` and `.unsqueeze(0)`.
typedef struct {
  MethodCall made;
  Text device;
  TSNode dtype;         // may be null
  TSNode moved, whole;  // what the move is called on, and the move
  bool has_steps;
} Move;

// A rewrite gains nothing for a tensor that stays on the host.
bool is_host_device(const Module *module, TSNode device);
bool move_read(const Module *module, TSNode node, Move *move);
// Gives the device and dtype to the call that made the tensor, and deletes the move.
void move_merge(const Module *module, const Move *move, GArray *edits);

bool node_text_in(const Module *module, TSNode node, const char *const *texts);
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Adds the edits and returns true if the rewrite applies to this call.
typedef bool Rewrite(const Module *module, TSNode call, GArray *edits);
Rewrite rewrite_constant_tensor;
Rewrite rewrite_moved_factory;
