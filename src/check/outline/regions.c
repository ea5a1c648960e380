// Opens regions, those that comments ask for among them.
#include "check/outline/builder.h"
#include "syntax/markers.h"

Scope add_region(Builder *builder, Scope scope, RegionKind kind, uint32_t start, uint32_t end) {
  Region region = {kind,
                   scope.region,
                   scope.function,
                   start,
                   end,
                   facts_line_at(builder->facts, start),
                   facts_line_at(builder->facts, end)};
  g_array_append_val(builder->regions, region);
  scope.region = (int32_t)builder->regions->len - 1;
  scope.is_rare |= kind == REGION_RARE;
  if (kind == REGION_MARKED_HOT || (kind > REGION_MARKED_HOT && !scope.is_absent)) {
    scope.is_absent = kind == REGION_ABSENT;
    scope.imposed = scope.is_absent      ? FUNCTION_ABSENT
                    : kind == REGION_OFF ? FUNCTION_OFF
                                         : FUNCTION_MARKED;
  }
  return scope;
}

Scope enter(Builder *builder, Scope scope, RegionKind kind, const Fact *fact) {
  return kind == REGION_FUNCTION ? scope : add_region(builder, scope, kind, fact->start, fact->end);
}

Scope enter_markers(Builder *builder, Scope scope, const Fact *fact) {
  const HeatMarker *markers = (HeatMarker *)builder->heat_markers->data;
  int count = (int)builder->heat_markers->len;
  while (builder->next_marker < count && markers[builder->next_marker].end <= fact->start) {
    builder->next_marker++;
  }
  for (int i = MAX(builder->next_marker, scope.marker + 1);
       i < count && markers[i].start <= fact->start; i++) {
    if (fact->end > markers[i].end || fact->kind == FACT_BLOCK) continue;
    scope = enter(builder, scope, markers[i].is_hot ? REGION_MARKED_HOT : REGION_OFF, fact);
    scope.marker = i;
  }
  return scope;
}

static int compare_markers(const void *left, const void *right) {
  const HeatMarker *a = left, *b = right;
  return a->start != b->start ? (a->start < b->start ? -1 : 1)
                              : (a->end < b->end) - (a->end > b->end);
}

void read_markers(Builder *builder) {
  for (guint i = 0; i < builder->facts->markers->len; i++) {
    const Marker *marker = &g_array_index(builder->facts->markers, Marker, i);
    if (marker->kind == MARKER_OK) {
      const char *reason = marker->reason ? marker->reason : "";
      SuppressionFact suppression = {marker->line, marker->column, marker->first_line,
                                     marker->last_line,
                                     strings_add(builder->strings, reason, strlen(reason))};
      g_array_append_val(builder->suppressions, suppression);
    } else {
      HeatMarker heat = {facts_line_start(builder->facts, marker->first_line),
                         facts_line_start(builder->facts, marker->last_line + 1),
                         marker->kind == MARKER_HOT};
      g_array_append_val(builder->heat_markers, heat);
    }
  }
  g_array_sort(builder->heat_markers, compare_markers);
}
