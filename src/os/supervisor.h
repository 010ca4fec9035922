/* os/supervisor.h: tells systemd, or whatever else has set NOTIFY_SOCKET, that the program serves.
 */
#pragma once

/* Before there are threads. The variable goes, since a voter's etcd would answer for its node. */
void supervisor_find(void);
/* Does nothing if there is none. A failure is logged. */
void supervisor_notify_ready(void);
