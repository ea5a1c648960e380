#include "port/events.h"

#include "report/escape.h"

void event_emit(const PortOptions *options, const char *stage, const char *state,
                const char *detail) {
  if (!options->events) return;
  json_auto_t *event = json_pack("{si,ss,ss}", "schema", 1, "stage", stage, "state", state);
  if (detail) json_object_set_new(event, "detail", json_text(detail));
  json_dumpf(event, options->events, JSON_ENSURE_ASCII);
  fputc('\n', options->events);
  fflush(options->events);
}
