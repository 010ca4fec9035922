/* connect/sdk/error.h: between a plug-in's errors, which are on the heap, and ours. */
#pragma once

#include "base/err.h"

#include <klamm/connector.h>

/* The codes of klamm_fail() and klamm_fail_for_now(). */
#define PLUGIN_FAILED UNKNOWN_SERVER_ERROR
#define PLUGIN_FAILED_FOR_NOW NETWORK_EXCEPTION

/* True for NULL. */
MUST_USE bool error_check_take(klamm_error *error, struct err *err);
/* NULL if `ok`. */
klamm_error *error_unless(bool ok, const struct err *err);
bool err_may_pass(const struct err *err);
