// The includer defines Vector, a vector of uint32_t, and two functions on a running total of bits:
// add_ones(total, bits), good for MEASURE_WORDS words, and total_ones(total).

enum { VECTOR_WORDS = sizeof(Vector) / sizeof(uint32_t), TILE_VECTORS = TILE_WORDS / VECTOR_WORDS };

#define EACH_VECTOR(expression) \
  _Pragma("GCC unroll 16") for (int v = 0; v < TILE_VECTORS; v++) out[v] = (expression)

static const uint32_t *run(const Op *ops, uint32_t count, uint32_t *rows) {
  Vector(*tiles)[TILE_VECTORS] = (Vector(*)[TILE_VECTORS])rows;
  Vector *out = NULL;
  for (const Op *op = ops; op < ops + count; op++) {
    const Vector *a = tiles[op->a], *b = tiles[op->b], *c = tiles[op->c];
    out = tiles[op->code >> OP_TARGET_SHIFT];
    switch (op->code & OP_KIND_MASK) {
      case OP_AND:
        EACH_VECTOR(a[v] & b[v] & c[v]);
        break;
      case OP_OR:
        EACH_VECTOR(a[v] | b[v] | c[v]);
        break;
      case OP_MAJORITY:
        EACH_VECTOR((a[v] & b[v]) | (c[v] & (a[v] | b[v])));
        break;
      case OP_XOR:
        EACH_VECTOR(a[v] ^ b[v] ^ c[v]);
        break;
      case OP_NOT:
        EACH_VECTOR(~a[v]);
        break;
      default:
        EACH_VECTOR((Vector){0});
    }
  }
  return (const uint32_t *)out;
}

static uint32_t count_correct(const uint32_t *output, const uint32_t *labels) {
  const Vector *out = (const Vector *)output, *positive = (const Vector *)labels;
  Vector total = {0};
  for (int v = 0; v < TILE_VECTORS; v++) {
    total = add_ones(total, SELECT(out[v], positive[v], positive[TILE_VECTORS + v]));
  }
  return total_ones(total);
}
