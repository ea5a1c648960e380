// What the client said it supports, and results cut down to that.
#pragma once

#include <jansson.h>
#include <stdbool.h>

// Applies its one argument, a WorkspaceEdit, for a client that takes code actions only as commands.
#define APPLY_COMMAND "gpuguard.applyEdit"

typedef struct {
  bool watches_files, applies_edits;
  bool markdown_hover;
  bool action_literals, preferred_actions;
  bool related_information, diagnostic_versions;
} Client;

// From the parameters of `initialize`.
Client client_read(const json_t *parameters);
json_t *client_server_capabilities(const Client *client);
// These take a result for a client that supports everything, and return what this one gets.
json_t *client_diagnostics(const Client *client, json_t *diagnostics);
json_t *client_code_actions(const Client *client, json_t *actions);
