/* net/address.h: IPv4 and IPv6 socket addresses. */
#pragma once

#include "base/err.h"

#include <netinet/in.h>
#include <sys/socket.h>

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    };
    socklen_t size;
};

enum { MAX_ADDRESSES_PER_HOST = 8 };

struct address_list {
    struct address items[MAX_ADDRESSES_PER_HOST];
    int count;
};

/* Returned by value, so that `address_host(a).text` can be an argument. */
struct address_text {
    char text[300];
};

/* At least one address for a name or a number (IPv6 without brackets). It may block on the name
 * service, so a loop leaves it to a pool. Fails with NETWORK_EXCEPTION. */
MUST_USE bool address_resolve(const char *host, int port, struct address_list *list,
                              struct err *err);

/* This machine's fully qualified name if it has one, else its plain one. It may block too. */
struct address_text address_own_name(void);

/* By its spelling alone. The wildcard addresses count, since calling them reaches this machine. */
bool host_is_loopback(const char *host);

int address_port(const struct address *address);
/* The number alone. An IPv4 peer of an IPv6 socket shows as IPv4. */
struct address_text address_host(const struct address *address);
/* HOST:PORT, with brackets round an IPv6 number. */
struct address_text address_format(const struct address *address);
struct address_text host_and_port(const char *host, int port);
