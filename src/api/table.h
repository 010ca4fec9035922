/* api/table.h: the rows of api/table.def, for the server. */
#pragma once

#include "server/api.h"

extern const struct api_table api_table;
