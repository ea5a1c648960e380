#include "syntax/facts.h"

// Further along a line, a byte counts as a character, so that generated code stays quick.
enum { FURTHEST_COUNTED = 4096 };

Fact *fact_child(Fact *fact, FactRole role) {
  FOR_EACH_CHILD(child, fact) {
    if (child->role == role) return child;
  }
  return NULL;
}

Fact *fact_first(Fact *fact) {
  return fact->size > 1 ? fact + 1 : NULL;
}

Fact *fact_last(Fact *fact) {
  Fact *last = NULL;
  FOR_EACH_CHILD(child, fact) last = child;
  return last;
}

size_t fact_child_count(Fact *fact) {
  size_t count = 0;
  FOR_EACH_CHILD(child, fact) count++;
  return count;
}

Fact *fact_first_name(Fact *fact) {
  if (!fact) return NULL;
  FOR_EACH_IN_TREE(node, fact) {
    if (node->kind == FACT_NAME) return node;
  }
  return NULL;
}

Text fact_text(const Facts *facts, const Fact *fact) {
  return (Text){facts->text + fact->start, fact->end - fact->start};
}

bool fact_text_starts(const Facts *facts, const Fact *fact, const char *word) {
  return fact->end - fact->start >= strlen(word) &&
         memcmp(facts->text + fact->start, word, strlen(word)) == 0;
}

bool fact_text_contains(const Facts *facts, const Fact *fact, const char *word) {
  Text text = fact_text(facts, fact);
  return memmem(text.start, text.size, word, strlen(word)) != NULL;
}

int facts_line_at(const Facts *facts, uint32_t offset) {
  guint low = 0, high = facts->line_starts->len;
  while (low < high) {
    guint middle = (low + high) / 2;
    if (g_array_index(facts->line_starts, uint32_t, middle) <= offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return MAX(low, 1);
}

uint32_t facts_line_start(const Facts *facts, int line) {
  if ((guint)line > facts->line_starts->len) return facts->size;
  return g_array_index(facts->line_starts, uint32_t, line - 1);
}

int facts_column_at(const Facts *facts, uint32_t offset) {
  uint32_t start = facts_line_start(facts, facts_line_at(facts, offset));
  int column = offset > start ? (int)(offset - start) + 1 : 1;
  for (uint32_t i = start; i < offset && i - start < FURTHEST_COUNTED; i++) {
    column -= (facts->text[i] & 0xc0) == 0x80;
  }
  return column;
}

Text facts_line_text(const Facts *facts, int line) {
  uint32_t start = facts_line_start(facts, line), end = facts_line_start(facts, line + 1);
  while (end > start && (facts->text[end - 1] == '\n' || facts->text[end - 1] == '\r')) end--;
  return (Text){facts->text + start, end - start};
}

void facts_free(Facts *facts) {
  g_free(facts->root);
  g_ptr_array_unref(facts->names);
  g_string_chunk_free(facts->name_storage);
  g_array_unref(facts->line_starts);
  g_array_unref(facts->markers);
  g_bytes_unref(facts->decoded);
  g_free(facts);
}
