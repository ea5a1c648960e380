// What `--live` and `--metrics` show while the program runs.
#pragma once

#include "run/profile/job.h"

// causes.c
typedef struct {
  const char *rule;    // NULL for what is unexplained
  char *place;         // such as "train.py:41"; NULL without a line
  const char *phrase;  // may be NULL
  double us;           // in all the loop's steps, on its mean device
} IdleCause;

// Divides each rank's time in collectives into moving data and waiting. Returns the job.
Job *job_settle(Job *job);
// The loop of the process's steps, if some of them have been timed; else NULL.
const LoopTotals *timed_loop(const Result *result);
// Of IdleCause, the largest first. The result must outlive it.
GArray *idle_causes_of(const Result *result, const LoopTotals *loop);
// In all its steps, when nothing but collectives ran: moving data or waiting.
double collectives_alone_us(const LoopTotals *loop);
// Such as "rank 3", or else its pid. The caller frees it.
char *process_label(const Result *result);

// panel.c. At most `most` lines on the last minute, safe for a terminal.
GPtrArray *panel_lines(const Job *recent, bool hangs, guint most);

// terminal.c
typedef struct Terminal Terminal;

// Takes the last rows of standard error's terminal. NULL if there is none, or it is too small or
// plain. Call it before any thread or child is started.
Terminal *terminal_open(void);
// How many lines it has room for now; 0 while it is in the background.
guint terminal_rows(Terminal *terminal);
void terminal_draw(Terminal *terminal, const GPtrArray *lines);
void terminal_close(Terminal *terminal);

// metrics.c
typedef struct Metrics Metrics;

Metrics *metrics_new(void);
void metrics_free(Metrics *metrics);
// Takes the totals so far, and gives the page in Prometheus's text format.
GString *metrics_update(Metrics *metrics, const Job *totals, const Job *recent, bool hangs);

// http.c
typedef struct HttpServer HttpServer;

// Listens at [HOST:]PORT, on loopback without a host; `offset` is added to any port but 0.
// No child inherits the socket.
HttpServer *http_server_new(const char *address, int offset, GError **error);
// Such as "http://127.0.0.1:9400/metrics".
const char *http_server_url(const HttpServer *server);
// Answers from a thread of its own, with the page that it was given last. It takes the page.
void http_server_start(HttpServer *server);
void http_server_show(HttpServer *server, GString *page);
void http_server_free(HttpServer *server);
