/* os/signal_stack.h: a second stack for each thread, on which a handler can run when the first has
 * overflowed. It takes no memory until it is used. */
#pragma once

/* For a program, before it has threads; a library leaves that to its program. */
void signal_stacks_enable(void);
/* Gives the calling thread one until it ends, if they are enabled and it has none. */
void signal_stack_ensure(void);
