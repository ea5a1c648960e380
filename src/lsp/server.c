// One thread reads a message and handles it. An edit only marks its document; documents are checked
// when the client has nothing more to say, so a burst of typing costs one check. In a large
// project that check is of the one file, and the whole project follows when the typing pauses.
#include "lsp/server.h"

#include <string.h>

#include "check/checker.h"
#include "lsp/client.h"
#include "lsp/document.h"
#include "lsp/provisional.h"
#include "lsp/transport.h"
#include "report/escape.h"
#include "report/writers.h"
#include "syntax/edit.h"
#include "workspace/project.h"

enum {
  PARSE_ERROR = -32700,
  INVALID_REQUEST = -32600,
  METHOD_NOT_FOUND = -32601,
  SERVER_NOT_INITIALIZED = -32002,
};

enum { LARGE_PROJECT_FILES = 200, PAUSE_MS = 300 };

#define WATCHED_FILES "workspace/didChangeWatchedFiles"

typedef struct {
  Transport transport;
  const Baseline *baseline;
  GPtrArray *documents;
  char *last_complaint;
  char *folder;  // that the editor has open, or NULL
  Client client;
  int edits_sent;
  bool initialized, shut_down, exited;
} Server;

static void notify(Server *server, const char *method, json_t *parameters) {
  transport_write(&server->transport, json_pack("{ss so}", "method", method, "params", parameters));
}

// The same trouble comes back with every key that is typed.
static void complain(Server *server, const char *message) {
  if (g_strcmp0(server->last_complaint, message) == 0) return;
  g_free(server->last_complaint);
  server->last_complaint = g_strdup(message);
  g_autofree char *text = g_strconcat("gpuguard: ", message, NULL);
  notify(server, "window/showMessage", json_pack("{si so}", "type", 1, "message", json_text(text)));
}

static GHashTable *unsaved_texts(const Server *server, const Document *document) {
  GHashTable *unsaved = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < server->documents->len; i++) {
    const Document *other = server->documents->pdata[i];
    g_hash_table_insert(unsaved, other->path, other->content);
  }
  g_hash_table_insert(unsaved, document->path, document->content);
  return unsaved;
}

static Report *analyse(Server *server, Document *document, CheckerOptions options, GError **error) {
  if (!document->discovery)
    document->discovery = discover_open_file(document->path, server->folder, error);
  if (!document->discovery) return NULL;
  g_autoptr(GHashTable) unsaved = unsaved_texts(server, document);
  options.unsaved = unsaved;
  options.baseline = server->baseline;
  return checker_run(document->discovery, &options, error);
}

static void check_and_publish(Server *server, Document *document, bool alone) {
  g_autoptr(GError) error = NULL;
  Report *report =
      analyse(server, document, (CheckerOptions){.alone = alone, .no_cache = alone}, &error);
  if (!report) complain(server, error->message);
  for (guint i = 0; report && i < report->skipped->len; i++) {
    const Skip *skip = &g_array_index(report->skipped, Skip, i);
    // To open a file that git ignores is no fault, but a pattern that matches nothing is.
    if (!skip->path || g_str_equal(skip->path, document->path)) continue;
    g_autofree char *gap = skip_describe(skip, NULL);
    complain(server, gap);
    break;
  }
  if (report && alone)
    provisional_merge(report, document->report, document->checked, document->content);
  document_set_report(document, report ? report : report_new("check"));
  document->provisional = alone;
  notify(server, "textDocument/publishDiagnostics",
         json_pack("{ss so* so}", "uri", document->uri, "version",
                   server->client.diagnostic_versions ? json_integer(document->version) : NULL,
                   "diagnostics",
                   client_diagnostics(&server->client, document_diagnostics(document))));
}

// Runs the analysis again, to ask it something. Its troubles have been told already.
static void inspect(Server *server, Document *document,
                    void (*ask)(CheckAnalysis *, Report *, void *), void *data) {
  CheckerOptions options = {.inspect = ask, .inspect_data = data};
  Report *report = analyse(server, document, options, NULL);
  if (report) report_free(report);
}

static bool is_in_large_project(const Document *document) {
  const GPtrArray *sets = document->discovery ? document->discovery->sets : NULL;
  return sets && sets->len && ((const FileSet *)sets->pdata[0])->files->len > LARGE_PROJECT_FILES;
}

static void bring_up_to_date(Server *server, Document *document) {
  if (document->checked == document->content) return;
  check_and_publish(server, document, document->report && is_in_large_project(document));
}

static void use_pause(Server *server) {
  const GPtrArray *documents = server->documents;
  for (guint i = 0; i < documents->len && !transport_has_input(&server->transport, 0); i++) {
    bring_up_to_date(server, documents->pdata[i]);
  }
  for (guint i = 0; i < documents->len; i++) {
    Document *document = documents->pdata[i];
    if (!document->provisional) continue;
    if (transport_has_input(&server->transport, PAUSE_MS)) return;
    check_and_publish(server, document, false);
  }
}

