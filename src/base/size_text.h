/* base/size_text.h: a number of bytes, for people. */
#pragma once

#include "base/base.h"

/* Returned by value: "12 B", or "3.4 GB". */
struct size_text {
    char text[32];
};

struct size_text size_format(int64_t size_bytes);
