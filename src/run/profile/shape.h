// A table of a struct's fields. From it come adding one struct to another, saving, loading and
// freeing, so a new total is one row.
#pragma once

#include <stddef.h>

#include "run/symbols/stacks.h"

typedef enum {
  TYPE_REAL,
  TYPE_U64,
  TYPE_U32,
  TYPE_INT,
  TYPE_FLAG,
  TYPE_NAME,     // const char *, interned
  TYPE_PLACE,    // const Frame *, from frame_keep()
  TYPE_JSON,     // json_t *
  TYPE_FINDING,  // Finding *; its struct's `join` adds it
  TYPE_REALS,    // `count` doubles in place
  TYPE_STRUCTS,  // `count` structs in place
  TYPE_POINTER,  // to a struct, or NULL
  TYPE_LIST,     // GArray of structs; those with equal KEY fields are one
  TYPE_NUMBERS,  // GArray of double; its struct's `join` adds it
} FieldType;

// What becomes of a field when a later part is added. FIRST and LAST pass over zeros. A struct or a
// list takes SUM to be added field by field, or FIRST or LAST to be taken whole.
typedef enum { KEY, FIRST, LAST, SUM, MOST, LEAST, BY_JOIN } Joining;

typedef struct Shape Shape;

typedef struct {
  const char *name;
  size_t offset;
  FieldType type;
  Joining joining;
  const Shape *shape;
  size_t count;
} Field;

struct Shape {
  size_t size;
  const Field *fields;  // the last has no name
  // Adds the BY_JOIN fields, before the others are. May be NULL.
  void (*join)(void *to, const void *from, void *context);
};

// NOLINTBEGIN(bugprone-macro-parentheses)
// clang-format off
#define FIELD_TYPE(value) _Generic(value, \
    double: TYPE_REAL, uint64_t: TYPE_U64, uint32_t: TYPE_U32, int: TYPE_INT, bool: TYPE_FLAG, \
    const char *: TYPE_NAME, const Frame *: TYPE_PLACE, json_t *: TYPE_JSON, \
    Finding *: TYPE_FINDING, GArray *: TYPE_NUMBERS)
#define MEMBER(Type, member) (((Type *)NULL)->member)
#define FIELD(Type, member, joining) \
  {#member, offsetof(Type, member), FIELD_TYPE(MEMBER(Type, member)), joining, NULL, 0}
#define REALS(Type, member, joining) \
  {#member, offsetof(Type, member), TYPE_REALS, joining, NULL, sizeof MEMBER(Type, member) / 8}
#define STRUCTS(Type, member, joining, shape, count) \
  {#member, offsetof(Type, member), TYPE_STRUCTS, joining, &shape, count}
#define POINTER(Type, member, shape) {#member, offsetof(Type, member), TYPE_POINTER, SUM, &shape, 0}
#define LIST(Type, member, joining, shape) \
  {#member, offsetof(Type, member), TYPE_LIST, joining, &shape, 0}
#define SHAPE(Type, join, ...) {sizeof(Type), (const Field[]){__VA_ARGS__, {0}}, join}
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

// Makes the empty lists of a struct whose other fields are zeros.
void shape_init(const Shape *shape, void *object);
void shape_clear(const Shape *shape, void *object);
// `fresh` says that nothing has been added to `to` yet.
void shape_add(const Shape *shape, void *to, const void *from, bool fresh, void *context);
// Adds the list `from` to `to`. `places`, unless NULL, gets the index that each element went to.
void shape_add_list(const Shape *shape, GArray *to, const GArray *from, guint *places,
                    void *context);

// shape_json.c. Zeros are left out.
json_t *shape_to_json(const Shape *shape, const void *object);
// For an object that shape_init() has made. The error names the field.
bool shape_from_json(const Shape *shape, void *object, const json_t *json, GError **error);

static inline void *field_in(const Field *field, const void *object) {
  return (char *)object + field->offset;
}

// Of a field that holds one number or pointer.
size_t field_size(const Field *field);
// Appends an element that shape_init() has made.
void *shape_append(const Shape *shape, GArray *list);
