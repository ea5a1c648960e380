// A race as a picture: both accesses on their lanes, and the wait that is missing between them.
#pragma once

#include "report/finding.h"

// Appends inline SVG that needs no style sheet. Other findings get nothing.
void race_picture(GString *html, const Finding *finding);
