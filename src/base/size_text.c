#include "base/size_text.h"

#include <stdio.h>

struct size_text size_format(int64_t size_bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double size = (double)size_bytes;
    size_t unit = 0;
    for (; size >= 1000 && unit + 1 < COUNT_OF(units); unit++)
        size /= 1000;
    struct size_text text;
    snprintf(text.text, sizeof(text.text), "%.*f %s", unit > 0, size, units[unit]);
    return text;
}
