// Which sockets take connections, and whether a sleeping thread waits for one. The probe's threads
// have their own table of descriptors, so they know a socket by its inode.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "log/settings.h"
#include "probe/modules.h"
#include "probe/pulse.h"
#include "probe/threads.h"

enum { MAX_LISTENERS = 256, FIRST_DESCRIPTORS = 64, MOST_POLLED = 16 };

static _Atomic uint64_t inodes[MAX_LISTENERS];
static _Atomic uint16_t ports[MAX_LISTENERS];  // in network order; 0 for a local socket
static atomic_uint listener_count;
static atomic_bool from_python;

static void note_listener(int descriptor) {
  struct stat status;
  if (fstat(descriptor, &status) != 0) return;
  struct sockaddr_in address = {0};  // IPv6 has its port at the same place
  getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address});
  unsigned at = listener_count++ % MAX_LISTENERS;
  inodes[at] = status.st_ino;
  ports[at] =
      address.sin_family == AF_INET || address.sin_family == AF_INET6 ? address.sin_port : 0;
}

// The module is a file of its own, or a part of the interpreter.
static bool is_socket_module(const void *address) {
  Module caller, python;
  return python_is_loaded() && module_at((uintptr_t)address, false, &caller) &&
         module_at((uintptr_t)interpreter.home, false, &python) &&
         (caller.start == python.start || strstr(as_pointer(caller.name), "/_socket."));
}

// It may take the requests for another process, which has the GPU and would seem to hang.
// The local sockets of a loader's workers are of no such kind.
static void note_python_server(int descriptor) {
  int family = AF_UNIX;
  getsockopt(descriptor, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
  from_python = true;
  Thread *thread = family != AF_UNIX && probe_setting(SETTING_HANG) ? thread_enter() : NULL;
  if (!thread) return;
  pulse_start();
  thread_leave(thread);
}

static int (*next)(int, int);

// Now, since a later constructor may hold the loader's lock while it waits for a server to start.
__attribute__((constructor)) static void find_next(void) {
  next = dlsym(RTLD_NEXT, "listen");
}

EXPORT int listen(int descriptor, int backlog) {
  int saved_errno = errno;
  if (is_socket_module(__builtin_return_address(0))) note_python_server(descriptor);
  errno = saved_errno;
  int result = next ? next(descriptor, backlog) : (int)syscall(SYS_listen, descriptor, backlog);
  if (result == 0) note_listener(descriptor);
  return result;
}

void listeners_find_inherited(void) {
  for (int descriptor = 0; descriptor < FIRST_DESCRIPTORS; descriptor++) {
    int listens = 0;
    socklen_t size = sizeof listens;
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens)
      note_listener(descriptor);
  }
}

bool process_listens(void) {
  return listener_count > 0;
}

bool python_listens(void) {
  return from_python;
}

static bool inode_listens(uint64_t inode) {
  for (unsigned i = 0; i < listener_count && i < MAX_LISTENERS; i++)
    if (inodes[i] == inode) return true;
  return false;
}

bool port_listens(uint16_t port) {
  for (unsigned i = 0; i < listener_count && i < MAX_LISTENERS; i++)
    if (ports[i] == port) return true;
  return false;
}

