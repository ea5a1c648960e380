#include "run/timeline/streams.h"

char *stream_describe(const Process *process, uint32_t stream) {
  if (!stream) return g_strdup("a graph's branch");
  const LogStream *info = process_stream(process, stream);
  g_autofree char *device =
      info->device > 0 ? g_strdup_printf(" of GPU %d", info->device) : g_strdup("");
  if (info->kind == STREAM_LEGACY) return g_strconcat("the default stream", device, NULL);
  if (info->kind == STREAM_PER_THREAD)
    return g_strdup_printf("per-thread stream %u%s", stream, device);
  return g_strdup_printf("stream %u%s", stream, device);
}
