// The rewrites, and what they need to know about a Python module. They read the form of the code
// and ask the analysis, but infer nothing: when in doubt, each says no.
#pragma once

#include "fix/evidence.h"
#include "syntax/edit.h"

typedef struct {
  const SourceTree *source;
  const char *path;
  const Evidence *evidence;
  GArray *calls;        // of TSNode, outermost first; none from inside a string
  GHashTable *imports;  // a name to the module that it is imported as
  GHashTable *rebound;  // the names that something else may bind
  bool leans_on_waits;  // an upload's may be all that orders its streams, or ends a download
  bool mentions_fx;  // so its sizes may be proxies, which `torch.tensor` takes only with a device
                     // that is one
} Module;

Module *module_read(const SourceTree *source, const char *path, const Evidence *evidence);
void module_free(Module *module);
// Whether nothing in the file takes this builtin's name.
bool module_has_builtin(const Module *module, const char *name);
// Whether the node is `IMPORTED.member`, for one of the members.
bool module_names_member(const Module *module, TSNode node, const char *imported,
                         const char *const *members);

bool node_text_in(const Module *module, TSNode node, const char *const *texts);
#define TEXTS(...) ((const char *const[]){__VA_ARGS__, NULL})

// values.c
// A device, where `.to()` would also take a dtype or a tensor.
bool is_device(const Module *module, TSNode node);
bool is_tensor(const Module *module, TSNode node);
// A number, or a list or tuple that is written out.
bool is_python_data(const Module *module, TSNode node);
// No proof: only for whether a rewrite is worth making.
bool seems_python_data(const Module *module, TSNode node);
// A rewrite gains nothing for a tensor that stays on the host.
bool is_host_device(const Module *module, TSNode node);
// Evaluating it earlier, or twice, changes nothing: it holds no call and binds no name.
bool is_plain(TSNode node);

// number.c
// Whether the expression is made of literals, and `torch.full` takes it as `torch.tensor` does.
// `dtype` is the call's argument, or a null node if the number decides.
bool constant_fits(const Module *module, TSNode node, TSNode dtype);
// The same, where nothing is known of the dtype.
bool constant_fits_any_dtype(const Module *module, TSNode node);

// Whether both give the same in TorchScript too.
bool constant_scripts_alike(const Module *module, TSNode node, TSNode dtype);

// calls.c
enum { MOST_ARGUMENTS = 16 };

// `receiver.method(arguments)`
typedef struct {
  TSNode function, receiver, method, arguments;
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

// moves.c
// `made.to(device)`, `made.to(device, dtype)` or `made.cuda()`. Before the move there may be steps
// that do the same on any device, such as `.long()` and `.unsqueeze(0)`.
typedef struct {
  MethodCall made, outer;
  TSNode device;  // null for `.cuda()`
  TSNode dtype;   // may be null
  TSNode whole;
  bool has_steps;
  bool ends_in_view;  // what the steps give may be a view, which the move made a tensor of its own
} Move;

bool move_read(const Module *module, TSNode node, Move *move);
// Gives the device and dtype to the call that made the tensor, and deletes the move.
void move_merge(const Module *module, const Move *move, GArray *edits);

// Adds the edits and returns true if the rewrite applies to this call.
typedef bool Rewrite(const Module *module, TSNode call, GArray *edits);
Rewrite rewrite_constant_tensor;
Rewrite rewrite_moved_factory;
Rewrite rewrite_queued_upload;
