// torch.tensor(data, device=x.device)  →  torch.tensor(data, device="cpu").to(x.device,
//                                                                   non_blocking=x.is_cuda)
// torch.tensor(data).cuda()            →  torch.tensor(data).cuda(non_blocking=True)
//
// PyTorch builds such a tensor on the host and copies it either way; only the wait goes. The source
// is new and not pinned, so CUDA has taken its bytes by the time that the call returns. Other
// devices promise no such thing, so the copy still blocks there. So does one of several megabytes,
// which is why this is only for Python's numbers and lists.
#include <string.h>

#include "fix/rewrite.h"

// The value for `non_blocking`, or NULL. `device` is null for `.cuda()`.
static char *non_blocking_for(const Module *module, TSNode device) {
  if (ts_node_is_null(device)) return g_strdup("True");
  if (!is_device(module, device) || is_host_device(module, device) || !is_plain(device))
    return NULL;
  Text text = node_text(module->source, device);
  if (node_is(device, "string") && text.size > 5 && memcmp(text.start + 1, "cuda", 4) == 0)
    return g_strdup("True");
  TSNode owner = node_field(device, "object");
  if (node_is(device, "attribute") && is_tensor(module, owner)) {
    text = node_text(module->source, owner);
    return g_strdup_printf("%.*s.is_cuda", (int)text.size, text.start);
  }
  if (!module_has_builtin(module, "str")) return NULL;
  return g_strdup_printf("\"cuda\" in str(%.*s)", (int)text.size, text.start);
}

// `as_tensor` would share the memory of an array, which may be pinned and written again.
static bool builds_from_python(const Module *module, const MethodCall *call) {
  if (call->positional_count != 1 || call->has_star) return false;
  TSNode data = call->positional[0];
  return (method_call_is_torch(module, call, TEXTS("tensor")) && seems_python_data(module, data)) ||
         (method_call_is_torch(module, call, TEXTS("as_tensor")) && is_python_data(module, data));
}

// A copy that does not block converts on the device, where an overflow gives other bits.
static bool queue_move(const Module *module, const Move *move, GArray *edits) {
  if (!builds_from_python(module, &move->made) || !ts_node_is_null(move->dtype) ||
      !method_call_has_only(module, &move->made, TEXTS("dtype")) ||
      !method_call_has_only(module, &move->outer, TEXTS("device"))) {
    return false;
  }
  g_autofree char *value = non_blocking_for(module, move->device);
  if (value)
    method_call_add_argument(&move->outer, "non_blocking", (Text){value, strlen(value)}, edits);
  return value != NULL;
}

bool rewrite_queued_upload(const Module *module, TSNode node, GArray *edits) {
  Move move;
  if (move_read(module, node, &move)) return queue_move(module, &move, edits);
  MethodCall call;
  if (module->mentions_fx || !method_call_read(node, &call) || !builds_from_python(module, &call) ||
      !method_call_has_only(module, &call, TEXTS("dtype", "device")) ||
      !is_plain(method_call_keyword(module, &call, "dtype"))) {
    return false;
  }
  TSNode device = method_call_keyword(module, &call, "device");
  g_autofree char *value = ts_node_is_null(device) ? NULL : non_blocking_for(module, device);
  if (!value) return false;
  Text text = node_text(module->source, device);
  g_autofree char *move_text =
      g_strdup_printf(".to(%.*s, non_blocking=%s)", (int)text.size, text.start, value);
  edits_replace_node(edits, device, "\"cpu\"");
  edits_add(edits, ts_node_end_byte(node), ts_node_end_byte(node), move_text);
  return true;
}
