// What the chip, PLA and CSV readers accept, and what they say of the rest.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fixtures.h"

#define HEAD "CHIP v0\nFEATURES n=2\nGATES m=1\n"
#define MANY "CHIP v1\nFEATURES n=2\nGATES m=0\n"
#define WHOLE HEAD "g0 = NOT(f0)\nOUTPUT = g0\n"
#define FOR_EACH(row, table) \
  for (const Case *(row) = (table); (row) < (table) + sizeof(table) / sizeof *(table); (row)++)

typedef struct {
  const char *text, *expected;
} Case;

static void bad_chips_name_the_line(void **state) {
  (void)state;
  static const Case CASES[] = {
      {"", "x:1: expected 'CHIP v0'"},
      {"CHIP v2\n", "x:1: this is CHIP v2"},
      {"CHIP v0\nFEATURES n=0\n", "x:2: FEATURES must be from 1 to 16384"},
      {"CHIP v0\nFEATURES n=2\nGATES m=99999999999999999999\n", "x:3: GATES must be from 0"},
      {HEAD "g0 = AND(f0,g0)\nOUTPUT = g0\n", "x:4: forward reference: g0"},
      {HEAD "\r\n\r\ng0 = OR(g1)\r\n", "x:6: forward reference: g1"},
      {HEAD "g0 = XOR(f0,f1)\n", "x:4: unknown gate 'XOR'"},
      {HEAD "g0 = ANDY(f0,f1)\n", "x:4: unknown gate 'ANDY'"},
      {HEAD "g0 = \x1b[2J(f0)\n", "unknown gate '?[2J'"},
      {HEAD "g0 = AND(f2)\n", "x:4: feature f2 is out of range"},
      {HEAD "g0 = AND(f4294967296)\n", "is out of range"},
      {HEAD "g0 = NOT(f0,f1)\n", "x:4: NOT takes one input"},
      {HEAD "g0 = THRESH(-1,f0)\n", "x:4: THRESH starts with k"},
      {HEAD "g0 = AND(f0,f1\n", "x:4: expected ',' or ')'"},
      {HEAD "g1 = AND(f0)\n", "x:4: expected 'g0 = ...'"},
      {HEAD "OUTPUT = f0\n", "x:3: the count is GATES m=1, but OUTPUT on line 4 comes after 0"},
      {HEAD "g0 = NOT(f0)\ng1 = NOT(f0)\n", "x:5: one gate too many"},
      {HEAD "g0 = NOT(f0)\n", "x:4: the file ends without"},
      {HEAD "g0 = NOT(f0)\nOUTPUT = g1\n", "x:5: forward reference"},
      {MANY "SCORES k=2\n", "x:4: expected 'SCORES k=NUMBER', from 3"},
      {MANY "SCORES k=3\ns0 = 1\ns2 = 1\n", "x:6: expected 's1 = ...'"},
      {MANY "SCORES k=3\ns0 = 1 2*f0\n", "x:5: expected '+' or '-'"},
      {MANY "SCORES k=3\ns0 = 2*g0\n", "x:5: forward reference"},
      {MANY "SCORES k=3\ns0 = 9999999*f0 - 9999999\n", "x:5: a score's numbers add up"},
      {WHOLE "OUTPUT = f0\n", "x:6: only 'ENCODING v1' or"},
      {WHOLE "ENCODING v3\n", "x:6: this is ENCODING v3"},
      {WHOLE "ENCODING v1\nLABEL \"y\" \"a\" \"b\"\nf0 = \"c\" MISSING\n", "expected 'f1 = ...'"},
  };
  FOR_EACH(row, CASES) {
    assert_null(gg_chip_parse(row->text, strlen(row->text), "x", &error));
    assert_error_has(row->expected);
  }
}

static void assert_reads_as(const char *text, const char *canonical) {
  gg_chip *chip = gg_chip_parse(text, strlen(text), "x", &error);
  must(chip);
  char *written = gg_chip_export(chip, GG_CHIP_TEXT, NULL, &error);
  assert_string_equal(written, canonical);
  free(written);
  gg_chip_free(chip);
}

static void chips_read_as_people_type_them(void **state) {
  (void)state;
  assert_reads_as(
      "\xef\xbb\xbf# mine\r\n chip V0\r\n\r\nFEATURES\tn = 2\rGATES m=1\n"
      "G0=not( F0 )  # why\noutput=g0",
      WHOLE);
  assert_reads_as(MANY "scores K = 3\nS0=f0-2 * f1+4\ns1 = -f1\ns2 = -7 # why\n",
                  MANY "SCORES k=3\ns0 = 4 + 1*f0 - 2*f1\ns1 = 0 - 1*f1\ns2 = -7\n");
  const char *escapes = WHOLE
      "\nENCODING v1\nLABEL \"a\\\"b\" \"\\\\\" \"x\\x0ay\"\n"
      "f0 = \"#\" >= -0.1\nf1 = \"\xc3\xa9\" IS \"\"\n";
  assert_reads_as(escapes, escapes);
}

