/* connect/builtin.h: the plug-ins that are linked into the program. The connectors are in plugins/,
 * where they see only the public headers. */
#pragma once

#include <klamm/connector.h>

extern const klamm_connect_plugin builtin_converters, builtin_transforms;
extern const klamm_connect_plugin file_plugin, mirror_plugin, postgresql_plugin;
