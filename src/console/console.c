/* Lets a request in, and finds its page. */
#include "console/console.h"

#include "base/logger.h"
#include "base/text.h"
#include "client/deadline.h"
#include "console/assets.h"
#include "console/login.h"
#include "console/pages/pages.h"
#include "console/turnstile.h"

/* Logins have room of their own, so that guesses cannot keep out those who are in. */
enum { MAX_PAGES_AT_ONCE = 4, MAX_LOGINS_AT_ONCE = 2 };

#define REFRESH_SECONDS "5"
#define POLICY                                                                                     \
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; "  \
    "frame-ancestors 'none'"

struct console {
    const struct broker_config *config;
    struct sessions *sessions;
    struct turnstile pages, logins;
    atomic_bool has_started; /* The rest is set before it. */
    struct entry entry;
    int port;
};

struct visit {
    struct console *console;
    const struct http_request *request;
    struct http_response *response;
    struct page page;
};

static const struct route {
    const char *path;
    enum section section;
    bool (*draw)(struct page *page);
} routes[] = {
    {"/", SECTION_CLUSTER, cluster_page},
    {"/plan", SECTION_CLUSTER, plan_page},
    {"/topics", SECTION_TOPICS, topics_page},
    {"/topic", SECTION_TOPICS, topic_page},
    {"/records", SECTION_TOPICS, records_page},
    {"/record", SECTION_TOPICS, record_page},
    {"/groups", SECTION_GROUPS, groups_page},
    {"/group", SECTION_GROUPS, group_page},
    {"/connectors", SECTION_CONNECTORS, connectors_page},
    {"/connector", SECTION_CONNECTORS, connector_page},
};

static const struct asset {
    const char *path, *type;
    struct bytes contents;
} assets[] = {
    {"/console.css", "text/css; charset=utf-8", {console_css, sizeof(console_css)}},
    {"/console.svg", "image/svg+xml", {console_svg, sizeof(console_svg)}},
};

struct console *console_new(const struct broker_config *config) {
    struct console *console = NEW(struct console);
    console->config = config;
    console->sessions = sessions_new(config->http_console_session_timeout_ms);
    turnstile_init(&console->pages, MAX_PAGES_AT_ONCE);
    turnstile_init(&console->logins, MAX_LOGINS_AT_ONCE);
    return console;
}

const char *console_start(struct console *console, const struct address *http,
                          const struct console_endpoint *endpoints, size_t endpoint_count) {
    entry_decide(&console->entry, console->config, http, endpoints, endpoint_count);
    console->port = address_port(http);
    console->has_started = true;
    return console->entry.refusal;
}

void console_stop(struct console *console) {
    turnstile_shut(&console->pages);
    turnstile_shut(&console->logins);
}

void console_free(struct console *console) {
    sessions_free(console->sessions);
    turnstile_destroy(&console->pages);
    turnstile_destroy(&console->logins);
    entry_free(&console->entry);
    free(console);
}

/* Replies */

static void set_header(struct visit *visit, const char *name, const char *value) {
    properties_set(&visit->response->headers, name, value);
}

static void send_page(struct visit *visit, int status) {
    struct page *page = &visit->page;
    const char *live = page_typed(page, "live");
    bool is_live = *live ? page->section && text_equal(live, "1") : page->is_measuring;
    visit->response->status = status;
    set_header(visit, "Content-Type", "text/html; charset=utf-8");
    if (is_live)
        set_header(visit, "Refresh", REFRESH_SECONDS);
    page_frame(page, is_live, &visit->response->body);
}

static void send_refusal(struct visit *visit, int status, const char *title, const char *reason) {
    struct page *page = &visit->page;
    page->title = title;
    page->body.size = 0;
    page->survey.gap_count = 0;
    PUT(page, "<p class='card refusal' role='alert'>%s</p>", reason);
    send_page(visit, status);
}

