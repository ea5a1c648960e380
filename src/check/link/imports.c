// A Python import gives its global a value only once something looks that up. So one that nothing
// uses takes no part in linking, and an edit can add or remove it without a new link.
#include "check/link/linker.h"

static void follow_import(Linker *linker, Import import, uint32_t cell) {
  const Term *terms = import.unit->summary.outline.terms.at;
  uint32_t first = import.unit->first_term;
  add_use(linker, first + import.source, USE_COPY, AT(linker, cells, Cell, cell)->node, 0);
  for (TermRef at = import.source; terms[at].kind == TERM_MEMBER && !terms[at].is_needed;
       at = terms[at].of) {
    uint32_t *is_followed = map_at(&linker->index, map_key(KEY_FOLLOWED, first + at, 0));
    if (*is_followed) return;
    *is_followed = true;
    lexicon_add(linker->project->lexicon, terms[at].name, NAME_IS_READ);
    add_use(linker, first + terms[at].of, USE_LOAD, first + at, terms[at].name);
  }
}

void add_imports(Linker *linker, const Unit *unit) {
  FOR_EACH_IN(Alias, alias, unit->summary.outline.imports) {
    NameHash name = unit->summary.outline.terms.at[alias->target].name;
    uint32_t cell = cell_of(linker, object_of(OBJECT_MODULE, unit->module), name);
    Import import = {unit, alias->source, AT(linker, cells, Cell, cell)->first_import};
    // An entry's program runs all that it imports.
    if (linker->project->request->entry_path) {
      follow_import(linker, import, cell);
    } else {
      AT(linker, cells, Cell, cell)->first_import = linker->imports.len;
      VECTOR_ADD(&linker->imports, import);
    }
  }
}

void follow_imports(Linker *linker, uint32_t module, uint32_t view) {
  const View *found = AT(linker, views, View, view);
  lexicon_add_holding(linker->project->lexicon, place_of_global(module, found->name), HOLDS_OWN);
  uint32_t cell = *AT(linker, view_cells, uint32_t, found->cells.first);
  uint32_t next = AT(linker, cells, Cell, cell)->first_import;
  AT(linker, cells, Cell, cell)->first_import = 0;
  for (; next; next = AT(linker, imports, Import, next)->next)
    follow_import(linker, *AT(linker, imports, Import, next), cell);
}
