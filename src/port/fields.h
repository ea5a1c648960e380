// Short ways to read and write the JSON in which the stages record their results.
#pragma once

#include <stdbool.h>

#include "report/escape.h"

// NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument
#define FOR_EACH_JSON(item, array)                                             \
  for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0) \
    for (json_t * item; (item = json_array_get(array, item##_index)); item##_index++)
// NOLINTEND(bugprone-macro-parentheses)

// "" if there is none.
static inline const char *field_text(const json_t *object, const char *key) {
  return json_string_value(json_object_get(object, key)) ?: "";
}

static inline double field_number(const json_t *object, const char *key) {
  return json_number_value(json_object_get(object, key));
}

static inline int field_count(const json_t *object, const char *key) {
  return (int)field_number(object, key);
}

static inline bool field_true(const json_t *object, const char *key) {
  return json_is_true(json_object_get(object, key));
}

static inline bool field_is(const json_t *object, const char *key, const char *text) {
  return g_str_equal(field_text(object, key), text);
}

static inline void field_set_text(json_t *object, const char *key, const char *text) {
  json_object_set_new(object, key, json_text(text));
}

static inline void field_add(json_t *object, const char *key, json_int_t amount) {
  json_object_set_new(object, key,
                      json_integer(json_integer_value(json_object_get(object, key)) + amount));
}

// A new string, from one that this frees.
static inline json_t *json_take_text(char *text) {
  json_t *string = json_text(text);
  g_free(text);
  return string;
}
