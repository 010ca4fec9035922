/* server/clean_shutdown.h: the proof that a broker's last run left every record on disk. Without it
 * the controller takes the broker to have lost some (KIP-966). Each folder of log.dirs has the file
 * klamm.clean-shutdown, with the lines version=0 and broker.epoch=N. All of this may block. */
#pragma once

#include "server/data_folders.h"

/* The epoch on which all the folders that have been used agree, or -1. */
int64_t clean_shutdown_read(const struct data_folders *folders);
/* Before any log changes. */
MUST_USE bool clean_shutdown_erase(struct data_folders *folders, struct err *err);
MUST_USE bool clean_shutdown_write(const struct data_folders *folders, int64_t broker_epoch,
                                   struct err *err);
