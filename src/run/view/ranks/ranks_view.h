// A job's ranks as text, as JSON fields and on the page. A job without ranks gets an empty list.
#pragma once

#include "run/view/view.h"

// The table follows the ledger's; `remarks` gets the sentences that the page has too.
void ranks_write_text(const Scene *scene, GString *table, GString *remarks);
void ranks_write_json(const Scene *scene);
void html_append_ranks(GString *out, const Scene *scene);
// Suits the longest of their steps.
Unit ranks_unit(const Ranks *ranks);
