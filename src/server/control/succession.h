/* server/control/succession.h: how a standby becomes the active controller. Once no other voter can
 * be taken for active, it claims the journal's next epoch and loads what it lacks. The claim is a
 * compare-and-swap, so the timing here bears only on how soon there is a controller, never on how
 * many can write. Threads: the control loop. */
#pragma once

#include "server/control/control.h"

struct succession *succession_new(struct control *control);
void succession_stop(struct succession *succession);
/* Takes NULL. */
void succession_free(struct succession *succession);

/* Something has changed that may make it this voter's turn. */
void succession_consider(struct succession *succession);
void succession_note_deposed(struct succession *succession);
