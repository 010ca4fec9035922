#include "console/login.h"

#include "base/text.h"

#include <strings.h>

#define COOKIE_PREFIX "klamm-console-"

void login_draw_form(struct page *page, const char *problem) {
    const struct text_list *mechanisms = &page->entry->mechanisms;
    page->title = "Log in";
    PUT(page, "<form class='login card' method='post' action='/login'>"
              "<p>Use your Kafka user. You will see what its ACLs allow.</p>");
    if (problem)
        PUT(page, "<p class='problem' role='alert'>That did not work: %s</p>", problem);
    PUT(page,
        "<input type='hidden' name='next' value='%s'>"
        "<label>User <input name='user' value='%s' autocomplete='username' required "
        "autofocus></label>"
        "<label>Password <input name='password' type='password' autocomplete='current-password' "
        "required></label>",
        login_destination(page), page_typed(page, "user"));
    if (mechanisms->count > 1) {
        PUT(page, "<label>Mechanism <select name='mechanism'>");
        for (size_t i = 0; i < mechanisms->count; i++)
            PUT(page, "<option%s>%s</option>",
                text_equal(mechanisms->items[i], page_typed(page, "mechanism")) ? " selected" : "",
                mechanisms->items[i]);
        PUT(page, "</select></label>");
    }
    PUT(page, "<button>Log in</button></form>");
}

bool login_read_form(struct page *page, struct properties *client) {
    const char *user = page_typed(page, "user"), *mechanism = page_typed(page, "mechanism");
    const char *password = properties_get(&page->fields, "password");
    if (!*user || !password || !*password || strlen(user) > LOGIN_MAX_FIELD_BYTES ||
        strlen(password) > LOGIN_MAX_FIELD_BYTES)
        return fail(&page->err, INVALID_REQUEST,
                    "expected a user and a password of 1 to %d bytes each", LOGIN_MAX_FIELD_BYTES);
    mechanism = *mechanism ? mechanism : page->entry->mechanisms.items[0];
    if (!text_list_holds(page->entry->mechanisms, mechanism))
        return fail(&page->err, INVALID_REQUEST, "the mechanism is '%s'; expected one of %s",
                    mechanism, text_list_join(page->entry->mechanisms, &page->arena));
    *client = entry_client_of(page->entry, mechanism, user, password);
    return true;
}

/* A browser takes //HOST and /\HOST for another site, and drops tabs and line ends first. */
const char *login_destination(struct page *page) {
    const char *next = page_typed(page, "next");
    bool is_local = next[0] == '/' && next[1] != '/';
    for (const char *letter = next; *letter; letter++)
        is_local &=
            (unsigned char)*letter > ' ' && (unsigned char)*letter < 0x7f && *letter != '\\';
    return is_local ? next : "/";
}

/* A browser names the origin of every POST, and a program that names none has nobody to deceive. */
bool login_is_own_form(const struct http_request *request) {
    const char *origin = properties_get(&request->headers, "origin");
    const char *host = properties_get(&request->headers, "host");
    const char *authority = origin ? strstr(origin, "://") : NULL;
    return !origin || (authority && host && strcasecmp(authority + strlen("://"), host) == 0);
}

const char *login_find_token(const struct http_request *request, int port, struct arena *arena) {
    const char *prefix = arena_printf(arena, COOKIE_PREFIX "%d=", port);
    for (char *rest = arena_text(arena, properties_get(&request->headers, "cookie")); rest;) {
        const char *cookie = strsep(&rest, "; ");
        if (text_starts_with(cookie, prefix))
            return cookie + strlen(prefix);
    }
    return NULL;
}

/* Lax lets a link in an alert open a page, and no GET changes anything. */
void login_set_token(const struct http_request *request, int port, const char *token,
                     struct http_response *response) {
    const char *origin = properties_get(&request->headers, "origin");
    bool is_secure = request->is_tls || (origin && text_starts_with(origin, "https://"));
    char *cookie =
        text_printf(COOKIE_PREFIX "%d=%s; Path=/; HttpOnly; SameSite=Lax%s%s", port,
                    token ? token : "", is_secure ? "; Secure" : "", token ? "" : "; Max-Age=0");
    properties_set(&response->headers, "Set-Cookie", cookie);
    free(cookie);
}
