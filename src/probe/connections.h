// Which sockets are a server's connections to its clients.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { KNOWN_CONNECTIONS = 128 };

typedef struct {
  uint64_t inode, first_ns, next_ns;
  enum { CONNECTION_SILENT, CONNECTION_SERVED, CONNECTION_OTHER } kind;  // the first may change
} Connection;

// What one of the probe's threads has found out. It starts as zeros.
typedef struct {
  Connection list[KNOWN_CONNECTIONS];
  unsigned count;
  uint16_t answering_port;
  uint64_t next_ns;
} Connections;

// Whether it came in over TCP, at a port on which the process has answered. The inode may be 0.
bool connection_is_served(Connections *known, uint64_t inode);
