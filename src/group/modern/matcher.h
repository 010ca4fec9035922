/* group/modern/matcher.h: RE2, the dialect in which members give their patterns. It matches in time
 * linear in the text. Threads: any. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct matcher;

/* NULL, with the reason in `fault`, if the pattern is malformed or compiles to more than 1 MiB. */
struct matcher *matcher_new(const char *pattern, char *fault, size_t fault_size);
/* Takes NULL. */
void matcher_free(struct matcher *matcher);
/* Whether the whole text matches. */
bool matcher_accepts(const struct matcher *matcher, const char *text);

#ifdef __cplusplus
}
#endif
