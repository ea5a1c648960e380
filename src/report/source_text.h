// From a source file's bytes to the UTF-8 that is analysed and shown.
#pragma once

#include <glib.h>
#include <stdbool.h>

// Whether the first line is a `#!` that names Python.
bool source_has_python_shebang(const char *text, size_t size);
// Why these bytes can't be text that we read, as in "it is UTF-16: ..."; NULL if they can.
const char *text_refusal(const char *text, size_t size);
// A Python file in the encoding of its coding line. Returns NULL, and leaves `refusal` alone, if
// there is nothing to convert: so text from an editor or a notebook is never converted twice.
GBytes *source_decode(const char *text, size_t size, const char **refusal);
// Back into the encoding of `original`. NULL if that can't hold the text.
GBytes *source_encode_like(GBytes *original, const char *text, size_t size);
// One spelling for texts that read the same, such as the two forms of ü. The caller frees it.
char *text_normalize(const char *text);
