#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "chips/export/export.h"
#include "chips/names.h"

enum { MAX_STEM = MAX_IDENTIFIER - 16 };

// Each word has a space on either side. C++'s and SystemVerilog's are here too, since an export is
// often compiled as those, and so are the macros that a compiler or its usual headers define.
static const char C_WORDS[] =
    " alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char16_t"
    " char32_t char8_t class co_await co_return co_yield compl complex concept const const_cast"
    " consteval constexpr constinit continue decltype default defined delete do double"
    " dynamic_cast else enum errno explicit export extern false float for friend goto i386 if"
    " imaginary inline int linux long main mutable namespace new noexcept noreturn not not_eq"
    " nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast stderr stdin stdout"
    " struct switch template this thread_local throw true try typedef typeid typename typeof"
    " typeof_unqual union unix unsigned using virtual void volatile wchar_t while xor xor_eq ";

static const char VERILOG_WORDS[] =
    " accept_on alias always always_comb always_ff always_latch and assert assign assume automatic"
    " before begin bind bins binsof bit bool break buf bufif0 bufif1 byte case casex casez cell"
    " chandle checker class clocking cmos config const constraint context continue cover"
    " covergroup coverpoint cross deassign default defparam design disable dist do edge else end"
    " endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup"
    " endinterface endmodule endpackage endprimitive endprogram endproperty endsequence endspecify"
    " endtable endtask enum event eventually expect export extends extern final first_match for"
    " force foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff"
    " ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input"
    " inside instance int integer interconnect interface intersect join join_any join_none large"
    " let liblist library local localparam logic longint macromodule matches medium modport module"
    " nand negedge nettype new nexttime nmos nor noshowcancelled not notif0 notif1 null or output"
    " package packed parameter pmos posedge primitive priority program property protected pull0"
    " pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase"
    " randsequence rcmos real realtime ref reg reject_on release repeat restrict return rnmos"
    " rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime s_until s_until_with scalared"
    " sequence shortint shortreal showcancelled signed small soft solve specify specparam static"
    " string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on"
    " table tagged task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0"
    " tri1 triand trior trireg type typedef union unique unique0 unsigned until until_with untyped"
    " use uwire var vectored virtual void wait wait_order wand weak weak0 weak1 while wildcard"
    " wire with within wone wor wreal xnor xor ";

static bool is_listed(const char *words, const char *word) {
  char spaced[MAX_IDENTIFIER + 3];
  snprintf(spaced, sizeof spaced, " %s ", word);
  return strstr(words, spaced) != NULL;
}

bool reserved_in_c(const char *word) {
  bool compilers = word[0] == '_' && (word[1] == '_' || isupper((unsigned char)word[1]));
  return compilers || is_listed(C_WORDS, word);
}

bool reserved_in_verilog(const char *word) {
  return is_listed(VERILOG_WORDS, word);
}

// "Sepal length (cm)" gives sepal_length_cm.
static void make_stem(const char *name, char *stem) {
  size_t length = 0;
  bool gap = false;
  for (const char *c = name; *c && length + 2 < MAX_STEM; c++) {
    char lower = (char)(*c >= 'A' && *c <= 'Z' ? *c - 'A' + 'a' : *c);
    bool fits = (lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9');
    if (fits && gap && length) stem[length++] = '_';
    if (fits) stem[length++] = lower;
    gap = !fits;
  }
  stem[length] = '\0';
}

// A stem that won't do gets its column's number in front, after a capital that no stem has.
bool raw_inputs_of(const gg_chip *chip, RawInputs *inputs) {
  *inputs = (RawInputs){0};
  if (!encoding_list_columns(chip->encoding, &inputs->list, NULL)) return false;
  size_t count = inputs->list.count;
  inputs->identifiers = chips_alloc(count, MAX_IDENTIFIER, NULL);
  char(*stems)[MAX_STEM] = chips_alloc(count, MAX_STEM, NULL);
  const char **names = chips_alloc(count, sizeof *names, NULL);
  bool ok = inputs->identifiers && stems && names;
  for (size_t c = 0; ok && c < count; c++) {
    make_stem(inputs->list.columns[c].name, stems[c]);
    names[c] = stems[c];
  }
  NameIndex index = {0};
  ok = ok && names_index(&index, names, count, NULL, NULL);
  for (size_t c = 0; ok && c < count; c++) {
    if (*stems[c] >= 'a' && !reserved_in_c(stems[c]) && names_find(&index, stems[c]) == (int)c) {
      snprintf(inputs->identifiers[c], MAX_IDENTIFIER, "%s", stems[c]);
    } else {
      snprintf(inputs->identifiers[c], MAX_IDENTIFIER, "C%u_%s", (uint32_t)c + 1, stems[c]);
    }
  }
  names_clear(&index);
  free((void *)names);
  free(stems);
  return ok;
}

void raw_inputs_clear(RawInputs *inputs) {
  column_list_clear(&inputs->list);
  free(inputs->identifiers);
}
