// The summary in words. Findings themselves are written by the shared writers.
#pragma once

#include "port/port.h"
#include "port/sources/sources.h"

// Fills in the report's headline and footer.
void present_text(Report *report, const PortOptions *options);
// A page with that text, the findings, and each file's diff side by side.
GString *present_html(const Report *report, const Sources *sources);
