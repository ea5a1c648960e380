// Structs to JSON and back, by their Shape. What is read is checked for its type and range.
#include <math.h>
#include <string.h>

#include "report/error.h"
#include "report/rules.h"
#include "run/profile/shape.h"

// Keeps sums and roundings of a damaged file's numbers in range.
static const double largest_real = 1e24;

// A path need not be UTF-8, so such a text is escaped, and put in a list.
static json_t *text_json(const char *text) {
  if (!text) return json_null();
  if (g_utf8_validate(text, -1, NULL)) return json_string_nocheck(text);
  g_autofree char *escaped = g_strescape(text, NULL);
  return json_pack("[s]", escaped);
}

static char *text_read(const json_t *json) {
  const char *escaped = json_string_value(json_array_get(json, 0));
  return escaped ? g_strcompress(escaped) : g_strdup(json_string_value(json));
}

static const char *name_read(const json_t *json) {
  g_autofree char *text = text_read(json);
  return g_intern_string(text);
}

static json_t *real_json(double value) {
  return json_real(isfinite(value) ? CLAMP(value, -largest_real, largest_real) : 0);
}

static bool real_read(const json_t *json, double *value) {
  *value = json_number_value(json);
  return json_is_number(json) && fabs(*value) <= largest_real;
}

static json_t *finding_json(const Finding *finding) {
  json_t *trace = json_array();
  for (guint i = 0; i < finding->trace->len; i++) {
    const TraceStep *step = &g_array_index(finding->trace, TraceStep, i);
    json_array_append_new(trace, json_pack("[oiob]", text_json(step->path), step->line,
                                           text_json(step->note), step->detail));
  }
  const Cost *cost = &finding->cost;
  return json_pack("{s:s,s:i,s:[oiiii],s:o,s:o,s:o,s:o,s:[bIIooo],s:O}", "rule", finding->rule,
                   "severity", finding->severity, "place", text_json(finding->path), finding->line,
                   finding->column, finding->end_line, finding->end_column, "message",
                   text_json(finding->message), "hint", text_json(finding->hint), "scope",
                   text_json(finding->scope), "trace", trace, "cost", cost->measured,
                   (json_int_t)cost->count, (json_int_t)cost->bytes, real_json(cost->blocked_us),
                   real_json(cost->saving_us), real_json(cost->saving_with_others_us), "extra",
                   finding->extra ? finding->extra : json_null());
}

static bool trace_read(Finding *finding, const json_t *trace) {
  for (size_t i = 0; i < json_array_size(trace); i++) {
    json_t *path, *note;
    int line, detail;
    if (json_unpack(json_array_get(trace, i), "[oiob]", &path, &line, &note, &detail) != 0)
      return false;
    TraceStep step = {text_read(path), line, text_read(note), .detail = detail};
    g_array_append_val(finding->trace, step);
    if (!step.path || line < 0) return false;
  }
  return true;
}

static bool finding_read(const json_t *json, Finding **out) {
  const char *rule;
  int severity, measured, line, column, end_line, end_column;
  json_int_t count, bytes;
  json_t *path, *message, *hint, *scope, *trace, *times[3], *extra;
  if (json_unpack((json_t *)json, "{s:s,s:i,s:[oiiii],s:o,s:o,s:o,s:o,s:[bIIooo],s:o}", "rule",
                  &rule, "severity", &severity, "place", &path, &line, &column, &end_line,
                  &end_column, "message", &message, "hint", &hint, "scope", &scope, "trace", &trace,
                  "cost", &measured, &count, &bytes, &times[0], &times[1], &times[2], "extra",
                  &extra) != 0 ||
      !rule_find(rule) || severity < 0 || severity > SEVERITY_ERROR || !name_read(path) ||
      (line | column | end_line | end_column) < 0 || count < 0 || bytes < 0)
    return false;
  Finding *finding = *out = finding_new(rule_find(rule)->id, severity, name_read(path), line);
  finding->column = column;
  finding->end_line = end_line;
  finding->end_column = end_column;
  finding->message = text_read(message);
  finding->hint = text_read(hint);
  finding->scope = text_read(scope);
  finding->extra = json_is_object(extra) ? json_incref(extra) : json_object();
  Cost *cost = &finding->cost;
  *cost = (Cost){.measured = measured, .count = count, .bytes = bytes};
  return finding->message && trace_read(finding, trace) && real_read(times[0], &cost->blocked_us) &&
         real_read(times[1], &cost->saving_us) && real_read(times[2], &cost->saving_with_others_us);
}

// An integer stands for so many zeros.
static json_t *reals_json(const double *values, size_t count) {
  json_t *list = json_array();
  size_t zeros = 0;
  for (size_t i = 0; i < count; i++) {
    if (values[i] && zeros) json_array_append_new(list, json_integer((json_int_t)zeros));
    if (values[i]) json_array_append_new(list, real_json(values[i]));
    zeros = values[i] ? 0 : zeros + 1;
  }
  return list;
}

