/* mirror/classes.h: the three connectors, and the callbacks of their tasks. */
#pragma once

#include <klamm/connector.h>

#define MIRROR_ASSIGNED_PARTITIONS "task.assigned.partitions"
#define MIRROR_ASSIGNED_GROUPS "task.assigned.groups"

extern const klamm_source_class mirror_source_class, mirror_checkpoint_class,
    mirror_heartbeat_class;

klamm_error *mirror_source_task_start(klamm_context *context, const klamm_config *config,
                                      void **state);
klamm_error *mirror_source_task_poll(void *state);
void mirror_source_task_delivered(void *state, const klamm_delivery *delivery);
void mirror_source_task_committed(void *state);
void mirror_source_task_stop(void *state);

klamm_error *mirror_checkpoint_task_start(klamm_context *context, const klamm_config *config,
                                          void **state);
klamm_error *mirror_checkpoint_task_poll(void *state);
void mirror_checkpoint_task_stop(void *state);