static const json_t *about_document(const json_t *parameters, const char *key) {
  return json_object_get(json_object_get(parameters, "textDocument"), key);
}

static Document *document_in(const Server *server, const json_t *parameters) {
  const char *uri = json_string_value(about_document(parameters, "uri"));
  for (guint i = 0; uri && i < server->documents->len; i++) {
    Document *document = server->documents->pdata[i];
    if (strcmp(document->uri, uri) == 0) return document;
  }
  return NULL;
}

static void take_change(Document *document, const json_t *parameters, const json_t *change) {
  document->version = json_integer_value(about_document(parameters, "version"));
  document_change(document, change);
}

static void did_open(Server *server, const json_t *parameters) {
  Document *document = document_in(server, parameters);
  const char *uri = json_string_value(about_document(parameters, "uri"));
  if (!document && uri && (document = document_new(uri)))
    g_ptr_array_add(server->documents, document);
  if (document) take_change(document, parameters, json_object_get(parameters, "textDocument"));
}

static void did_change(Server *server, const json_t *parameters) {
  Document *document = document_in(server, parameters);
  const json_t *changes = json_object_get(parameters, "contentChanges");
  for (size_t i = 0; document && i < json_array_size(changes); i++)
    take_change(document, parameters, json_array_get(changes, i));
}

// Files may have come or gone, the configuration may differ, and one file can make another hot.
static void did_change_files(Server *server, G_GNUC_UNUSED const json_t *parameters) {
  for (guint i = 0; i < server->documents->len; i++)
    document_invalidate(server->documents->pdata[i]);
  projects_forget();
  g_clear_pointer(&server->last_complaint, g_free);
}

static void did_close(Server *server, const json_t *parameters) {
  Document *document = document_in(server, parameters);
  if (!document) return;
  notify(server, "textDocument/publishDiagnostics",
         json_pack("{ss s[]}", "uri", document->uri, "diagnostics"));
  g_ptr_array_remove(server->documents, document);
  // Its unsaved text was context for the others.
  for (guint i = 0; i < server->documents->len; i++)
    document_set_report(server->documents->pdata[i], NULL);
}

// Editors do not tell a server for source files that its configuration was saved, unless asked.
static void watch_configuration(Server *server, G_GNUC_UNUSED const json_t *parameters) {
  if (!server->client.watches_files) return;
  server->client.watches_files = false;
  json_t *registration = json_pack("{ss ss s{s[{ss}{ss}]}}", "id", "configuration", "method",
                                   WATCHED_FILES, "registerOptions", "watchers", "globPattern",
                                   "**/" CONFIG_FILE, "globPattern", "**/" CONFIG_FILE_SHORT);
  transport_write(&server->transport,
                  json_pack("{ss ss s{s[o]}}", "id", "watch", "method", "client/registerCapability",
                            "params", "registrations", registration));
}

static json_t *initialize(Server *server, const json_t *parameters) {
  server->client = client_read(parameters);
  const char *uri = json_string_value(json_object_get(parameters, "rootUri"));
  g_autofree char *folder = uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
  server->folder = folder ? realpath(folder, NULL) : NULL;
  server->initialized = true;
  return json_pack("{so s{ss ss}}", "capabilities", client_server_capabilities(&server->client),
                   "serverInfo", "name", "gpuguard", "version", GG_VERSION);
}

static json_t *shut_down(Server *server, G_GNUC_UNUSED const json_t *parameters) {
  server->shut_down = true;
  return json_null();
}

static json_t *hover(Server *server, const json_t *parameters) {
  Document *document = document_in(server, parameters);
  if (!document) return json_null();
  bring_up_to_date(server, document);
  const json_t *position = json_object_get(parameters, "position");
  g_autoptr(GHashTable) unsaved = unsaved_texts(server, document);
  CheckerOptions options = {.unsaved = unsaved, .baseline = server->baseline};
  ExplainedPlace place = {.path = document->path, .line = document_line_at(document, position)};
  g_auto(Explanation) explanation = {0};
  bool is_explained =
      document->discovery && explain_line(document->discovery, options, place, &explanation, NULL);
  return document_hover(document, position, is_explained ? &explanation : NULL,
                        server->client.markdown_hover);
}

static bool asks_for_quick_fixes(const json_t *parameters) {
  const json_t *kinds = json_object_get(json_object_get(parameters, "context"), "only");
  for (size_t i = 0; i < json_array_size(kinds); i++) {
    const char *kind = json_string_value(json_array_get(kinds, i));
    if (kind && (!*kind || strcmp(kind, "quickfix") == 0)) return true;
  }
  return !json_array_size(kinds);
}

