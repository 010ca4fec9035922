#include "connect/sdk/error.h"

#include "admin/operation.h"
#include "base/buffer.h"

bool error_check_take(klamm_error *error, struct err *err) {
    if (!error)
        return true;
    *err = error->err;
    klamm_error_free(error);
    return false;
}

klamm_error *error_unless(bool ok, const struct err *err) {
    return ok ? NULL : memory_copy(&(klamm_error){*err}, sizeof(klamm_error));
}

bool err_may_pass(const struct err *err) {
    return kafka_code_is_retriable(err->code) || err->code == BROKER_NOT_AVAILABLE;
}

PRINTF_LIKE(2, 0)
static klamm_error *error_new(enum kafka_code code, const char *format, va_list arguments) {
    struct buffer text = {0};
    buffer_vprintf(&text, format, arguments);
    klamm_error *error = NEW(klamm_error);
    err_set(&error->err, code, "%s", buffer_text(&text));
    buffer_free(&text);
    return error;
}

klamm_error *klamm_fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    klamm_error *error = error_new(PLUGIN_FAILED, format, arguments);
    va_end(arguments);
    return error;
}

klamm_error *klamm_fail_for_now(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    klamm_error *error = error_new(PLUGIN_FAILED_FOR_NOW, format, arguments);
    va_end(arguments);
    return error;
}

bool klamm_error_is_retriable(const klamm_error *error) {
    return error && err_may_pass(&error->err);
}

klamm_error *klamm_error_within(klamm_error *error, const char *format, ...) {
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    klamm_error *context = error_new(PLUGIN_FAILED, format, arguments);
    va_end(arguments);
    err_add_context(&error->err, "%s", context->err.message);
    klamm_error_free(context);
    return error;
}
