#include "store/etcd/member_output.h"

#include "base/text.h"
#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <unistd.h>

enum { MAX_FILE_BYTES = 1024 * 1024, MAX_LINE_BYTES = 16 * 1024, READ_BYTES = 4096 };

static void open_file(struct member_output *output) {
    struct err ignored;
    output->fd = file_open(output->path, O_WRONLY | O_CREAT | O_APPEND, &ignored);
    if (output->fd < 0 || !file_size(output->fd, &output->file_bytes, &ignored))
        output->file_bytes = 0;
}

void member_output_open(struct member_output *output, const char *folder) {
    *output = (struct member_output){.path = text_printf("%s/etcd.log", folder)};
    open_file(output);
}

void member_output_close(struct member_output *output) {
    file_close(output->fd);
    free(output->path);
    buffer_free(&output->line);
}

static void keep(struct member_output *output, struct bytes line) {
    if (output->file_bytes + (int64_t)line.size > MAX_FILE_BYTES) {
        char *older = text_printf("%s.old", output->path);
        if (rename(output->path, older) != 0)
            unlink(output->path);
        free(older);
        file_close(output->fd);
        open_file(output);
    }
    if (output->fd >= 0)
        (void)!write(output->fd, line.data, line.size);
    output->file_bytes += (int64_t)line.size;
}

static const char *field(const json_t *entry, const char *name) {
    const char *value = json_string_value(json_object_get(entry, name));
    return value ? value : "";
}

/* Its logger writes JSON. A refused argument or a panic comes as plain text. */
static void interpret(struct member_output *output, const char *line) {
    output->was_removed = output->was_removed || strstr(line, "has been permanently removed");
    if (*output->last_words)
        return;
    if (line[0] != '{') {
        if (!text_starts_with(line, "[WARNING]"))
            snprintf(output->last_words, sizeof(output->last_words), "%.*s",
                     (int)strcspn(line, "\n"), line);
    } else if (strstr(line, "\"level\":\"fatal\"") || strstr(line, "\"level\":\"panic\"")) {
        json_t *entry = json_loads(line, 0, NULL);
        snprintf(output->last_words, sizeof(output->last_words), "%s",
                 field(entry, *field(entry, "error") ? "error" : "msg"));
        json_decref(entry);
    }
}

static void end_line(struct member_output *output) {
    if (output->line.size == 0)
        return;
    keep(output, buffer_bytes(&output->line));
    interpret(output, buffer_text(&output->line));
    output->line.size = 0;
}

bool member_output_drain(struct member_output *output, int pipe_fd) {
    char data[READ_BYTES];
    ssize_t count = read(pipe_fd, data, sizeof(data));
    for (ssize_t i = 0; i < count; i++) {
        buffer_append(&output->line, &data[i], 1);
        if (data[i] == '\n' || output->line.size >= MAX_LINE_BYTES)
            end_line(output);
    }
    if (count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR)))
        return true;
    end_line(output);
    return false;
}
