#include "store/etcd/admission.h"

#include "base/buffer.h"
#include "base/text.h"
#include "os/machine.h"
#include "store/etcd/keys.h"
#include "store/quorum_record.h"

#include <inttypes.h>

static const char *name_start(int32_t node_id, struct arena *arena) {
    return arena_printf(arena, "klamm-%d-", node_id);
}

const char *member_name_new(int32_t node_id, struct arena *arena) {
    struct rng rng = machine_rng();
    return arena_printf(arena, "%s%016" PRIx64, name_start(node_id, arena), rng_next(&rng));
}

/* One that was added has no name until it has started. */
static const char *name_of(const json_t *member) {
    return json_string_value(json_object_get(member, "name"));
}

static const char *url_of(const json_t *member) {
    const char *url = json_string_value(json_array_get(json_object_get(member, "peerURLs"), 0));
    return url ? url : "";
}

static bool remove_member(struct gateway *gateway, const json_t *member, struct err *err) {
    json_t *request = json_pack("{sO?}", "ID", json_object_get(member, "ID"));
    json_t *reply = gateway_call_once_take(gateway, "cluster/member/remove", request, err);
    bool ok = reply != NULL;
    json_decref(reply);
    return ok;
}

static bool make_room(struct gateway *gateway, const json_t *members, struct applicant applicant,
                      size_t voter_count, struct arena *arena, struct err *err) {
    const json_t *former = NULL, *unstarted = NULL;
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        const char *name = name_of(member);
        if (text_equal(name, applicant.name))
            return fail(err, REQUEST_TIMED_OUT, "it is a member already");
        if (name ? text_starts_with(name, name_start(applicant.node_id, arena))
                 : text_equal(peer_url_address(url_of(member)), peer_url_address(applicant.url)))
            former = member;
        else if (!name)
            unstarted = member;
    }
    if (former || json_array_size(members) < voter_count)
        return !former || remove_member(gateway, former, err);
    /* It may have been admitted at an address that it has left since. */
    if (unstarted)
        return remove_member(gateway, unstarted, err);
    return fail(err, REQUEST_TIMED_OUT,
                "etcd has a member for each of the %zu voters, and none was node %d's; a machine "
                "that replaces a voter must take its node.id",
                voter_count, applicant.node_id);
}

static const char *describe(const json_t *members, struct applicant applicant,
                            struct arena *arena) {
    struct buffer text = {0};
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        const char *name = text_equal(url_of(member), applicant.url) ? applicant.name
                           : name_of(member)                         ? name_of(member)
                                             : arena_printf(arena, "unstarted-%zu", i);
        buffer_printf(&text, "%s%s=%s", i > 0 ? "," : "", name, url_of(member));
    }
    const char *result = arena_text(arena, buffer_text(&text));
    buffer_free(&text);
    return result;
}

const char *admission_grant(struct gateway *gateway, struct applicant applicant, size_t voter_count,
                            struct arena *arena, struct err *err) {
    /* A member lists what it has applied, so a read comes first, which waits until that is all. */
    if (!keys_read(gateway, (struct key_range){"/"}, arena, &(struct key_values){0}, err))
        return NULL;
    json_t *before = gateway_call_take(gateway, "cluster/member/list", json_object(), 0, err);
    json_t *after = NULL;
    if (before &&
        make_room(gateway, json_object_get(before, "members"), applicant, voter_count, arena, err))
        after = gateway_call_once_take(gateway, "cluster/member/add",
                                       json_pack("{s[s]}", "peerURLs", applicant.url), err);
    const char *members =
        after ? describe(json_object_get(after, "members"), applicant, arena) : NULL;
    json_decref(before);
    json_decref(after);
    return members;
}

bool admission_move(struct gateway *gateway, const char *name, const char *url, struct err *err) {
    json_t *list = gateway_call_take(gateway, "cluster/member/list", json_object(), 0, err);
    if (!list)
        return false;
    const json_t *members = json_object_get(list, "members");
    json_t *id = NULL, *reply = NULL;
    for (size_t i = 0; i < json_array_size(members); i++)
        if (text_equal(name_of(json_array_get(members, i)), name))
            id = json_object_get(json_array_get(members, i), "ID");
    if (id)
        reply = gateway_call_once_take(gateway, "cluster/member/update",
                                       json_pack("{sOs[s]}", "ID", id, "peerURLs", url), err);
    else
        fail(err, REQUEST_TIMED_OUT, "etcd does not list this voter's member yet");
    bool ok = reply != NULL;
    json_decref(reply);
    json_decref(list);
    return ok;
}