static json_t *code_action(Server *server, const json_t *parameters) {
  Document *document = document_in(server, parameters);
  if (!document || !asks_for_quick_fixes(parameters)) return json_null();
  bring_up_to_date(server, document);
  const json_t *range = json_object_get(parameters, "range");
  g_autoptr(Evidence) evidence = evidence_new();
  if (document_has_fixable(document, range)) {
    inspect(server, document, evidence_gather, evidence);
  }
  return client_code_actions(&server->client, document_code_actions(document, range, evidence));
}

static json_t *execute_command(Server *server, const json_t *parameters) {
  const char *command = json_string_value(json_object_get(parameters, "command"));
  json_t *edit = json_array_get(json_object_get(parameters, "arguments"), 0);
  if (server->client.applies_edits && g_strcmp0(command, APPLY_COMMAND) == 0 && edit) {
    transport_write(&server->transport,
                    json_pack("{si ss s{sO}}", "id", ++server->edits_sent, "method",
                              "workspace/applyEdit", "params", "edit", edit));
  }
  return json_null();
}

static const struct Method {
  const char *name;
  json_t *(*answer)(Server *server, const json_t *parameters);
  void (*take_notice)(Server *server, const json_t *parameters);
} METHODS[] = {
    {"initialize", .answer = initialize},
    {"initialized", .take_notice = watch_configuration},
    {"shutdown", .answer = shut_down},
    {"textDocument/hover", .answer = hover},
    {"textDocument/codeAction", .answer = code_action},
    {"workspace/executeCommand", .answer = execute_command},
    {"textDocument/didOpen", .take_notice = did_open},
    {"textDocument/didChange", .take_notice = did_change},
    {"textDocument/didSave", .take_notice = did_change_files},
    {"textDocument/didClose", .take_notice = did_close},
    {WATCHED_FILES, .take_notice = did_change_files},
    {0},
};

static void refuse(Server *server, json_t *id, int code, const char *message) {
  transport_write(&server->transport, json_pack("{sO? s{si so}}", "id", id, "error", "code", code,
                                                "message", json_text(message)));
}

static void answer(Server *server, const struct Method *method, json_t *id,
                   const json_t *parameters) {
  if (server->shut_down) {
    refuse(server, id, INVALID_REQUEST, "the server has been shut down");
  } else if (!server->initialized && method->answer != initialize) {
    refuse(server, id, SERVER_NOT_INITIALIZED, "send initialize first");
  } else if (server->initialized && method->answer == initialize) {
    refuse(server, id, INVALID_REQUEST, "initialize may be sent only once");
  } else if (!method->answer) {
    refuse(server, id, METHOD_NOT_FOUND, "gpuguard does not have this method");
  } else {
    json_t *result = method->answer(server, parameters);
    transport_write(&server->transport, json_pack("{sO so}", "id", id, "result", result));
  }
}

static void handle(Server *server, GBytes *body) {
  json_error_t problem;
  // Some editors send a file's stray bytes as they are.
  Text raw = text_of_bytes(body);
  g_autofree char *text = g_utf8_make_valid(raw.size ? raw.start : "", (gssize)raw.size);
  json_auto_t *message = json_loads(text, JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
  if (!message) {
    refuse(server, NULL, PARSE_ERROR, problem.text);
    return;
  }
  json_t *id = json_object_get(message, "id");
  const char *name = json_string_value(json_object_get(message, "method"));
  const struct Method *method = METHODS;
  while (method->name && g_strcmp0(method->name, name) != 0) method++;
  if (!name) {
    bool is_response = json_object_get(message, "result") || json_object_get(message, "error");
    if (!is_response) refuse(server, id, INVALID_REQUEST, "the message has no method");
  } else if (strcmp(name, "exit") == 0) {
    server->exited = true;
  } else if (id) {
    answer(server, method, id, json_object_get(message, "params"));
  } else if (method->take_notice && server->initialized && !server->shut_down) {
    method->take_notice(server, json_object_get(message, "params"));
  }
}

int lsp_serve(int input, FILE *output, const Baseline *baseline, GError **error) {
  g_autoptr(GString) pending = g_string_new("");
  g_autoptr(GPtrArray) documents = g_ptr_array_new_with_free_func((GDestroyNotify)document_free);
  Server server = {
      .transport = {input, output, pending}, .baseline = baseline, .documents = documents};
  while (!server.exited) {
    g_autoptr(GBytes) body = transport_read(&server.transport, error);
    if (!body) break;
    handle(&server, body);
    if (!server.shut_down) use_pause(&server);
  }
  g_free(server.last_complaint);
  g_free(server.folder);
  return server.shut_down ? 0 : 1;  // as the protocol asks
}
