/* connect/data/charconv.h: C++'s conversions of floating-point numbers, which are exact, quick and
 * blind to the locale. C has no way to ask for the fewest digits. `is_single` means float32. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { CHARCONV_MAX_BYTES = 32 };

/* Writes a finite number as "-1.25e+03", in the fewest digits that give it back but at least two.
 * Returns the size. */
size_t charconv_write(double real, bool is_single, char text[CHARCONV_MAX_BYTES]);
/* Fails unless all of the text is a number within the type's range. */
bool charconv_read(const char *text, size_t size, bool is_single, double *real);

#ifdef __cplusplus
}
#endif
