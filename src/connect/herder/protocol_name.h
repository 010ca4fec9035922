/* connect/herder/protocol_name.h: how a group of Klamm's workers is known. See seat.c. */
#pragma once

#define WORKER_PROTOCOL_TYPE "connect"
#define WORKER_PROTOCOL_PREFIX "klamm-balanced:" /* The config topic follows. */
