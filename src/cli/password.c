#include "cli/password.h"

#include "base/text.h"
#include "config/properties.h"
#include "os/file.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

enum { MAX_PASSWORD_BYTES = 1024, MAX_FILE_BYTES = 4 * MAX_PASSWORD_BYTES };

static const int endings[] = {SIGINT, SIGTERM, SIGQUIT, SIGHUP};
static struct termios usual_mode; /* For the handler. */

static const char *password_in(struct bytes contents, struct arena *arena, struct err *err) {
    struct buffer text = {0};
    text_decode(contents, &text);
    size_t size = text.size;
    while (size > 0 && (text.data[size - 1] == '\n' || text.data[size - 1] == '\r'))
        size--;
    const char *password = arena_text_n(arena, buffer_text(&text), size);
    buffer_free(&text);
    if (size == 0)
        err_set(err, INVALID_REQUEST, "the password is empty");
    else if (size > MAX_PASSWORD_BYTES)
        err_set(err, INVALID_REQUEST, "the password has %zu bytes; the limit is %d", size,
                MAX_PASSWORD_BYTES);
    else if (strcspn(password, "\r\n") < size)
        err_set(err, INVALID_REQUEST, "found several lines, or a zero byte; expected a password");
    else
        return password;
    return NULL;
}

/* A terminal gives a line at a time. */
static bool read_input(bool is_one_line, struct buffer *out, struct err *err) {
    for (int next; out->size <= MAX_FILE_BYTES && (next = getchar()) != EOF;) {
        buffer_append(out, &(char){(char)next}, 1);
        if (is_one_line && next == '\n')
            break;
    }
    if (ferror(stdin))
        return fail_errno(err, INVALID_REQUEST, "cannot read the password");
    return out->size <= MAX_FILE_BYTES ||
           fail(err, INVALID_REQUEST, "the password is longer than the limit of %d bytes",
                MAX_PASSWORD_BYTES);
}

static void end_with_echo(int number) {
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_mode);
    raise(number);
}

static bool ask_twice(struct buffer *first, struct err *err) {
    if (tcgetattr(STDIN_FILENO, &usual_mode) != 0)
        return fail_errno(err, INVALID_REQUEST, "cannot ask for a password");
    struct sigaction before[COUNT_OF(endings)];
    struct sigaction ours = {.sa_handler = end_with_echo, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &ours, &before[i]);
    struct termios unseen = usual_mode;
    unseen.c_lflag = (unseen.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    struct buffer second = {0};
    bool ok = tcsetattr(STDIN_FILENO, TCSAFLUSH, &unseen) == 0 ||
              fail_errno(err, INVALID_REQUEST, "cannot hide what is typed");
    for (int round = 0; ok && round < 2; round++) {
        fputs(round == 0 ? "New password: " : "The same again: ", stderr);
        ok = read_input(true, round == 0 ? first : &second, err);
    }
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual_mode);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        sigaction(endings[i], &before[i], NULL);
    ok = ok && (bytes_equal(buffer_bytes(first), buffer_bytes(&second)) ||
                fail(err, INVALID_REQUEST, "the two passwords differ"));
    buffer_free(&second);
    return ok;
}

const char *password_read(const char *path, struct arena *arena, struct err *err) {
    struct buffer contents = {0};
    bool ok = path && !text_equal(path, "-") ? file_read_all(path, MAX_FILE_BYTES, &contents, err)
              : isatty(STDIN_FILENO)         ? ask_twice(&contents, err)
                                             : read_input(false, &contents, err);
    const char *password = ok ? password_in(buffer_bytes(&contents), arena, err) : NULL;
    buffer_free(&contents);
    return password;
}