static void random_chips_survive_a_round_trip(void **state) {
  (void)state;
  for (int i = 0; i < 200; i++) {
    gg_chip *chip = random_chip(1 + draw(9), draw(20), 6);
    char *text = gg_chip_export(chip, GG_CHIP_TEXT, NULL, &error);
    assert_reads_as(text, text);
    free(text);
    gg_chip_free(chip);
  }
}

static void chips_made_in_code_are_checked(void **state) {
  (void)state;
  const uint32_t own_output[] = {2}, two[] = {0, 1};
  const gg_gate bad[] = {{GG_GATE_AND, 0, 1, own_output},
                         {GG_GATE_NOT, 0, 2, two},
                         {(gg_gate_kind)9, 0, 2, two},
                         {GG_GATE_OR, 0, 2, NULL},
                         {GG_GATE_OR, 0, UINT32_MAX, two}};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    assert_null(gg_chip_new(2, &bad[i], 1, 2, NULL));
  assert_null(gg_chip_new(2, NULL, 0, 2, &error));
  assert_error_has("the output");
}

static void mismatches_never_reach_a_kernel(void **state) {
  (void)state;
  gg_chips_engine *engine = cpu_engine();
  gg_chip *chips[] = {random_chip(3, 2, 2), random_chip(4, 2, 2)};
  assert_null(gg_chips_batch_new(engine, (const gg_chip *const *)chips, 2, &error));
  assert_error_has("chip 1 of the batch has 4 features");
  gg_chips_batch *batch = gg_chips_batch_new(engine, (const gg_chip *const *)&chips[1], 1, &error);
  gg_chips_data *data = random_data(5, 3, NULL);
  gg_chips_resident *resident = gg_chips_resident_new(engine, data, &error);
  assert_false(gg_chips_score(batch, resident, (uint32_t[1]){0}, &error));
  assert_error_has("the chips have 4 features, but the data has 3");
  assert_false(gg_chip_predict(chips[1], data, (uint8_t[5]){0}, &error));
  gg_chips_resident_free(resident);
  gg_chips_data_free(data);
  gg_chips_batch_free(batch);
  for (int i = 0; i < 2; i++) gg_chip_free(chips[i]);
  gg_chips_engine_free(engine);
}

static void bad_data_names_the_cause(void **state) {
  (void)state;
  static const Case CASES[] = {
      {".i 3\n.o 1\n010 1\n01 1\n", "x:4: ragged row: it has 2 inputs, but .i is 3"},
      {".i 3\n0101 1\n", "x:2: ragged row: it has 4 inputs"},
      {".i 3\n010\n", "x:2: missing label"},
      {".i 3\n010 -\n", "x:2: missing label"},
      {".i 3\n010 2\n", "x:2: the label is '2', but there are only two classes"},
      {".i 3\n.o 2\n", "x:2: 2 outputs make more than two classes"},
      {".i 21\n0-0000000000000000000 1\n", "x:2: input 2 is a don't-care, and cubes are expanded"},
      {".i 21\n.type f\n000000000000000000000 1\n", "x: its .type implies the false samples"},
      {".i 3\n0-0 1\n01- 0\n", "x:3: this row overlaps an earlier one of the other class"},
      {".i 3\n.type r\n", "x:2: .type must be f, fd, fr or fdr"},
      {"a b y\n0 1 p\n1 0 q\n", "x:1: missing label: there is only one column"},
      {"y,a\np,1\nq,2\nq,3\n", "(that is the last column; --label names another)"},
      {"a,y\n0.5,p\nabout 2,q\n3,q\n", "x:3: column 'a' is numeric, but 'about 2' is not"},
      {"a;y\n987;p\n1.234;q\n", "x:3: column 'a' is numeric, but '1.234' is ambiguous"},
      {".i 3\n.p 2\n010 1\n", "x:2: the count is .p 2, but there are 1 rows"},
      {".i 1\n0 1\n.i 9\n", "x:3: unexpected '.i 9' after the first row"},
      {".i 99999999\n", "x:1: .i must be from 1 to 16384"},
      {".i 3\n.e\n", "x: has 0 samples"},
      {"", "x: the file is empty"},
      {"a,b,y\n", "x:1: there are no rows"},
      {"a,b,y\n0,1,p\n0,q\n1,1,q\n", "x:3: ragged row: it has 2 cells, but line 1 has 3"},
      {"a,b,y\n0,1,p\n0,1,q,7\n1,1,q\n", "x:3: ragged row: it has 4 cells"},
      {"a,y\n0,1,p\n0,1,q\n1,1,q\n", "x:2: ragged row"},
      {"a,b,y\n\"0\n\",1,p\n0,1,\n1,1,q\n", "x:4: missing label in column 'y'"},
      {"a,b,y\n0,1,\n1,1,\n", "x:2: missing label"},
      {"a,y\n0,p\n1,q\n1,r\n", "x:1: the label column 'y' has 3 different values in 3 rows"},
      {"a,b;c\n1,2;3\n4,5;6\n", "either ',' or ';' could be what separates"},
      {"p,1.5,2\nq,2.5,3\np,0.5,4\n", "x:1: this could be the header or a sample"},
      {"a,y\n\xfc,p\nb,q\n", "x:2: byte 0xFC is not UTF-8"},
      {"a,y\n7,p\n7,q\n", "x:1: there are no features"},
      {"a,y\n0,p\n1,p\n", "only one class, 'p'"},
      {"a,a,y\n0,0,p\n1,1,q\n", "x:1: two columns are named"},
      {"a,y\n0,p\n1,\"q\n1,p\n", "x:3: a double quote"},
      {"a,y\n\"1,234\",p\n17,q\n", "x:2: column 'a' is numeric, but '1,234' is ambiguous"},
      {"a;y\n1,5;p\n2.5;q\n", "x:2: column 'a' is numeric, but '1,5'"},
  };
  FOR_EACH(row, CASES) {
    assert_null(gg_chips_data_parse(row->text, strlen(row->text), "x", NULL, &error));
    assert_error_has(row->expected);
  }
  assert_null(
      gg_chips_data_parse("\xff\xfe"
                          "a\0",
                          4, "x", NULL, &error));
  assert_error_has("UTF-16");
}

