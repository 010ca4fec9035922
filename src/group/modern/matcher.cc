/* The one file of C++, since RE2 has no interface for C. */
#include "group/modern/matcher.h"

#include <cstdio>
#include <re2/re2.h>

struct matcher : RE2 {
    using RE2::RE2;
};

struct matcher *matcher_new(const char *pattern, char *fault, size_t fault_size) {
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(1 << 20);
    options.set_never_capture(true);
    auto *compiled = new matcher(pattern, options);
    if (compiled->ok())
        return compiled;
    std::snprintf(fault, fault_size, "%s", compiled->error().c_str());
    delete compiled;
    return nullptr;
}

void matcher_free(struct matcher *matcher) { delete matcher; }

bool matcher_accepts(const struct matcher *matcher, const char *text) {
    return RE2::FullMatch(text, *matcher);
}
