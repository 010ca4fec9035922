#include "api/table.h"

#include "api/handlers.h"
#include "schema/all.h"

#define ROW(name, title, ...)                                                                      \
    static const struct api name##_api = {title, &name##_request_type, &name##_response_type,      \
                                          __VA_ARGS__};
#define API(key, name, title, ...)                                                                 \
    static void name##_entry(struct request *req, const void *in) { handle_##name(req, in); }      \
    ROW(name, title, .handle = name##_entry, __VA_ARGS__)
#define CONTROLLER_API(key, name, title, ...)                                                      \
    static void *name##_entry(struct controller_call *call, const void *in) {                      \
        return decide_##name(call, in);                                                            \
    }                                                                                              \
    ROW(name, title, .decide = name##_entry, __VA_ARGS__)
#include "api/table.def"
#undef API
#undef CONTROLLER_API

const struct api_table api_table = {{
#define API(key, name, ...) [API_KEY_##key] = &name##_api,
#define CONTROLLER_API API
#include "api/table.def"
#undef API
#undef CONTROLLER_API
}};
