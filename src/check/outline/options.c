// An option of the command line is a field of an object that we do not see being made.
#include "check/outline/builder.h"

enum { LONGEST_OPTION = 80 };

// The text that names the field: `dest=`, or else the first long spelling.
static Fact *naming_text(const Facts *facts, Fact *call) {
  Fact *found = NULL;
  FOR_EACH_CHILD(argument, call) {
    if (argument->role != ROLE_ARGUMENT) continue;
    if (argument->kind == FACT_KEYWORD && fact_named(facts, argument, "dest"))
      return fact_first(argument);
    if (found || argument->kind != FACT_STRING) continue;
    const char *text = facts->text + argument->start + 1;
    if (call[1].tag || (argument->end - argument->start > 4 && text[0] == '-' && text[1] == '-'))
      found = argument;
  }
  return found;
}

void outline_option(Builder *builder, Fact *call, const Scope *scope) {
  Fact *named = naming_text(builder->facts, call);
  if (!fact_is(named, FACT_STRING) || named->end - named->start > LONGEST_OPTION ||
      named->end - named->start < 3)
    return;
  g_autofree char *text =
      g_strndup(builder->facts->text + named->start + 1, named->end - named->start - 2);
  NameHash name = name_hash(g_strdelimit(text + strspn(text, "-"), "-", '_'));
  link_field(builder, named, add_term(builder, TERM_MEMBER, add_variable(builder), name), true,
             scope);
  if (named->link) BUILT(builder, fields, Field, named->link - 1)->preset = PRESET_ON_COMMAND_LINE;
}
