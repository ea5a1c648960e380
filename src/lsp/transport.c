#include "lsp/transport.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "report/error.h"
#include "report/escape.h"

enum { LONGEST_HEADER = 8192, LARGEST_MESSAGE = 64 << 20 };

static bool read_more(Transport *transport) {
  char chunk[65536];
  ssize_t got = 0;
  while ((got = read(transport->input, chunk, sizeof chunk)) < 0 && errno == EINTR) continue;
  if (got > 0) g_string_append_len(transport->pending, chunk, got);
  return got > 0;
}

static bool parse_length(const char *header, guint64 *length, GError **error) {
  static const char name[] = "Content-Length:";
  g_auto(GStrv) fields = g_strsplit(header, "\r\n", -1);
  for (char **field = fields; *field; field++) {
    if (g_ascii_strncasecmp(*field, name, strlen(name)) != 0) continue;
    const char *value = g_strstrip(*field + strlen(name));
    return g_ascii_string_to_unsigned(value, 10, 0, LARGEST_MESSAGE, length, NULL) ||
           error_set(error, "Content-Length must be a number up to 64 MiB, not '%s'", value);
  }
  return error_set(error, "a message has no Content-Length header");
}

GBytes *transport_read(Transport *transport, GError **error) {
  GString *pending = transport->pending;
  const char *end = NULL;
  while (!(end = memmem(pending->str, pending->len, "\r\n\r\n", 4))) {
    if (pending->len > LONGEST_HEADER) {
      error_set(error, "a message's header does not end within %d bytes", LONGEST_HEADER);
      return NULL;
    }
    if (!read_more(transport)) return NULL;
  }
  g_autofree char *header = g_strndup(pending->str, end - pending->str);
  size_t start = end - pending->str + 4;
  guint64 length = 0;
  if (!parse_length(header, &length, error)) return NULL;
  while (pending->len < start + length) {
    if (!read_more(transport)) return NULL;
  }
  GBytes *body = g_bytes_new(pending->str + start, length);
  g_string_erase(pending, 0, (gssize)(start + length));
  return body;
}

bool transport_has_input(const Transport *transport, int milliseconds) {
  struct pollfd input = {.fd = transport->input, .events = POLLIN};
  return transport->pending->len > 0 ||
         (poll(&input, 1, milliseconds) > 0 && (input.revents & POLLIN));
}

void transport_write(Transport *transport, json_t *message) {
  json_object_set_new(message, "jsonrpc", json_string("2.0"));
  g_autoptr(GString) body = g_string_new("");
  append_json(body, message, JSON_COMPACT);
  json_decref(message);
  fprintf(transport->output, "Content-Length: %zu\r\n\r\n%s", body->len, body->str);
  fflush(transport->output);
}
