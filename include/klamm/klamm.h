/* libklamm's conventions, release and errors. <klamm/admin.h> has the admin client.
 *
 * A program built against these headers keeps working with every later release:
 * - A struct of options starts with its size. Begin with its _INIT macro; 0 means "the default" in
 *   every field, and so does a null pointer to the whole struct. New fields go last.
 * - What the library returns is an opaque handle, read through functions. What those give lasts as
 *   long as the handle. An enum may gain values.
 *
 * A function that can fail returns NULL on success, or else an error for klamm_error_free().
 * Arguments are borrowed, and text is UTF-8. The process is aborted if memory runs out, or a
 * thread cannot be started. */
#ifndef KLAMM_KLAMM_H
#define KLAMM_KLAMM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KLAMM_API __attribute__((visibility("default")))

/* The library's release, such as "1.2.3". */
KLAMM_API const char *klamm_version(void);

/* Errors */

typedef struct klamm_error klamm_error;

/* One of Kafka's error codes, such as 36 for TOPIC_ALREADY_EXISTS. A bad argument is 42,
 * INVALID_REQUEST. After 7, REQUEST_TIMED_OUT, or 13, NETWORK_EXCEPTION, a change may or may not
 * have been made. */
KLAMM_API int32_t klamm_error_code(const klamm_error *error);
/* For people; its wording may change. It lasts as long as the error. */
KLAMM_API const char *klamm_error_message(const klamm_error *error);
/* Takes NULL. */
KLAMM_API void klamm_error_free(klamm_error *error);

#ifdef __cplusplus
}
#endif

#endif
