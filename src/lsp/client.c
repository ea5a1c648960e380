#include "lsp/client.h"

#include <glib.h>

static const json_t *capability(const json_t *parameters, const char *area, const char *feature,
                                const char *detail) {
  const json_t *value = json_object_get(json_object_get(parameters, "capabilities"), area);
  value = json_object_get(value, feature);
  return detail ? json_object_get(value, detail) : value;
}

// The formats come in the client's order of preference.
static bool prefers_markdown(const json_t *formats) {
  for (size_t i = 0; i < json_array_size(formats); i++) {
    const char *format = json_string_value(json_array_get(formats, i));
    if (g_strcmp0(format, "markdown") == 0) return true;
    if (g_strcmp0(format, "plaintext") == 0) break;
  }
  return false;
}

static bool supports(const json_t *parameters, const char *area, const char *feature,
                     const char *detail) {
  const json_t *value = capability(parameters, area, feature, detail);
  return json_is_true(value) || json_is_object(value);
}

Client client_read(const json_t *parameters) {
  static const char TEXT[] = "textDocument";
  return (Client){
      .watches_files =
          supports(parameters, "workspace", "didChangeWatchedFiles", "dynamicRegistration"),
      .applies_edits = supports(parameters, "workspace", "applyEdit", NULL),
      .markdown_hover = prefers_markdown(capability(parameters, TEXT, "hover", "contentFormat")),
      .action_literals = supports(parameters, TEXT, "codeAction", "codeActionLiteralSupport"),
      .preferred_actions = supports(parameters, TEXT, "codeAction", "isPreferredSupport"),
      .related_information = supports(parameters, TEXT, "publishDiagnostics", "relatedInformation"),
      .diagnostic_versions = supports(parameters, TEXT, "publishDiagnostics", "versionSupport"),
  };
}

// With whole texts, a message that cannot be read costs nothing once the next has come.
json_t *client_server_capabilities(const Client *client) {
  enum { SYNC_WHOLE_TEXT = 1 };
  bool by_command = !client->action_literals && client->applies_edits;
  return json_pack("{s{sb si sb} sb so so*}", "textDocumentSync", "openClose", true, "change",
                   SYNC_WHOLE_TEXT, "save", true, "hoverProvider", true, "codeActionProvider",
                   client->action_literals ? json_pack("{s[s]}", "codeActionKinds", "quickfix")
                                           : json_boolean(by_command),
                   "executeCommandProvider",
                   by_command ? json_pack("{s[s]}", "commands", APPLY_COMMAND) : NULL);
}

json_t *client_diagnostics(const Client *client, json_t *diagnostics) {
  for (size_t i = 0; !client->related_information && i < json_array_size(diagnostics); i++) {
    json_object_del(json_array_get(diagnostics, i), "relatedInformation");
  }
  return diagnostics;
}

json_t *client_code_actions(const Client *client, json_t *actions) {
  if (!client->action_literals && !client->applies_edits) json_array_clear(actions);
  for (size_t i = 0; i < json_array_size(actions); i++) {
    json_t *action = json_array_get(actions, i);
    client_diagnostics(client, json_object_get(action, "diagnostics"));
    if (!client->preferred_actions) json_object_del(action, "isPreferred");
    if (client->action_literals) continue;
    json_array_set_new(
        actions, i,
        json_pack("{sO ss s[O]}", "title", json_object_get(action, "title"), "command",
                  APPLY_COMMAND, "arguments", json_object_get(action, "edit")));
  }
  return actions;
}
