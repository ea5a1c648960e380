// Failures are GErrors whose message names the file, the place and the cause.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Sets the error and returns false, so that a caller can `return error_set(...)`.
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
