#include "metadata/topic_name.h"

#include "base/text.h"

bool topic_name_check(const char *name, struct err *err) {
    static const char legal[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = strlen(name);
    if (length == 0 || text_equal(name, ".") || text_equal(name, ".."))
        return fail(err, INVALID_TOPIC_EXCEPTION, "a topic's name cannot be empty, '.' or '..'");
    if (length > MAX_TOPIC_NAME_LENGTH)
        return fail(err, INVALID_TOPIC_EXCEPTION,
                    "the topic's name has %zu characters but the limit is %d", length,
                    MAX_TOPIC_NAME_LENGTH);
    if (strspn(name, legal) < length)
        return fail(err, INVALID_TOPIC_EXCEPTION,
                    "the topic's name '%s' may hold only ASCII letters, digits, '.', '_' and '-'",
                    name);
    return true;
}

bool topic_name_is_internal(const char *name) {
    return name[0] == '_' &&
           (text_equal(name, OFFSETS_TOPIC) || text_equal(name, TRANSACTIONS_TOPIC) ||
            text_equal(name, SHARE_STATE_TOPIC));
}
