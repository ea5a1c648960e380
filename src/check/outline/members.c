// Members that are not written as `object.name`: those that a text names, as for `setattr`, and a
// named tuple's, which are taken by position.
#include "check/outline/builder.h"

void note_member_use(Builder *builder, const Fact *member, bool is_store, const Scope *scope) {
  enum { KEY_USE = 21 };
  if (!builds_python(builder) || !member->link) return;
  Field *field = BUILT(builder, fields, Field, member->link - 1);
  field->is_assigned |= is_store;
  uint32_t *is_noted =
      map_at(&builder->index, map_key(KEY_USE + is_store, scope->region, field->term));
  if (*is_noted) return;
  *is_noted = true;
  FieldUse use = {member->link - 1, is_store, scope->region,
                  facts_line_at(builder->facts, member->start)};
  g_array_append_val(builder->field_uses, use);
}

TermRef term_of_named_member(Builder *builder, Fact *owner, Fact *name, const Scope *scope) {
  if (!fact_is(name, FACT_STRING) || !name->name || name->size > 1) return 0;
  TermRef member =
      add_term(builder, TERM_MEMBER, term_of(builder, owner, scope), hash_of(builder, name));
  link_field(builder, name, member, false, scope);
  return member;
}

void outline_member_store(Builder *builder, Fact *call, const Scope *scope) {
  if (fact_child_count(call) != 4) return;
  Fact *owner = call + 1 + call[1].size, *name = owner + owner->size;
  TermRef member = term_of_named_member(builder, owner, name, scope);
  if (!member) return;
  add_alias(builder, member, term_of(builder, fact_last(call), scope));
  link_field(builder, name, member, true, scope);
  note_member_use(builder, name, true, scope);
}

void link_positions(Builder *builder, Fact *fact, TermRef tuple, uint32_t first, uint32_t count,
                    const Scope *scope) {
  if (!builds_python(builder) || tuple <= FOREIGN_TERM || scope->is_absent) return;
  TermRef term = add_term(builder, TERM_MEMBER, tuple, name_hash(BY_POSITION));
  fact->link = builder->fields->len + 1;
  for (uint32_t i = first; i < first + count; i++) {
    Field field = {term, scope->task, (int32_t)take_inputs(builder, scope, 1), NONE,
                   .position = i + 1};
    g_array_append_val(builder->fields, field);
  }
}

void outline_position(Builder *builder, Fact *index, const Scope *scope) {
  Fact *number = fact_last(index);
  const char *digits = fact_name(builder->facts, number);
  if (!builds_python(builder) || !fact_is(number, FACT_NUMBER) || digits[1] ||
      number != index + 1 + index[1].size || program_name(builder->program, index + 1)->attributes)
    return;
  link_positions(builder, number, term_of(builder, index + 1, scope), *digits - '0', 1, scope);
}

static void add_field_names(Builder *builder, Fact *text) {
  if (!fact_is(text, FACT_STRING)) return;
  Text quoted = fact_text(builder->facts, text);
  g_autofree char *all = g_strndup(quoted.start, quoted.size);
  char *rest = all;
  for (char *word; (word = strsep(&rest, "\"', \t\r\n"));) {
    NameHash name = name_hash(word);
    if (*word) g_array_append_val(builder->record_fields, name);
  }
}

TermRef term_of_tuple_class(Builder *builder, Fact *call) {
  Fact *name = fact_child(call, ROLE_ARGUMENT), *fields = name ? name + name->size : NULL;
  if (!name || fields == call + call->size) return 0;
  if (fields->kind == FACT_KEYWORD && fields->size > 1) fields++;
  Class class = {hash_of(builder, name), builder->record_fields->len, .is_declared = true,
                 .is_tuple = true};
  add_field_names(builder, fields);
  if (fields->kind == FACT_LIST || fields->kind == FACT_TUPLE) {
    FOR_EACH_CHILD(field, fields) {
      if (field->kind != FACT_STRING && field->kind != FACT_TUPLE) break;
      add_field_names(builder, field->kind == FACT_TUPLE ? fact_first(field) : field);
    }
  }
  class.field_count = builder->record_fields->len - class.first_field;
  g_array_append_val(builder->classes, class);
  return add_term(builder, TERM_CLASS, builder->classes->len - 1, 0);
}