// With `growing`, the values go to that array, up to `count` of them.
static bool reals_read(const json_t *list, double *values, size_t count, GArray *growing) {
  size_t at = 0;
  for (size_t i = 0; i < json_array_size(list); i++) {
    const json_t *item = json_array_get(list, i);
    if (json_is_integer(item)) {
      at += CLAMP(json_integer_value(item), 0, (json_int_t)count);
      continue;
    }
    if (at >= count) return false;
    double value;
    if (!real_read(item, &value)) return false;
    if (growing) g_array_append_val(g_array_set_size(growing, at), value);
    if (values) values[at] = value;
    at++;
  }
  return json_is_array(list);
}

static json_t *structs_json(const Shape *shape, const void *first, size_t count) {
  json_t *list = json_array();
  for (size_t i = 0; i < count; i++)
    json_array_append_new(list, shape_to_json(shape, (const char *)first + i * shape->size));
  return list;
}

static json_t *field_json(const Field *field, const void *at) {
  if (field->type == TYPE_REALS) return reals_json(at, field->count);
  if (field->type == TYPE_STRUCTS) return structs_json(field->shape, at, field->count);
  union {
    uint64_t bits;
    int small;
    double real;
    void *pointer;
    const Frame *place;
    const GArray *list;
  } value = {0};
  memcpy(&value, at, field_size(field));
  if (!value.bits) return NULL;
  switch (field->type) {
    case TYPE_REAL:
      return real_json(value.real);
    case TYPE_INT:
      return json_integer(value.small);
    case TYPE_NAME:
      return text_json(value.pointer);
    case TYPE_PLACE:
      return json_pack("[oiIo]", text_json(value.place->path), value.place->line,
                       (json_int_t)value.place->offset, text_json(value.place->function));
    case TYPE_JSON:
      return json_incref(value.pointer);
    case TYPE_FINDING:
      return finding_json(value.pointer);
    case TYPE_POINTER:
      return shape_to_json(field->shape, value.pointer);
    case TYPE_LIST:
      return value.list->len ? structs_json(field->shape, value.list->data, value.list->len) : NULL;
    case TYPE_NUMBERS:
      return reals_json((const double *)(void *)value.list->data, value.list->len);
    default:
      return json_integer((json_int_t)value.bits);
  }
}

json_t *shape_to_json(const Shape *shape, const void *object) {
  json_t *json = json_object();
  for (const Field *field = shape->fields; field->name; field++) {
    json_t *value = field_json(field, field_in(field, object));
    if (value) json_object_set_new_nocheck(json, field->name, value);
  }
  return json;
}

static bool place_read(const json_t *json, const Frame **place) {
  json_t *path, *function;
  json_int_t offset;
  int line;
  if (json_unpack((json_t *)json, "[oiIo]", &path, &line, &offset, &function) != 0 || line < 0)
    return false;
  *place =
      frame_keep(&(Frame){name_read(path), name_read(function), line, .offset = (uint32_t)offset});
  return *place;
}

static bool structs_read(const Field *field, void *at, const json_t *json, GError **error) {
  bool grows = field->type == TYPE_LIST;
  if (!json_is_array(json) || (!grows && json_array_size(json) != field->count)) return false;
  for (size_t i = 0; i < json_array_size(json); i++) {
    void *one =
        grows ? shape_append(field->shape, *(GArray **)at) : (char *)at + i * field->shape->size;
    if (!shape_from_json(field->shape, one, json_array_get(json, i), error)) return false;
  }
  return true;
}

static bool field_read(const Field *field, void *at, const json_t *json, GError **error) {
  enum { MOST_NUMBERS = 1 << 20 };
  json_int_t whole = json_integer_value(json);
  switch (field->type) {
    case TYPE_REAL:
      return real_read(json, at);
    case TYPE_NAME:
      return (*(const char **)at = name_read(json));
    case TYPE_PLACE:
      return place_read(json, at);
    case TYPE_JSON:
      return (*(json_t **)at = json_incref((json_t *)json));
    case TYPE_FINDING:
      return finding_read(json, at);
    case TYPE_REALS:
      return reals_read(json, at, field->count, NULL);
    case TYPE_NUMBERS:
      return reals_read(json, NULL, MOST_NUMBERS, *(GArray **)at);
    case TYPE_POINTER:
      shape_init(field->shape, *(void **)at = g_malloc0(field->shape->size));
      return shape_from_json(field->shape, *(void **)at, json, error);
    case TYPE_STRUCTS:
    case TYPE_LIST:
      return structs_read(field, at, json, error);
    default:
      if (field->type == TYPE_FLAG) whole = whole != 0;
      memcpy(at, &whole, field_size(field));
      return json_is_integer(json);
  }
}

bool shape_from_json(const Shape *shape, void *object, const json_t *json, GError **error) {
  if (!json_is_object(json)) return error_set(error, "an object is missing");
  for (const Field *field = shape->fields; field->name; field++) {
    const json_t *value = json_object_get(json, field->name);
    g_autoptr(GError) inner = NULL;
    if (!value || field_read(field, field_in(field, object), value, &inner)) continue;
    return inner ? error_set(error, "in `%s`, %s", field->name, inner->message)
                 : error_set(error, "`%s` has a wrong value", field->name);
  }
  return true;
}
