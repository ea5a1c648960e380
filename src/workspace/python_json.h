// Python writes some JSON that the standard forbids, and Jupyter reads it back.
#pragma once

#include <glib.h>

// A copy of the same length in which every number, NaN and the infinities among them, is 0,
// and half a surrogate pair is U+FFFD.
GBytes *python_json_to_standard(GBytes *content);
