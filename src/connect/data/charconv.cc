#include "connect/data/charconv.h"

#include <charconv>

template <typename Real> static size_t write_as(Real real, char *text) {
    char *limit = text + CHARCONV_MAX_BYTES;
    char *end = std::to_chars(text, limit, real, std::chars_format::scientific).ptr;
    if (text[text[0] == '-' ? 2 : 1] != '.')
        end = std::to_chars(text, limit, real, std::chars_format::scientific, 1).ptr;
    return static_cast<size_t>(end - text);
}

size_t charconv_write(double real, bool is_single, char text[CHARCONV_MAX_BYTES]) {
    return is_single ? write_as(static_cast<float>(real), text) : write_as(real, text);
}

template <typename Real> static bool read_as(const char *text, size_t size, double *real) {
    Real number = 0;
    std::from_chars_result result = std::from_chars(text, text + size, number);
    *real = number;
    return result.ec == std::errc() && result.ptr == text + size;
}

bool charconv_read(const char *text, size_t size, bool is_single, double *real) {
    return is_single ? read_as<float>(text, size, real) : read_as<double>(text, size, real);
}