static void send_error(struct visit *visit) {
    const struct err *err = &visit->page.err;
    switch (err->code) {
    case INVALID_REQUEST:
    case OFFSET_OUT_OF_RANGE: send_refusal(visit, 400, "That cannot be shown", err->message); break;
    case TOPIC_AUTHORIZATION_FAILED:
    case GROUP_AUTHORIZATION_FAILED:
    case CLUSTER_AUTHORIZATION_FAILED:
        send_refusal(visit, 403, "Your ACLs do not allow this", err->message);
        break;
    case UNKNOWN_TOPIC_OR_PARTITION:
    case INVALID_TOPIC_EXCEPTION:
    case INVALID_GROUP_ID:
    case GROUP_ID_NOT_FOUND:
    case RESOURCE_NOT_FOUND: send_refusal(visit, 404, "Not found", err->message); break;
    default: send_refusal(visit, 503, "The cluster could not be read", err->message); break;
    }
}

static void redirect(struct visit *visit, const char *url) {
    visit->response->status = 303;
    set_header(visit, "Location", url);
}

static void ask_for_login(struct visit *visit) {
    redirect(visit, URL(&visit->page, "/login?next=%s", visit->request->target));
}

/* Asking the cluster */

static bool run_as(struct visit *visit, struct turnstile *turnstile,
                   const struct properties *client, bool (*run)(struct page *page)) {
    struct page *page = &visit->page;
    struct turn turn;
    if (!turnstile_enter(turnstile, &turn, client, deadline_in(CONSOLE_PAGE_TIMEOUT_MS),
                         &page->err))
        return false;
    page->survey = (struct survey){turn.admin,
                                   &page->arena,
                                   &page->err,
                                   CONSOLE_CALL_TIMEOUT_MS,
                                   deadline_in(CONSOLE_PAGE_TIMEOUT_MS),
                                   .tolerates_gaps = true};
    bool ok = run(page);
    turnstile_leave(turnstile, &turn);
    return ok;
}

/* Anyone who can log in may ask about no topics. */
static bool greet(struct page *page) {
    return survey_topics(&page->survey, (const char *[]){NULL}, 0) != NULL;
}

static void log_in(struct visit *visit) {
    struct console *console = visit->console;
    struct page *page = &visit->page;
    struct properties client = {0};
    if (login_read_form(page, &client) && run_as(visit, &console->logins, &client, greet)) {
        page->session = sessions_begin(console->sessions, page_typed(page, "user"), &client);
        LOG_INFO("'%s' has logged in to the console", page->session->user);
        login_set_token(visit->request, console->port, page->session->token, visit->response);
        redirect(visit, login_destination(page));
    } else {
        login_draw_form(page, page->err.message);
        send_page(visit, page->err.code == SASL_AUTHENTICATION_FAILED ? 403
                         : page->err.code == INVALID_REQUEST          ? 400
                                                                      : 503);
    }
    properties_free(&client);
}

static struct session *find_session(struct visit *visit) {
    struct console *console = visit->console;
    if (console->entry.kind == ENTRY_OPEN)
        return sessions_begin(console->sessions, NULL, &console->entry.client);
    return sessions_find(console->sessions,
                         login_find_token(visit->request, console->port, &visit->page.arena));
}

/* A login replaces the browser's session, as a logout ends it. */
static void take_form(struct visit *visit) {
    if (!login_is_own_form(visit->request)) {
        send_refusal(visit, 403, "That form is another site's",
                     "Its Origin header is not the Host. A proxy must pass both on as they are.");
        return;
    }
    struct session *old = find_session(visit);
    if (old)
        sessions_end(visit->console->sessions, old);
    shared_unref(old);
    login_set_token(visit->request, visit->console->port, NULL, visit->response);
    if (text_equal(visit->page.path, "/logout"))
        redirect(visit, "/login");
    else if (page_read_fields(&visit->page, visit->request->body))
        log_in(visit);
    else
        send_error(visit);
}

