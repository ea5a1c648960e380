// Times the scan of each file named, from its text in memory to its findings, beside a parse of
// the whole file. Prints the median CPU time of 101 rounds.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "port/scan/scan.h"
#include "report/files.h"

enum { ROUNDS = 101 };

static double cpu_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int compare(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *times) {
  qsort(times, ROUNDS, sizeof *times, compare);
  return times[ROUNDS / 2];
}

static bool measure(const char *name, GError **error) {
  g_autofree char *path = g_canonicalize_filename(name, NULL);
  g_autoptr(GBytes) content = file_read(path, error);
  double scans[ROUNDS], parses[ROUNDS];
  unsigned lines = 0, findings = 0;
  for (int round = 0; round < ROUNDS; round++) {
    double start = cpu_ms();
    g_autoptr(Sources) sources = content ? sources_of_text(path, content, error) : NULL;
    if (!sources) return false;
    scan_sources(sources);
    scans[round] = cpu_ms() - start;
    const PortFile *file = sources->files->pdata[0];
    lines = file->line_starts->len;
    findings = file->risks->len;
    start = cpu_ms();
    Text text = file->tokens->source;
    source_tree_free(source_tree_parse(LANGUAGE_CUDA, text.start, text.size));
    parses[round] = cpu_ms() - start;
  }
  printf("%s: %u lines, %u findings: scan %.2f ms, whole parse %.2f ms\n", name, lines, findings,
         median(scans), median(parses));
  return true;
}

int main(int argc, char **argv) {
  g_autoptr(GError) error = NULL;
  for (int i = 1; i < argc && measure(argv[i], &error); i++) continue;
  if (error) fprintf(stderr, "%s\n", error->message);
  return error != NULL;
}
