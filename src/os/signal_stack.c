#include "os/signal_stack.h"

#include "base/base.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>

enum { STACK_BYTES = 128 * 1024 };

static bool is_enabled;
static pthread_key_t stack_key;

static void release(void *stack) {
    sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    munmap(stack, STACK_BYTES);
}

void signal_stacks_enable(void) {
    ASSERT(pthread_key_create(&stack_key, release) == 0);
    is_enabled = true;
    signal_stack_ensure();
}

/* A thread that cannot have one works all the same. */
void signal_stack_ensure(void) {
    stack_t present;
    if (!is_enabled || sigaltstack(NULL, &present) != 0 || !(present.ss_flags & SS_DISABLE))
        return;
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED)
        return;
    if (pthread_setspecific(stack_key, stack) == 0)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = STACK_BYTES}, NULL);
    else
        release(stack);
}
