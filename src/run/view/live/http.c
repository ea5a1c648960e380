#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "report/error.h"
#include "run/view/live/live.h"

struct HttpServer {
  struct event_base *base;
  struct evhttp *http;
  struct event *stopper;
  int stop;  // an eventfd
  char *url;
  pthread_t thread;
  bool started;
  pthread_mutex_t lock;
  GString *page;
};

static void answer(struct evhttp_request *request, void *data) {
  HttpServer *server = data;
  pthread_mutex_lock(&server->lock);
  if (evhttp_request_get_command(request) == EVHTTP_REQ_GET)
    evbuffer_add(evhttp_request_get_output_buffer(request), server->page->str, server->page->len);
  pthread_mutex_unlock(&server->lock);
  evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                    "text/plain; version=0.0.4; charset=utf-8");
  evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void stop(G_GNUC_UNUSED int file, G_GNUC_UNUSED short what, void *base) {
  event_base_loopbreak(base);
}

// Standard error is the program's too.
static void say_nothing(G_GNUC_UNUSED int severity, G_GNUC_UNUSED const char *message) {}

static char *url_of(int socket) {
  struct sockaddr_storage address = {0};
  socklen_t size = sizeof address;
  char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
  getsockname(socket, (struct sockaddr *)&address, &size);
  getnameinfo((struct sockaddr *)&address, size, host, sizeof host, port, sizeof port,
              NI_NUMERICHOST | NI_NUMERICSERV);
  return g_strdup_printf(strchr(host, ':') ? "http://[%s]:%s/metrics" : "http://%s:%s/metrics",
                         host, port);
}

static bool bind_to(HttpServer *server, const char *address, int offset, GError **error) {
  g_autofree char *authority = g_strconcat(strchr(address, ':') ? "" : ":", address, NULL);
  g_autofree char *uri = g_strconcat("//", *authority == ':' ? "127.0.0.1" : "", authority, NULL);
  g_autofree char *host = NULL;
  int port = -1;
  if (strpbrk(address, "/@?# ") ||
      !g_uri_split(uri, G_URI_FLAGS_NONE, NULL, NULL, &host, &port, NULL, NULL, NULL, NULL) ||
      port < 0) {
    return error_set(error,
                     "--metrics takes PORT or HOST:PORT, such as 9400 or 0.0.0.0:9400, not '%s'",
                     address);
  }
  port += port ? MIN(offset, UINT16_MAX) : 0;
  if (port > UINT16_MAX)
    return error_set(error, "--metrics would need port %d for this rank", port);
  errno = 0;
  struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(
      server->http, strcmp(host, "localhost") == 0 ? "127.0.0.1" : host, port);
  if (!bound) {
    bool of_socket =
        errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES || errno == EAFNOSUPPORT;
    return error_set(error, "--metrics cannot listen on port %d of %s: %s", port, host,
                     of_socket ? g_strerror(errno) : "no such host is known");
  }
  server->url = url_of(evhttp_bound_socket_get_fd(bound));
  return true;
}

HttpServer *http_server_new(const char *address, int offset, GError **error) {
  enum { TIMEOUT_S = 10, LONGEST_HEADERS = 16 * 1024 };
  event_set_log_callback(say_nothing);
  HttpServer *server = g_new(HttpServer, 1);
  *server = (HttpServer){event_base_new(), .stop = eventfd(0, EFD_CLOEXEC),
                         .lock = PTHREAD_MUTEX_INITIALIZER, .page = g_string_new("")};
  server->http = server->base && server->stop >= 0 ? evhttp_new(server->base) : NULL;
  if (!server->http) error_set(error, "--metrics cannot start: %s", g_strerror(errno));
  if (!server->http || !bind_to(server, address, offset, error)) {
    http_server_free(server);
    return NULL;
  }
  evhttp_set_allowed_methods(server->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
  evhttp_set_timeout(server->http, TIMEOUT_S);
  evhttp_set_max_headers_size(server->http, LONGEST_HEADERS);
  evhttp_set_max_body_size(server->http, 0);
  evhttp_set_cb(server->http, "/metrics", answer, server);
  server->stopper = event_new(server->base, server->stop, EV_READ, stop, server->base);
  event_add(server->stopper, NULL);
  return server;
}

const char *http_server_url(const HttpServer *server) {
  return server->url;
}

static void *serve(void *base) {
  event_base_dispatch(base);
  return NULL;
}

// The thread takes no signal, not even the SIGPIPE of a client that has gone.
void http_server_start(HttpServer *server) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  server->started = pthread_create(&server->thread, NULL, serve, server->base) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void http_server_show(HttpServer *server, GString *page) {
  pthread_mutex_lock(&server->lock);
  g_string_free(server->page, TRUE);
  server->page = page;
  pthread_mutex_unlock(&server->lock);
}

void http_server_free(HttpServer *server) {
  if (server->started) {
    eventfd_write(server->stop, 1);
    pthread_join(server->thread, NULL);
  }
  g_clear_pointer(&server->stopper, event_free);
  g_clear_pointer(&server->http, evhttp_free);
  g_clear_pointer(&server->base, event_base_free);
  if (server->stop >= 0) close(server->stop);
  g_string_free(server->page, TRUE);
  g_free(server->url);
  g_free(server);
}
