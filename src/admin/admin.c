/* libklamm's handle and errors, and the steps that its calls share. */
#include "admin/operation.h"
#include "client/deadline.h"
#include "os/thread.h"

enum { MAX_IDLE_CLIENTS = 4, MAX_OPTIONS_BYTES = 4096 };

struct klamm_admin {
    struct arena arena;
    struct client_config config;
    pthread_mutex_t mutex;
    struct client *idle_clients[MAX_IDLE_CLIENTS];
    int idle_count;
    struct list operations;
    bool is_interrupted;
};

const char *klamm_version(void) { return KLAMM_VERSION; }

int32_t klamm_error_code(const klamm_error *error) { return error ? error->err.code : NO_ERROR; }

const char *klamm_error_message(const klamm_error *error) {
    return error ? error->err.message : "";
}

void klamm_error_free(klamm_error *error) { free(error); }

const klamm_error *item_error_new(struct arena *arena, const struct err *err) {
    return arena_copy(arena, &(klamm_error){*err}, sizeof(klamm_error));
}

bool operation_read_options(struct operation *operation, const void *theirs, void *ours,
                            size_t our_size) {
    memset(ours, 0, our_size);
    if (!theirs)
        return true;
    uint32_t size;
    memcpy(&size, theirs, sizeof(size));
    if (size < sizeof(size) || size % sizeof(size) != 0 || size > MAX_OPTIONS_BYTES)
        return fail(&operation->err, INVALID_REQUEST,
                    "the options' struct_size is %u; start from their _INIT macro", size);
    for (size_t i = our_size; i < size; i++) {
        if (((const uint8_t *)theirs)[i] != 0)
            return fail(&operation->err, INVALID_REQUEST,
                        "an option is set that libklamm " KLAMM_VERSION
                        " does not have; upgrade it");
    }
    memcpy(ours, theirs, MIN(size, our_size));
    return true;
}

bool operation_check_text(struct operation *operation, const char *what, const char *text) {
    return operation_check_pointer(operation, what, text) &&
           (strnlen(text, MESSAGE_MAX_STRING_BYTES + 1) <= MESSAGE_MAX_STRING_BYTES ||
            fail(&operation->err, INVALID_REQUEST, "%s is longer than the limit of %d bytes", what,
                 MESSAGE_MAX_STRING_BYTES));
}

bool operation_check_array(struct operation *operation, const char *what, const void *items,
                           size_t count) {
    if (count > ADMIN_MAX_ITEMS)
        return fail(&operation->err, INVALID_REQUEST, "%s has %zu items; the limit is %d", what,
                    count, ADMIN_MAX_ITEMS);
    return count == 0 || operation_check_pointer(operation, what, items);
}

bool operation_check_properties(struct operation *operation, const klamm_property *properties,
                                size_t count, bool values_may_be_null) {
    if (count > PROPERTIES_MAX_KEYS)
        return fail(&operation->err, INVALID_REQUEST, "there are %zu properties; the limit is %d",
                    count, PROPERTIES_MAX_KEYS);
    bool ok = operation_check_array(operation, "the array of properties", properties, count);
    for (size_t i = 0; ok && i < count; i++)
        ok = operation_check_text(operation, "a key", properties[i].key) &&
             ((values_may_be_null && !properties[i].value) ||
              operation_check_text(operation, properties[i].key, properties[i].value));
    return ok;
}

static bool configure(klamm_admin *admin, const klamm_admin_options *options, struct err *err) {
    struct properties properties = {0};
    for (uint32_t i = 0; i < options->property_count; i++)
        properties_set(&properties, options->properties[i].key, options->properties[i].value);
    if (options->bootstrap_servers)
        properties_set(&properties, "bootstrap.servers", options->bootstrap_servers);
    bool ok = client_config_parse(&properties, &admin->arena, &admin->config, err);
    properties_free(&properties);
    return ok;
}

klamm_error *klamm_admin_open(const klamm_admin_options *options, klamm_admin **admin) {
    struct operation operation = {0};
    if (!operation_check_pointer(&operation, "the place for the handle", admin))
        return operation_end(&operation, false);
    *admin = NEW(klamm_admin);
    mutex_init(&(*admin)->mutex);
    klamm_admin_options ours;
    bool ok = operation_read_options(&operation, options, &ours, sizeof(ours)) &&
              operation_check_properties(&operation, ours.properties, ours.property_count, false) &&
              configure(*admin, &ours, &operation.err);
    if (!ok) {
        klamm_admin_close(*admin);
        *admin = NULL;
    }
    return operation_end(&operation, ok);
}

void klamm_admin_close(klamm_admin *admin) {
    if (!admin)
        return;
    while (admin->idle_count > 0)
        client_free(admin->idle_clients[--admin->idle_count]);
    mutex_destroy(&admin->mutex);
    arena_free(&admin->arena);
    free(admin);
}

void admin_interrupt(klamm_admin *admin) {
    mutex_lock(&admin->mutex);
    admin->is_interrupted = true;
    LIST_EACH(&admin->operations, struct operation, operation, link)
        client_interrupt(operation->client, true);
    mutex_unlock(&admin->mutex);
}

