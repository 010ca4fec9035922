/* os/signals.h: signals, as a server wants them. */
#pragma once

/* Returns a descriptor that becomes readable at the first SIGTERM or SIGINT; a second of the same
 * kind ends the process at once. A closed socket or an oversized file becomes an error in place of
 * a signal. Call it once. */
int signals_catch_stop(void);