static void show(struct visit *visit, const struct route *route) {
    struct page *page = &visit->page;
    if (!(page->session = find_session(visit))) {
        ask_for_login(visit);
        return;
    }
    page->section = route->section;
    if (run_as(visit, &visit->console->pages, &page->session->client, route->draw)) {
        send_page(visit, 200);
    } else if (page->err.code == SASL_AUTHENTICATION_FAILED && page->session->user) {
        sessions_end(visit->console->sessions, page->session);
        ask_for_login(visit);
    } else {
        send_error(visit);
    }
}

/* Routing */

static const struct route *find_route(const char *path) {
    for (const struct route *route = routes; route < routes + COUNT_OF(routes); route++)
        if (text_equal(route->path, path))
            return route;
    return NULL;
}

static bool send_asset(struct visit *visit) {
    for (const struct asset *asset = assets; asset < assets + COUNT_OF(assets); asset++) {
        if (!text_equal(asset->path, visit->page.path))
            continue;
        visit->response->status = 200;
        set_header(visit, "Content-Type", asset->type);
        set_header(visit, "Cache-Control", "max-age=300");
        buffer_append(&visit->response->body, asset->contents.data, asset->contents.size);
        return true;
    }
    return false;
}

static bool let_in(struct visit *visit) {
    const struct entry *entry = &visit->console->entry;
    const char *host = properties_get(&visit->request->headers, "host");
    if (!visit->console->has_started) {
        set_header(visit, "Refresh", REFRESH_SECONDS);
        send_refusal(visit, 503, "The node is starting", "This page will try again in a moment.");
    } else if (!entry_knows_host(entry, host, &visit->page.arena)) {
        send_refusal(visit, 403, "The console does not answer to this name",
                     "Use the node's address, or add this name to its http.console.hosts.");
    } else if (entry->kind == ENTRY_SHUT) {
        send_refusal(visit, 403, "There is no console here", entry->refusal);
    }
    return visit->response->status == 0;
}

static void dispatch(struct visit *visit, const char *query) {
    struct page *page = &visit->page;
    const char *method = visit->request->method;
    bool is_read = text_equal(method, "GET") || text_equal(method, "HEAD");
    bool is_login = text_equal(page->path, "/login"), is_logout = text_equal(page->path, "/logout");
    const struct route *route = find_route(page->path);
    if (is_read && send_asset(visit))
        return;
    if (!route && !is_login && !is_logout) {
        send_refusal(visit, 404, "Not found", "There is no such page.");
    } else if (!let_in(visit)) {
        return;
    } else if (!route && (page->entry->kind == ENTRY_OPEN || (is_logout && is_read))) {
        redirect(visit, "/");
    } else if (!route && text_equal(method, "POST")) {
        take_form(visit);
    } else if (!is_read) {
        set_header(visit, "Allow", route ? "GET, HEAD" : "GET, HEAD, POST");
        send_refusal(visit, 405, "The console only reads", "Change things with klamm's commands.");
    } else if (!page_read_fields(page, bytes_of_text(query))) {
        send_error(visit);
    } else if (route) {
        show(visit, route);
    } else {
        login_draw_form(page, NULL);
        send_page(visit, 200);
    }
}

void console_handle(void *context, const struct http_request *request,
                    struct http_response *response) {
    struct console *console = context;
    struct visit visit = {
        console, request, response, {console->config, &console->entry, console->sessions}};
    char *query = arena_text(&visit.page.arena, request->target);
    visit.page.path = strsep(&query, "?");
    set_header(&visit, "Content-Security-Policy", POLICY);
    set_header(&visit, "X-Content-Type-Options", "nosniff");
    set_header(&visit, "Referrer-Policy", "same-origin");
    set_header(&visit, "Cross-Origin-Resource-Policy", "same-origin");
    set_header(&visit, "Cache-Control", "no-store");
    dispatch(&visit, query);
    page_free(&visit.page);
}
