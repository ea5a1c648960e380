// A thread that reads from a socket waits for a request if the connection came in, and the process
// answers there. A trainer connects by itself, or is sent its batches and says nothing. The
// kernel's socket diagnostics tell both by inode, without a descriptor.
#include "probe/connections.h"

#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe/probe.h"
#include "probe/threads.h"

enum { ESTABLISHED = 1, LEAST_PAUSE_NS = 5 * 1000 * 1000, LONGEST_PAUSE_NS = 250 * 1000 * 1000 };

static bool has_sent_data(const struct nlmsghdr *message) {
  struct tcp_info info = {0};
  int left = (int)(message->nlmsg_len - NLMSG_LENGTH(sizeof(struct inet_diag_msg)));
  for (struct rtattr *part = (void *)((struct inet_diag_msg *)NLMSG_DATA(message) + 1);
       RTA_OK(part, left); part = RTA_NEXT(part, left)) {
    size_t size = RTA_PAYLOAD(part);
    if (part->rta_type == INET_DIAG_INFO)
      memcpy(&info, RTA_DATA(part), size < sizeof info ? size : sizeof info);
  }
  return info.tcpi_data_segs_out > 0;
}

static void read_list(int link, Connections *known, Connection *one) {
  _Alignas(struct nlmsghdr) char text[8192];
  for (ssize_t size; (size = recv(link, text, sizeof text, MSG_DONTWAIT)) > 0;) {
    for (struct nlmsghdr *at = (void *)text; NLMSG_OK(at, size); at = NLMSG_NEXT(at, size)) {
      if (at->nlmsg_type != SOCK_DIAG_BY_FAMILY) return;
      const struct inet_diag_msg *found = NLMSG_DATA(at);
      uint16_t port = found->id.idiag_sport;
      if (found->idiag_inode != one->inode || !port_listens(port)) continue;
      if (has_sent_data(at)) known->answering_port = port;
      one->kind = port == known->answering_port ? CONNECTION_SERVED : CONNECTION_SILENT;
    }
  }
}

static void look_up(Connections *known, Connection *one) {
  static const uint8_t FAMILIES[] = {AF_INET, AF_INET6};
  one->kind = CONNECTION_OTHER;
  int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (link < 0) return;
  for (size_t i = 0; i < sizeof FAMILIES && one->kind == CONNECTION_OTHER; i++) {
    struct {
      struct nlmsghdr head;
      struct inet_diag_req_v2 body;
    } request = {
        {sizeof request, SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
        {FAMILIES[i], IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), .idiag_states = 1 << ESTABLISHED}};
    if (send(link, &request, sizeof request, 0) > 0) read_list(link, known, one);
  }
  close(link);
}

// The kernel goes through all of the machine's connections, so it is seldom asked.
bool connection_is_served(Connections *known, uint64_t inode) {
  if (!inode) return false;
  uint64_t now = now_ns();
  Connection *one = known->list;
  while (one < known->list + KNOWN_CONNECTIONS && one->inode != inode) one++;
  if (one == known->list + KNOWN_CONNECTIONS)
    *(one = &known->list[known->count++ % KNOWN_CONNECTIONS]) =
        (Connection){inode, .first_ns = now};
  if (one->kind == CONNECTION_SILENT && now >= one->next_ns && now >= known->next_ns) {
    look_up(known, one);
    uint64_t pause = (now - one->first_ns) / 4;
    one->next_ns = now + (pause < LONGEST_PAUSE_NS ? pause : LONGEST_PAUSE_NS);
    known->next_ns = now_ns() + LEAST_PAUSE_NS;
  }
  return one->kind == CONNECTION_SERVED;
}
