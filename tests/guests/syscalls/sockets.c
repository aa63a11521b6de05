// Unix and loopback sockets, within one thread. It talks only to sockets of its own.
#include "check.h"
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/utsname.h>

static char buffer[64];

typedef struct {
    struct sockaddr_storage storage;
    socklen_t size;
} Name;

#define NAME(name) (struct sockaddr *)&(name).storage, (name).size
#define INTO(name) (struct sockaddr *)&(name).storage, ((name).size = sizeof(name).storage, &(name).size)

static int same(const Name *a, const Name *b) {
    return a->size == b->size && memcmp(&a->storage, &b->storage, a->size) == 0;
}

static int option(int fd, int level, int name) {
    int value = -1;
    getsockopt(fd, level, name, &value, &(socklen_t){sizeof value});
    return value;
}

static int wait_for(int fd, int events) {
    struct pollfd entry = {fd, events, 0};
    poll(&entry, 1, 5000);
    return entry.revents;
}

static void streams(Name name) {
    int family = name.storage.ss_family, listener = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);
    Name from, own;
    CHECK(option(listener, SOL_SOCKET, SO_TYPE) == SOCK_STREAM && option(listener, SOL_SOCKET, SO_ERROR) == 0);
    CHECK(bind(listener, NAME(name)) == 0 && getsockname(listener, INTO(name)) == 0);
    FAILS(bind(socket(family, SOCK_STREAM, 0), NAME(name)), EADDRINUSE);
    FAILS(connect(socket(family, SOCK_STREAM, 0), NAME(name)), ECONNREFUSED);
    CHECK(listen(listener, 4) == 0 && option(listener, SOL_SOCKET, SO_ACCEPTCONN) == 1);
    FAILS(accept(listener, NULL, NULL), EAGAIN);

    int client = socket(family, SOCK_STREAM, 0);
    FAILS(getpeername(client, INTO(from)), ENOTCONN);
    CHECK(connect(client, NAME(name)) == 0 && wait_for(listener, POLLIN) == POLLIN);
    int server = accept4(listener, INTO(from), SOCK_CLOEXEC);
    CHECK(getsockname(client, INTO(own)) == 0 && same(&from, &own));
    CHECK(getpeername(client, INTO(from)) == 0 && same(&from, &name));
    CHECK(setsockopt(client, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int)) == 0);
    CHECK(option(client, SOL_SOCKET, SO_KEEPALIVE) == 1 && option(client, SOL_SOCKET, SO_BROADCAST) == 0);

    FAILS(recv(server, buffer, 9, MSG_DONTWAIT), EAGAIN);
    CHECK(setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1000}, sizeof(struct timeval)) == 0);
    FAILS(read(server, buffer, 9), EAGAIN);
    CHECK(write(server, "ab", 2) == 2 && send(server, "cd", 2, 0) == 2 && shutdown(server, SHUT_WR) == 0);
    CHECK(recv(client, buffer, 1, MSG_PEEK) == 1 && recv(client, buffer, 9, MSG_WAITALL) == 4);
    CHECK(memcmp(buffer, "abcd", 4) == 0 && wait_for(client, POLLRDHUP) == POLLRDHUP && read(client, buffer, 9) == 0);
    FAILS(send(server, "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK(write(client, "e", 1) == 1 && wait_for(server, POLLIN) == POLLIN && read(server, buffer, 9) == 1);
}

static void datagrams(Name name) {
    int family = name.storage.ss_family, receiver = socket(family, SOCK_DGRAM, 0);
    int sender = socket(family, SOCK_DGRAM, 0);
    Name from;
    CHECK(bind(receiver, NAME(name)) == 0 && getsockname(receiver, INTO(name)) == 0);
    CHECK(sendto(sender, "first", 5, 0, NAME(name)) == 5 && connect(sender, NAME(name)) == 0);
    CHECK(send(sender, "", 0, 0) == 0 && write(sender, "third", 5) == 5);
    CHECK(recv(receiver, buffer, 2, 0) == 2 && recv(receiver, buffer, 9, 0) == 0);
    CHECK(recvfrom(receiver, buffer, 9, 0, INTO(from)) == 5 && memcmp(buffer, "third", 5) == 0);
    if (family != AF_UNIX)
        CHECK(sendto(receiver, "back", 4, 0, NAME(from)) == 4 && read(sender, buffer, 9) == 4);
}

static void passing(void) {
    int ends[2], files[2] = {make("a", "one"), make("b", "two")};
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof files)] = "";
    struct iovec parts[] = {{buffer, 1}, {buffer + 1, 2}};
    struct msghdr message = {
        .msg_iov = parts, .msg_iovlen = 2, .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof files), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(header), files, sizeof files);
    CHECK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0 && sendmsg(ends[0], &message, 0) == 3);
    CHECK(close(files[0]) == 0 && close(files[1]) == 0);

    memset(control, 0, sizeof control);
    message.msg_iovlen = 1;
    CHECK(recvmsg(ends[1], &message, 0) == 1 && message.msg_flags == MSG_TRUNC);
    CHECK(header->cmsg_level == SOL_SOCKET && header->cmsg_len == CMSG_LEN(sizeof files));
    memcpy(files, CMSG_DATA(header), sizeof files);
    CHECK(read(files[1], buffer, 9) == 3 && memcmp(buffer, "two", 3) == 0);

    struct ucred peer;
    CHECK(getsockopt(ends[0], SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 && peer.pid == getpid());
    CHECK(close(ends[0]) == 0 && wait_for(ends[1], POLLIN) == (POLLIN | POLLHUP));
    FAILS(listen(files[0], 1), ENOTSOCK);
}

static Name named(const void *address, socklen_t size) {
    Name name = {.size = size};
    memcpy(&name.storage, address, size);
    return name;
}

#define NAMED(type, ...) named(&(struct type){__VA_ARGS__}, sizeof(struct type))

static void run(void) {
    Name loopback = NAMED(sockaddr_in, AF_INET, 0, {htonl(INADDR_LOOPBACK)});
    streams(loopback);
    datagrams(loopback);
    streams(NAMED(sockaddr_un, AF_UNIX, "stream"));
    datagrams(NAMED(sockaddr_un, AF_UNIX, "datagram"));
    passing();
    // A host need not have IPv6, but pwb does.
    struct utsname system;
    if (uname(&system) == 0 && strcmp(system.nodename, "pwb") != 0)
        return;
    streams(NAMED(sockaddr_in6, AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT));
    datagrams(NAMED(sockaddr_in6, AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT));
}
