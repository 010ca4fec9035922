#include "server/denials.h"

#include "base/logger.h"

#include <inttypes.h>

enum { MAX_SHOWN_BYTES = 300 };

/* FNV-1a. */
static uint64_t mix(uint64_t hash, const char *text) {
    for (size_t i = 0; i < MAX_SHOWN_BYTES && text[i]; i++)
        hash = (hash ^ (uint8_t)text[i]) * UINT64_C(0x100000001b3);
    return hash * UINT64_C(0x100000001b3);
}

static bool is_news(struct denials *denials, const struct denial *denial) {
    if (denials->logged_count == DENIALS_PER_PERIOD)
        return false;
    const struct principal *principal = denial->access.principal;
    uint64_t hash = (uint64_t)denial->operation << 16 | (uint64_t)denial->resource.type << 8;
    hash = mix(mix(mix(hash, principal->name), principal->host), denial->resource.name);
    for (int i = 0; i < denials->logged_count; i++)
        if (denials->logged[i] == hash)
            return false;
    denials->logged[denials->logged_count++] = hash;
    return true;
}

void denials_note(struct denials *denials, const struct denial *denial, int64_t now_ms) {
    if (now_ms >= denials->period_end_ms) {
        if (denials->unlogged_count > 0)
            LOG_INFO("%" PRId64 " more denials were not logged", denials->unlogged_count);
        *denials = (struct denials){.period_end_ms = now_ms + DENIAL_PERIOD_MS};
    }
    if (!is_news(denials, denial)) {
        denials->unlogged_count++;
        return;
    }
    const struct principal *principal = denial->access.principal;
    LOG_INFO("denied %s on %s '%.*s' to %.*s from %.*s, in %s%s",
             acl_operation_name((int)denial->operation),
             acl_resource_type_name((int)denial->resource.type), MAX_SHOWN_BYTES,
             denial->resource.name, MAX_SHOWN_BYTES, principal->name, MAX_SHOWN_BYTES,
             principal->host, denial->api_name,
             denial->access.image->cluster_id[0]
                 ? ""
                 : "; until the ACLs are loaded, only super.users are served");
}
