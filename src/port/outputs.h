// The files that `port` writes, and the checks that none of them replaces an input.
#pragma once

#include "port/present/present.h"

// Before the sources are read, and after.
bool outputs_check_folder(const PortResult *port, GError **error);
bool outputs_spare_inputs(const PortResult *port, GError **error);

// The output folder and the patch.
bool outputs_write_port(const PortResult *port, GError **error);
// A file that quotes the sources, and so is as private as they are.
bool outputs_write_quoting(const PortResult *port, const char *path, const GString *text,
                           GError **error);