// 0 unless it is a socket.
static uint64_t inode_of(int descriptor) {
  char path[64];
  struct stat status;
  snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
  return stat(path, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

static bool descriptor_listens(int descriptor) {
  uint64_t inode = inode_of(descriptor);
  return inode && inode_listens(inode);
}

static bool poll_listens(uintptr_t address, size_t count) {
  struct pollfd polled[MOST_POLLED];
  count = count < MOST_POLLED ? count : MOST_POLLED;
  if (!count || !read_remote(address, polled, count * sizeof *polled)) return false;
  for (size_t i = 0; i < count; i++)
    if (descriptor_listens(polled[i].fd)) return true;
  return false;
}

static bool select_listens(size_t count, uintptr_t address) {
  uint8_t set[FD_SETSIZE / 8];
  count = count < FD_SETSIZE ? count : FD_SETSIZE;
  if (!address || !read_remote(address, set, (count + 7) / 8)) return false;
  for (size_t i = 0, tried = 0; i < count && tried < MOST_POLLED; i++) {
    if (!(set[i / 8] >> i % 8 & 1)) continue;
    if (descriptor_listens((int)i)) return true;
    tried++;
  }
  return false;
}

// The kernel lists each member as "tfd: NUMBER ... ino:INODE"; before 4.13, without the inode.
static bool epoll_holds_listener(int descriptor) {
  char line[256];
  snprintf(line, sizeof line, "/proc/self/fdinfo/%d", descriptor);
  int file = open(line, O_RDONLY | O_CLOEXEC);
  char text[4096];
  bool found = false;
  size_t kept = 0;
  for (ssize_t size;
       file >= 0 && !found && (size = read(file, text + kept, sizeof text - 1 - kept)) > 0;) {
    text[kept + size] = '\0';
    char *start = text;
    for (char *end; !found && (end = strchr(start, '\n')); start = end + 1) {
      *end = '\0';
      if (strncmp(start, "tfd:", 4) != 0) continue;
      const char *inode = strstr(start, " ino:");
      found = inode ? inode_listens(strtoull(inode + 5, NULL, 16))
                    : descriptor_listens((int)strtol(start + 4, NULL, 10));
    }
    memmove(text, start, kept = strlen(start));
  }
  if (file >= 0) close(file);
  return found;
}

// The list is as long as the server has connections, so an answer is kept for a while.
static bool epoll_listens(int descriptor) {
  enum { KEPT = 16, PERIOD_SHIFT = 28 };  // a quarter of a second
  static _Atomic uint64_t answers[KEPT];
  uint64_t key =
      hash_mix(now_ns() >> PERIOD_SHIFT, (uint64_t)descriptor << 48 | listener_count) | 1;
  _Atomic uint64_t *kept = &answers[(unsigned)descriptor % KEPT];
  uint64_t answer = *kept;
  if ((answer | 1) != key) *kept = answer = key - !epoll_holds_listener(descriptor);
  return answer & 1;
}

typedef enum { WAIT_OTHER, WAIT_READ, WAIT_ACCEPT, WAIT_POLL, WAIT_SELECT, WAIT_EPOLL } WaitKind;

static WaitKind kind_of(const SystemCall *call) {
  enum { EPOLL_PWAIT2_CALL = 441 };  // the same on every architecture
  switch (call->number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return WAIT_READ;
    case SYS_accept:
    case SYS_accept4:
      return WAIT_ACCEPT;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
      return WAIT_POLL;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6:
      return call->arguments[1] ? WAIT_SELECT : WAIT_OTHER;  // without a set, it is a sleep
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case EPOLL_PWAIT2_CALL:
      return WAIT_EPOLL;
    default:
      return WAIT_OTHER;
  }
}

bool call_listens(const SystemCall *call) {
  WaitKind kind = kind_of(call);
  const uintptr_t *arguments = call->arguments;
  if (kind == WAIT_ACCEPT) return true;
  if (!process_listens()) return false;
  if (kind == WAIT_POLL) return poll_listens(arguments[0], arguments[1]);
  if (kind == WAIT_SELECT) return select_listens(arguments[0], arguments[1]);
  return kind == WAIT_EPOLL && epoll_listens((int)arguments[0]);
}

uint64_t call_socket(const SystemCall *call) {
  WaitKind kind = process_listens() ? kind_of(call) : WAIT_OTHER;
  const uintptr_t *arguments = call->arguments;
  struct pollfd polled;
  if (kind == WAIT_READ) return inode_of((int)arguments[0]);
  if (kind == WAIT_SELECT) return inode_of((int)arguments[0] - 1);
  return kind == WAIT_POLL && arguments[1] && read_remote(arguments[0], &polled, sizeof polled) &&
                 !(polled.events & POLLOUT)
             ? inode_of(polled.fd)
             : 0;
}

bool call_reads(const SystemCall *call) {
  return kind_of(call) != WAIT_OTHER;
}

// Line editors wait in select() with nothing else in the set.
bool call_reads_input(const SystemCall *call) {
  WaitKind kind = kind_of(call);
  return (kind == WAIT_READ && call->arguments[0] == STDIN_FILENO) ||
         (kind == WAIT_SELECT && call->arguments[0] == STDIN_FILENO + 1);
}

bool call_is_event_loop(const SystemCall *call) {
  return kind_of(call) == WAIT_EPOLL;
}