// `expected` has each sample's features, a colon, its label and a space.
static void data_becomes_the_right_bits(void **state) {
  (void)state;
  static const Case CASES[] = {
      {"# note\r\n.I 3\r\n.ilb a b c\r\n0 1 1 | 1\r\n\r\n1000\r\n.end\r\n", "011:1 100:0 "},
      {".p 2\n.i 2\n10 1\n01 0\n", "10:1 01:0 "},
      {".i 2\n1- 1\n-1 1\n", "00:0 01:1 10:1 11:1 "},
      {".i 2\n.type f\n10 1\n", "00:0 01:0 10:1 11:0 "},
      {".i 2\n.type fd\n1- 1\n-1 -\n00 ~\n", "00:0 10:1 "},
      {".i 2\n.type fr\n1- 1\n", "10:1 11:1 "},
      {".i 3\n1-0 1\n001 0\n", "001:0 100:1 110:1 "},
      {"a,b,y\n0,1,1\n0,0,0\n", "01:1 00:0 "},
      {"Loans, draft\na,b,y\n0,1,1\n0,0,0\n", "01:1 00:0 "},
      {"a,A,y\n0,1,p\n1,0,q\n", "01:0 10:1 "},
      {"a,y\n0,r\n1,q\n1,P\n0,R\n1,q\n0,p\n", "0:2 1:1 1:0 0:2 1:1 0:0 "},
      {"a,y\n0,10\n1,9\n1,2\n0,10.0\n1,9\n0,2\n", "0:2 1:1 1:0 0:2 1:1 0:0 "},
      {"a,y\n1,0,p\n2,1,q\n", "0:0 1:1 "},
      {"0,1,2\n0,1,1\n1,0,0\n", "01:1 10:0 "},
      {"n,y\n0.5,p\n#DIV/0!,q\n1.5,q\n", "00:0 01:1 10:1 "},
      {"n;y\n1.234;p\n2.500;q\n", "0:0 1:1 "},
      {"0,1,1\n1,0,0\n", "01:1 10:0 "},
      {"red,p\nblue,q\nblue,p\n", "1:0 0:1 0:0 "},
      {"Class,a\nyes,TRUE\nNO,false\n", "1:1 0:0 "},
      {",a,y\n0,1,10\n1,0,9\n", "1:1 0:0 "},
      {"n,y\n5,p\n-1e1,q\nNA,p\n2.5,q\n", "110:0 000:1 001:0 100:1 "},
      {"c,y\nb,p\nA,q\nc,p\na,q\n", "010:0 100:1 001:0 100:1 "},
      {"doors,y\n2,p\n4,q\nmore,p\n", "100:0 010:1 001:0 "},
      {"n,y\n(2),p\n\u22121,q\n-$1.5,p\n1 000,q\n", "000:0 110:1 100:0 111:1 "},
      {"sep=;\nn;y\n1,5;p\n1,25;q\n", "1:0 0:1 "},
  };
  FOR_EACH(row, CASES) {
    gg_chips_data *data = gg_chips_data_parse(row->text, strlen(row->text), "x", NULL, &error);
    must(data);
    char bits[100] = "", *at = bits;
    for (size_t s = 0; s < gg_chips_data_samples(data); s++) {
      for (uint32_t f = 0; f < gg_chips_data_features(data); f++)
        *at++ = '0' + gg_chips_data_feature(data, s, f);
      at += sprintf(at, ":%u ", gg_chips_data_class(data, s));
    }
    assert_string_equal(bits, row->expected);
    gg_chips_data_free(data);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(bad_chips_name_the_line),
      cmocka_unit_test(chips_read_as_people_type_them),
      cmocka_unit_test(random_chips_survive_a_round_trip),
      cmocka_unit_test(chips_made_in_code_are_checked),
      cmocka_unit_test(mismatches_never_reach_a_kernel),
      cmocka_unit_test(bad_data_names_the_cause),
      cmocka_unit_test(data_becomes_the_right_bits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
