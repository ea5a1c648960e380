// Where the hardware's width enters a program through other people's code.
#pragma once

#include "port/sources/sources.h"

typedef struct {
  int first, last;  // the tokens that name it
  // How to keep it at 32, if that can be done:
  const char *replacement;  // for those tokens
  char addition[96];        // or arguments that it lacks, or ""
  int closing;              // which go before this token,
  int closing_offset;       // or its second character, for the >> of two templates
  bool is_guess;            // nothing is known of the name but how it is used
} OutsideWidth;

// What a file has to have for an unknown name to be suspect.
typedef struct {
  const PortFile *file;
  bool crosses_lanes;
  const char *spellings;  // those of every file that it is compiled with
} WidthSearch;

WidthSearch width_search(PortFile *file);
// Whether the name at token `i` brings the width in.
bool outside_width_at(const WidthSearch *search, int i, OutsideWidth *width);
// The end of the template argument that starts at `i`: a comma, a > or a >>, or where it gives up.
// `half` says that only the second character of a >> ends it.
int template_argument_end(const Tokens *tokens, int i, bool *half);
