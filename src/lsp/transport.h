// The Language Server Protocol's framing: headers, an empty line, then that many bytes of JSON.
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
  int input;
  FILE *output;
  GString *pending;  // read, but not yet taken
} Transport;

// The next message's body. NULL at the end of the input, or, with an error, if framing is lost.
GBytes *transport_read(Transport *transport, GError **error);
// Whether the client has sent more, or does within this time.
bool transport_has_input(const Transport *transport, int milliseconds);
// Takes the message, and adds "jsonrpc".
void transport_write(Transport *transport, json_t *message);
