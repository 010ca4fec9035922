/* Tiered storage: the prefixes of the metadata manager's settings. */
#ifndef KLAMM_REMOTE_STORAGE_H
#define KLAMM_REMOTE_STORAGE_H

/* After "rlmm.config.", these lead the settings of the remote log metadata manager's clients. Each
 * client's own override the common ones. */
#define KLAMM_RLMM_COMMON_CLIENT_PREFIX "remote.log.metadata.common.client."
#define KLAMM_RLMM_PRODUCER_PREFIX "remote.log.metadata.producer."
#define KLAMM_RLMM_CONSUMER_PREFIX "remote.log.metadata.consumer."
#define KLAMM_RLMM_ADMIN_PREFIX "remote.log.metadata.admin."

#endif
