#include "server/monitor/pages.h"

#include "base/metrics.h"
#include "base/text.h"
#include "net/socket.h"
#include "server/monitor/health.h"
#include "server/monitor/metrics_page.h"
#include "server/node_private.h"
#include "server/security/gates.h"

enum {
    BACKLOG = 128,
    MAX_CONNECTIONS = 128,
    IDLE_TIMEOUT_SECONDS = 30,
    MAX_SCRAPES_AT_ONCE = 8, /* Each holds a copy of the groups' offsets. */
};

struct pages {
    struct node *node;
    struct node_site site;
    struct basic_auth *auth;
    struct address address;
    struct http_service *service;
    atomic_int scrape_count;
};

static void answer_metrics(struct pages *pages, struct http_response *response) {
    if (atomic_fetch_add(&pages->scrape_count, 1) >= MAX_SCRAPES_AT_ONCE) {
        http_reply_text(response, 503, "%d scrapes are under way already.\n", MAX_SCRAPES_AT_ONCE);
    } else if (!metrics_page_write(pages->node, &response->body)) {
        http_reply_text(response, 503, "The node is starting or stopping.\n");
    } else {
        response->status = 200;
        properties_set(&response->headers, "Content-Type", METRICS_CONTENT_TYPE);
    }
    atomic_fetch_sub(&pages->scrape_count, 1);
}

static void answer_healthz(struct pages *pages, struct http_response *response) {
    (void)pages;
    http_reply_text(response, 200, "ok\n");
}

static void answer_readyz(struct pages *pages, struct http_response *response) {
    struct buffer reason = {0};
    int status = health_is_ready(pages->node, &reason) ? 200 : 503;
    http_reply_text(response, status, "%s", buffer_text(&reason));
    buffer_free(&reason);
}

static const struct {
    const char *path;
    void (*answer)(struct pages *pages, struct http_response *response);
} OWN_PAGES[] = {
    {"/metrics", answer_metrics},
    {"/healthz", answer_healthz},
    {"/readyz", answer_readyz},
};

static void handle(void *context, const struct http_request *request,
                   struct http_response *response) {
    struct pages *pages = context;
    for (size_t i = 0; i < COUNT_OF(OWN_PAGES); i++) {
        if (!http_target_is(request->target, OWN_PAGES[i].path))
            continue;
        if (text_equal(request->method, "GET") || text_equal(request->method, "HEAD")) {
            OWN_PAGES[i].answer(pages, response);
        } else {
            http_reply_text(response, 405, "This page can only be read.\n");
            properties_set(&response->headers, "Allow", "GET, HEAD");
        }
        return;
    }
    if (pages->site.handler)
        pages->site.handler(pages->site.context, request, response);
    else
        http_reply_text(response, 404, "There is no such page.\n");
}

/* It has the settings that a listener named HTTP would. */
static bool open_guard(struct pages *pages, const struct broker_config *config,
                       struct http_guard *guard, struct err *err) {
    struct properties settings = security_of_listener(config, "HTTP", NULL);
    int64_t delay_ms = security_number(&settings, "connection.failed.authentication.delay.ms");
    bool ok = (!config->http_users_file ||
               (pages->auth = basic_auth_open(config->http_users_file, delay_ms, err)) ||
               err_prefix(err, "http.basic.auth.file")) &&
              (!config->is_http_listener_https ||
               (guard->tls = tls_source_open(TLS_SERVER, &settings, err)) ||
               err_prefix(err, "http.listener"));
    guard->auth = pages->auth;
    properties_free(&settings);
    return ok;
}

static bool open_service(struct pages *pages, struct http_guard guard, struct err *err) {
    enum { AUTO_PORTS = 16 };
    const struct broker_config *config = pages->node->broker.static_config;
    struct host_port wanted = config->http_listener;
    int fd = -1;
    for (int i = 0; fd < 0 && i <= (config->is_http_listener_auto ? AUTO_PORTS : 0); i++)
        fd = socket_listen(wanted.host, i < AUTO_PORTS ? wanted.port + i : 0, BACKLOG,
                           (struct socket_options){0}, &pages->address, err);
    if (fd < 0)
        return fail(err, err->code, "%s; free that address, or change http.listener", err->message);
    pages->service = http_service_open(fd, guard, handle, pages, err);
    return pages->service != NULL;
}

struct pages *pages_open(struct node *node, struct node_site site, struct err *err) {
    struct pages *pages = NEW(struct pages);
    *pages = (struct pages){.node = node, .site = site};
    struct http_guard guard = {.max_connections = MAX_CONNECTIONS,
                               .idle_timeout_seconds = IDLE_TIMEOUT_SECONDS};
    bool ok = open_guard(pages, node->broker.static_config, &guard, err) &&
              open_service(pages, guard, err);
    shared_unref(guard.tls);
    if (ok)
        return pages;
    pages_close(pages);
    return NULL;
}

bool pages_check(const struct broker_config *config, struct err *err) {
    struct pages *pages = NEW(struct pages);
    struct http_guard guard = {0};
    bool ok = open_guard(pages, config, &guard, err);
    shared_unref(guard.tls);
    pages_close(pages);
    return ok;
}

void pages_close(struct pages *pages) {
    if (!pages)
        return;
    http_service_close(pages->service);
    basic_auth_close(pages->auth);
    free(pages);
}

const struct address *pages_address(const struct pages *pages) { return &pages->address; }
