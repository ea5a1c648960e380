// A profile is kept and passed on, so its races hold whole paths and no source text.
#pragma once

#include "report/finding.h"

// Gives each race's accesses their lines' text, and paths as the report shows them.
void race_places_show(Report *report);