bool operation_begin(struct operation *operation, klamm_admin *admin, int32_t timeout_ms) {
    if (!operation_check_pointer(operation, "the admin handle", admin))
        return false;
    if (timeout_ms < 0)
        return fail(&operation->err, INVALID_REQUEST, "timeout_ms is %d; expected 0 or more",
                    timeout_ms);
    operation->retry.deadline_ms =
        deadline_in(timeout_ms > 0 ? timeout_ms : admin->config.default_api_timeout_ms);
    mutex_lock(&admin->mutex);
    if (admin->idle_count > 0)
        operation->client = admin->idle_clients[--admin->idle_count];
    mutex_unlock(&admin->mutex);
    if (!operation->client) {
        struct loop *loop = loop_open(&operation->err);
        if (!loop)
            return false;
        operation->client = client_new_take(&admin->config, loop);
    }
    mutex_lock(&admin->mutex);
    list_append(&admin->operations, &operation->link);
    if (admin->is_interrupted)
        client_interrupt(operation->client, true);
    mutex_unlock(&admin->mutex);
    operation->admin = admin;
    operation->config = &admin->config;
    return true;
}

bool operation_begin_call(struct operation *operation, klamm_admin *admin,
                          const klamm_call_options *options) {
    klamm_call_options ours;
    return operation_read_options(operation, options, &ours, sizeof(ours)) &&
           operation_begin(operation, admin, ours.timeout_ms);
}

klamm_error *operation_end(struct operation *operation, bool ok) {
    klamm_admin *admin = operation->admin;
    if (admin) {
        mutex_lock(&admin->mutex);
        list_remove(&admin->operations, &operation->link);
        bool has_room = admin->idle_count < MAX_IDLE_CLIENTS;
        if (has_room)
            admin->idle_clients[admin->idle_count++] = operation->client;
        mutex_unlock(&admin->mutex);
        if (!has_room)
            client_free(operation->client);
    }
    arena_free(&operation->arena);
    return ok ? NULL : memory_copy(&(klamm_error){operation->err}, sizeof(klamm_error));
}

int32_t operation_time_left_ms(const struct operation *operation) {
    return (int32_t)clock_until_ms(operation->retry.deadline_ms, 1);
}

bool operation_metadata(struct operation *operation, const struct text_list *names,
                        struct metadata_response *metadata) {
    while (!client_metadata(operation->client, names, false, &operation->arena,
                            operation->retry.deadline_ms, metadata, &operation->err)) {
        if (!client_retry(operation->client, &operation->retry, &operation->err))
            return false;
    }
    return true;
}

bool operation_check_result_count(int32_t count, struct err *err) {
    return count == 1 || fail(err, UNKNOWN_SERVER_ERROR,
                              "the broker answered with %d results; expected 1", count);
}

static bool find_destination(struct operation *operation, int32_t wanted, int32_t *broker_id) {
    struct metadata_response metadata;
    if (!operation_metadata(operation, &(struct text_list){0}, &metadata))
        return false;
    *broker_id = wanted == TO_CONTROLLER ? metadata.controller_id : wanted;
    const char *ids = "";
    for (int32_t i = 0; i < metadata.broker_count; i++) {
        if (metadata.brokers[i].node_id == *broker_id)
            return true;
        if (strlen(ids) < sizeof(operation->err.message))
            ids = arena_printf(&operation->arena, "%s %d", ids, metadata.brokers[i].node_id);
    }
    *broker_id = metadata.brokers[0].node_id; /* Any broker forwards to the controller. */
    return wanted == TO_CONTROLLER ||
           fail(&operation->err, BROKER_NOT_AVAILABLE,
                "there is no broker %d; those running are:%s", wanted, ids);
}

bool operation_run(struct operation *operation, struct operation_request *request) {
    struct err *err = &operation->err;
    struct exchange *exchange = &request->exchange;
    exchange->arena = &operation->arena;
    do {
        int32_t broker_id;
        if (!find_destination(operation, request->broker_id, &broker_id))
            return false;
        if (client_call(operation->client, broker_id, exchange, operation->retry.deadline_ms,
                        err)) {
            if (request->check(exchange->response, err))
                return true;
            if (err->code != NOT_CONTROLLER && err->code != THROTTLING_QUOTA_EXCEEDED)
                return false;
        } else if (exchange->was_sent && !request->is_repeatable) {
            return fail(err, err->code, "%s; the change may or may not have been made",
                        err->message);
        }
    } while (client_retry(operation->client, &operation->retry, err));
    return false;
}

bool operation_is_coordinator_trouble(int code) {
    return code == NOT_COORDINATOR || code == COORDINATOR_NOT_AVAILABLE ||
           code == COORDINATOR_LOAD_IN_PROGRESS || code == REQUEST_TIMED_OUT;
}

bool operation_check_group_code(int code, const char *message, struct err *err) {
    if (code == NON_EMPTY_GROUP || code == UNKNOWN_MEMBER_ID)
        message = "the group has members; stop them first";
    else if (code == GROUP_SUBSCRIBED_TO_TOPIC)
        message = "a member of the group subscribes to the topic; stop it first";
    else if (code == GROUP_ID_NOT_FOUND && !(message && *message))
        message = "there is no such group";
    return client_check_code(code, message, err);
}

bool operation_run_for_group(struct operation *operation, struct group_route *route,
                             struct operation_request *request) {
    struct err *err = &operation->err, repeated;
    struct exchange *exchange = &request->exchange;
    struct retry retry = {operation->retry.deadline_ms};
    exchange->arena = &operation->arena;
    do {
        exchange->was_sent = false;
        if (group_route_call(route, exchange, retry.deadline_ms, err)) {
            if (request->check(exchange->response, err))
                return true;
            if (!operation_is_coordinator_trouble(err->code) ||
                group_route_check(route, err->code, &repeated))
                return false;
        } else if (exchange->was_sent && !request->is_repeatable) {
            return fail(err, err->code, "%s; the change may or may not have been made",
                        err->message);
        }
    } while (client_retry(operation->client, &retry, err));
    return false;
}
