/* connect/setup/connector_file.h: a connector in a file, in any of the forms that Kafka's
 * standalone worker reads: properties, a JSON object of settings, or the body of a POST
 * /connectors. */
#pragma once

#include "connect/json.h"

/* Gives it in the last of those forms. Fails with INVALID_CONFIG, naming the file. */
MUST_USE json_t *connector_file_parse(const char *path, struct bytes contents, struct err *err);
