#include "net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

bool address_resolve(const char *host, int port, struct address_list *list, struct err *err) {
    char service[16];
    snprintf(service, sizeof(service), "%d", port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int status = getaddrinfo(host, service, &hints, &found);
    if (status != 0)
        return fail(err, NETWORK_EXCEPTION, "cannot resolve the host '%s': %s", host,
                    gai_strerror(status));
    list->count = 0;
    for (struct addrinfo *next = found; next && list->count < MAX_ADDRESSES_PER_HOST;
         next = next->ai_next) {
        if (next->ai_family != AF_INET && next->ai_family != AF_INET6)
            continue;
        struct address *address = &list->items[list->count++];
        memcpy(&address->v6, next->ai_addr, next->ai_addrlen);
        address->size = next->ai_addrlen;
    }
    freeaddrinfo(found);
    return list->count > 0 || fail(err, NETWORK_EXCEPTION, "the host '%s' has no IP address", host);
}

struct address_text address_own_name(void) {
    struct address_text out = {"localhost"};
    (void)!gethostname(out.text, sizeof(out.text) - 1);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_CANONNAME}, *found;
    if (getaddrinfo(out.text, NULL, &hints, &found) == 0) {
        if (found->ai_canonname)
            snprintf(out.text, sizeof(out.text), "%s", found->ai_canonname);
        freeaddrinfo(found);
    }
    return out;
}

int address_port(const struct address *address) {
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

struct address_text address_host(const struct address *address) {
    struct address_text out = {{0}};
    const struct in6_addr *v6 = &address->v6.sin6_addr;
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, out.text, sizeof(out.text));
    else if (IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr[12], out.text, sizeof(out.text));
    else
        inet_ntop(AF_INET6, v6, out.text, sizeof(out.text));
    return out;
}

struct address_text address_format(const struct address *address) {
    return host_and_port(address_host(address).text, address_port(address));
}

struct address_text host_and_port(const char *host, int port) {
    struct address_text out;
    snprintf(out.text, sizeof(out.text), strchr(host, ':') ? "[%.255s]:%d" : "%.255s:%d", host,
             port);
    return out;
}

bool host_is_loopback(const char *host) {
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host, &v4) == 1)
        return v4.s_addr == INADDR_ANY || ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) || IN6_IS_ADDR_UNSPECIFIED(&v6);
    return !*host || strcasecmp(host, "localhost") == 0;
}
