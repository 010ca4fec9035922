/* All that the handler calls is safe in one: the unwinder and _dl_find_object() take no lock and
 * allocate nothing, which is not true of backtrace() and dladdr(). */
#include "os/crash.h"

#include "base/logger.h"
#include "os/signal_stack.h"

#include <dlfcn.h>
#include <link.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <unwind.h>

enum { MAX_FRAMES = 64, MAX_BUILD_ID_BYTES = 32 };

static const struct {
    int number;
    const char *name;
} FATAL_SIGNALS[] = {
    {SIGABRT, "SIGABRT"},
#ifndef __SANITIZE_THREAD__ /* It has handlers for these, but hides them. */
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
#endif
    {SIGILL, "SIGILL"},   {SIGTRAP, "SIGTRAP"},
};

static char build_id[2 * MAX_BUILD_ID_BYTES + 1] = "unknown";

/* What does not fit is dropped. */
struct words {
    char text[2048];
    size_t length;
    int frame_count;
};

static void add_text(struct words *words, const char *text) {
    while (*text && words->length + 1 < sizeof(words->text))
        words->text[words->length++] = *text++;
}

static void add_address(struct words *words, uintptr_t address) {
    char digits[2 * sizeof(address) + 1] = "", *first = digits + 2 * sizeof(address);
    do
        *--first = "0123456789abcdef"[address & 15];
    while (address >>= 4);
    add_text(words, "0x");
    add_text(words, first);
}

/* As FILE+OFFSET, which is the same wherever the file was loaded. */
static void add_place(struct words *words, uintptr_t address) {
    struct dl_find_object found;
    add_text(words, " ");
    if (_dl_find_object((void *)address, &found) == 0) { /* NOLINT(performance-no-int-to-ptr) */
        const char *path = found.dlfo_link_map->l_name, *slash = strrchr(path, '/');
        add_text(words, slash ? slash + 1 : *path ? path : "klamm");
        add_text(words, "+");
        address -= found.dlfo_link_map->l_addr;
    }
    add_address(words, address);
}

/* The frames before the interrupted one are the handler's own. Those after it hold the address to
 * return to, which may be on a later line than the call. */
static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *context) {
    struct words *words = context;
    int is_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(frame, &is_interrupted);
    if (is_interrupted || (words->frame_count > 0 && address > 0)) {
        add_place(words, address - !is_interrupted);
        words->frame_count++;
    }
    return words->frame_count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void log_cause(int number, const siginfo_t *info) {
    struct words words = {0};
    char thread_name[17] = "";
    prctl(PR_GET_NAME, thread_name);
    add_text(&words, "Klamm " KLAMM_VERSION ", build id ");
    add_text(&words, build_id);
    add_text(&words, ", crashed: ");
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++)
        add_text(&words, FATAL_SIGNALS[i].number == number ? FATAL_SIGNALS[i].name : "");
    if (info->si_code > 0) { /* It is a fault, and was not sent. */
        add_text(&words, " at address ");
        add_address(&words, (uintptr_t)info->si_addr);
    }
    add_text(&words, " in thread ");
    add_text(&words, thread_name);
    logger_write_last_words(words.text);
}

/* Every signal is blocked meanwhile, so if the stack is too damaged to walk, that ends the process.
 * The cause has been logged by then. */
static void report(int number, siginfo_t *info, void *context) {
    (void)context;
    static atomic_flag is_reporting = ATOMIC_FLAG_INIT;
    while (atomic_flag_test_and_set(&is_reporting))
        pause(); /* Another thread is about to end the process. */
    log_cause(number, info);
    struct words words = {0};
    add_text(&words, "backtrace:");
    _Unwind_Backtrace(add_frame, &words);
    logger_write_last_words(words.text);
    signal(number, SIG_DFL);
    raise(number);
}

static size_t padded(size_t size, size_t alignment) {
    return (size + alignment - 1) / alignment * alignment;
}

static void read_notes(const uint8_t *notes, const ElfW(Phdr) * segment) {
    size_t alignment = MAX(segment->p_align, 4);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
        const ElfW(Nhdr) *note = (const void *)(notes + at);
        size_t value_at = padded(at + sizeof(*note) + note->n_namesz, alignment);
        if (note->n_type == NT_GNU_BUILD_ID && strcmp((const char *)(note + 1), "GNU") == 0)
            for (size_t i = 0; i < MIN(note->n_descsz, MAX_BUILD_ID_BYTES); i++)
                snprintf(&build_id[2 * i], 3, "%02x", notes[value_at + i]);
        at = padded(value_at + note->n_descsz, alignment);
    }
}

/* The program is the first to be visited. */
static int read_build_id(struct dl_phdr_info *file, size_t size, void *context) {
    (void)size, (void)context;
    for (size_t i = 0; i < file->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &file->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            read_notes((const uint8_t *)(file->dlpi_addr + segment->p_vaddr), segment);
    }
    return 1;
}

void crash_report_from_now(void) {
    dl_iterate_phdr(read_build_id, NULL);
    signal_stacks_enable();
    struct sigaction ours = {.sa_sigaction = report, .sa_flags = SA_SIGINFO | SA_ONSTACK}, theirs;
    sigfillset(&ours.sa_mask);
    for (size_t i = 0; i < COUNT_OF(FATAL_SIGNALS); i++) {
        ASSERT(sigaction(FATAL_SIGNALS[i].number, NULL, &theirs) == 0);
        if (theirs.sa_handler == SIG_DFL)
            ASSERT(sigaction(FATAL_SIGNALS[i].number, &ours, NULL) == 0);
    }
}
