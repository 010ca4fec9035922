#include "net/socket.h"

#include "os/file.h"

#include <errno.h>
#include <netinet/tcp.h>

/* These only tune, so a kernel that refuses one is no reason to fail. */
static void set_option(int fd, int level, int name, int value) {
    (void)setsockopt(fd, level, name, &value, sizeof(value));
}

/* Accepted sockets inherit all of this from the listening one. */
static int socket_new(const struct address *address, struct socket_options options) {
    int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -1;
    set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
    if (options.send_buffer_bytes > 0)
        set_option(fd, SOL_SOCKET, SO_SNDBUF, options.send_buffer_bytes);
    if (options.receive_buffer_bytes > 0)
        set_option(fd, SOL_SOCKET, SO_RCVBUF, options.receive_buffer_bytes);
    return fd;
}

static int listen_at(const char *host, int port, int backlog, struct socket_options options,
                     struct address *bound, struct err *err) {
    struct address_list list;
    if (!address_resolve(host, port, &list, err))
        return -1;
    *bound = list.items[0];
    for (int i = 1; i < list.count && bound->any.sa_family != AF_INET; i++)
        if (list.items[i].any.sa_family == AF_INET)
            *bound = list.items[i];

    int fd = socket_new(bound, options);
    if (fd >= 0) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
        if (bound->any.sa_family == AF_INET6)
            set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
        if (bind(fd, &bound->any, bound->size) == 0 && listen(fd, backlog) == 0 &&
            getsockname(fd, &bound->any, &bound->size) == 0)
            return fd;
    }
    fail_errno(err, NETWORK_EXCEPTION, "cannot listen on %s", host_and_port(host, port).text);
    file_close(fd);
    return -1;
}

int socket_listen(const char *host, int port, int backlog, struct socket_options options,
                  struct address *bound, struct err *err) {
    if (host[0] != '\0')
        return listen_at(host, port, backlog, options, bound, err);
    int fd = listen_at("::", port, backlog, options, bound, err);
    if (fd < 0 && (errno == EAFNOSUPPORT || errno == EADDRNOTAVAIL))
        fd = listen_at("0.0.0.0", port, backlog, options, bound, err);
    return fd;
}

int socket_accept(int listening_fd, struct address *peer) {
    peer->size = sizeof(peer->v6);
    return accept4(listening_fd, &peer->any, &peer->size, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

int socket_connect(const struct address *address, struct socket_options options, struct err *err) {
    int fd = socket_new(address, options);
    if (fd >= 0 && (connect(fd, &address->any, address->size) == 0 || errno == EINPROGRESS))
        return fd;
    fail_errno(err, NETWORK_EXCEPTION, "cannot connect to %s", address_format(address).text);
    file_close(fd);
    return -1;
}

bool socket_finish_connect(int fd, struct err *err) {
    int problem = 0;
    socklen_t size = sizeof(problem);
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &problem, &size) == 0) {
        if (problem == 0)
            return true;
        errno = problem;
    }
    return fail_errno(err, NETWORK_EXCEPTION, "cannot connect");
}
