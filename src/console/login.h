/* console/login.h: the form, and the cookie that names a session. */
#pragma once

#include "console/page.h"

enum { LOGIN_MAX_FIELD_BYTES = 4096 };

/* The problem may be null. */
void login_draw_form(struct page *page, const char *problem);
/* The properties of the client that the posted form describes, for the caller to free. */
MUST_USE bool login_read_form(struct page *page, struct properties *client);
/* Where the form leads, which is always on this site. */
const char *login_destination(struct page *page);
/* Whether a POST may have come from one of our own pages. */
bool login_is_own_form(const struct http_request *request);

/* A browser shares cookies between ports, so the name has the port in it. NULL if there is none. */
const char *login_find_token(const struct http_request *request, int port, struct arena *arena);
/* A null token removes it. */
void login_set_token(const struct http_request *request, int port, const char *token,
                     struct http_response *response);
