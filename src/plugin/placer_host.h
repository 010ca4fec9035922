/* plugin/placer_host.h: the process that runs a placer plug-in for plugin/placer_helper.h. */
#pragma once

/* It is not for people, so no help lists it. */
#define PLACER_HOST_COMMAND "--placer-host"

/* Serves its parent until that hangs up, and returns the exit status. */
int placer_host_run(void);
