// Streams as the report names them.
#pragma once

#include "log/recording.h"

// "the default stream", "stream 3". The caller frees it.
char *stream_describe(const Process *process, uint32_t stream);
