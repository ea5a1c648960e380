#include "run/profile/shape.h"

#include <string.h>

#include "log/hash.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define AS(Type, pointer) (*(Type *)(pointer))

static void *element(const Shape *shape, const void *first, size_t index) {
  return (char *)first + index * shape->size;
}

size_t field_size(const Field *field) {
  if (field->type == TYPE_FLAG) return sizeof(bool);
  return field->type == TYPE_U32 || field->type == TYPE_INT ? 4 : 8;
}

void shape_init(const Shape *shape, void *object) {
  for (const Field *field = shape->fields; field->name; field++) {
    void *at = field_in(field, object);
    if (field->type == TYPE_LIST) AS(GArray *, at) = g_array_new(FALSE, TRUE, field->shape->size);
    if (field->type == TYPE_NUMBERS) AS(GArray *, at) = g_array_new(FALSE, TRUE, sizeof(double));
    for (size_t i = 0; field->type == TYPE_STRUCTS && i < field->count; i++)
      shape_init(field->shape, element(field->shape, at, i));
  }
}

void *shape_append(const Shape *shape, GArray *list) {
  g_array_set_size(list, list->len + 1);
  void *added = memset(element(shape, list->data, list->len - 1), 0, shape->size);
  shape_init(shape, added);
  return added;
}

static void empty_list(const Shape *shape, GArray *list) {
  for (guint i = 0; i < list->len; i++) shape_clear(shape, element(shape, list->data, i));
  list->len = 0;
}

void shape_clear(const Shape *shape, void *object) {
  for (const Field *field = shape->fields; field->name; field++) {
    void *at = field_in(field, object);
    for (size_t i = 0; field->type == TYPE_STRUCTS && i < field->count; i++)
      shape_clear(field->shape, element(field->shape, at, i));
    if (field->type == TYPE_JSON) json_decref(AS(json_t *, at));
    if (field->type == TYPE_FINDING) g_clear_pointer((Finding **)at, finding_free);
    if (field->type == TYPE_LIST) empty_list(field->shape, AS(GArray *, at));
    if (field->type == TYPE_LIST || field->type == TYPE_NUMBERS) g_array_unref(AS(GArray *, at));
    if (field->type == TYPE_POINTER && AS(void *, at)) {
      shape_clear(field->shape, AS(void *, at));
      g_free(AS(void *, at));
    }
  }
}

static uint64_t bits_of(const Field *field, const void *at) {
  uint64_t bits = 0;
  memcpy(&bits, at, field_size(field));
  return bits;
}

static void *key_of(const Shape *shape, const void *object) {
  uint64_t hash = 1;
  for (const Field *field = shape->fields; field->name; field++) {
    if (field->joining == KEY)
      hash = hash_mix(hash_mix(hash, 1), bits_of(field, field_in(field, object)));
  }
  return GSIZE_TO_POINTER(hash);
}

void shape_add_list(const Shape *shape, GArray *to, const GArray *from, guint *places,
                    void *context) {
  if (!from->len) return;
  g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);  // key → index, plus 1
  for (guint i = 0; i < to->len; i++)
    g_hash_table_insert(known, key_of(shape, element(shape, to->data, i)), GUINT_TO_POINTER(i + 1));
  for (guint i = 0; i < from->len; i++) {
    const void *added = element(shape, from->data, i);
    guint found = GPOINTER_TO_UINT(g_hash_table_lookup(known, key_of(shape, added)));
    shape_add(shape, found ? element(shape, to->data, found - 1) : shape_append(shape, to), added,
              !found, context);
    if (!found) g_hash_table_insert(known, key_of(shape, added), GUINT_TO_POINTER(to->len));
    if (places) places[i] = (found ? found : to->len) - 1;
  }
}

static double number_of(const Field *field, const void *at) {
  if (field->type == TYPE_REAL) return AS(const double, at);
  return field->type == TYPE_INT ? AS(const int, at) : (double)bits_of(field, at);
}

static void add_single(const Field *field, void *to, const void *from, bool fresh) {
  uint64_t old = bits_of(field, to), new = bits_of(field, from);
  Joining joining = field->joining;
  if (joining == SUM && field->type == TYPE_REAL) {
    AS(double, to) += AS(const double, from);
  } else if (joining == SUM) {
    if (__builtin_add_overflow(old, new, &new)) new = UINT64_MAX;
    memcpy(to, &new, field_size(field));
  } else if (fresh || (joining == FIRST && !old) || (joining == LAST && new) ||
             (joining == MOST && number_of(field, from) > number_of(field, to)) ||
             (joining == LEAST && number_of(field, from) < number_of(field, to))) {
    if (field->type == TYPE_JSON) {
      json_incref(AS(json_t *, from));
      json_decref(AS(json_t *, to));
    }
    memcpy(to, from, field_size(field));
  }
}

static void add_structs(const Field *field, void *to, const void *from, bool fresh, void *context) {
  const Shape *shape = field->shape;
  for (size_t i = 0; i < field->count && (fresh || field->joining != FIRST); i++) {
    void *one = element(shape, to, i);
    if (field->joining == LAST) {
      shape_clear(shape, one);
      shape_init(shape, memset(one, 0, shape->size));
    }
    shape_add(shape, one, element(shape, from, i), fresh || field->joining == LAST, context);
  }
}

static void add_field(const Field *field, void *to, const void *from, bool fresh, void *context) {
  switch (field->type) {
    case TYPE_REALS:
      for (size_t i = 0; i < field->count; i++) ((double *)to)[i] += ((const double *)from)[i];
      break;
    case TYPE_STRUCTS:
      add_structs(field, to, from, fresh, context);
      break;
    case TYPE_POINTER:
      if (!AS(void *const, from)) break;
      fresh = !AS(void *, to);
      if (fresh) shape_init(field->shape, AS(void *, to) = g_malloc0(field->shape->size));
      shape_add(field->shape, AS(void *, to), AS(void *const, from), fresh, context);
      break;
    case TYPE_LIST:
      if (field->joining == LAST && AS(GArray *const, from)->len)
        empty_list(field->shape, AS(GArray *, to));
      if (field->joining != FIRST || !AS(GArray *, to)->len)
        shape_add_list(field->shape, AS(GArray *, to), AS(GArray *const, from), NULL, context);
      break;
    default:
      add_single(field, to, from, fresh);
  }
}

void shape_add(const Shape *shape, void *to, const void *from, bool fresh, void *context) {
  if (shape->join) shape->join(to, from, context);
  for (const Field *field = shape->fields; field->name; field++) {
    if (field->joining != BY_JOIN)
      add_field(field, field_in(field, to), field_in(field, from), fresh, context);
  }
}
