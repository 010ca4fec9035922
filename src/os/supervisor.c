#include "os/supervisor.h"

#include "base/logger.h"
#include "os/file.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/un.h>

#define VARIABLE "NOTIFY_SOCKET"

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static size_t path_bytes;

/* The protocol is that of sd_notify(3). A name that starts with '@' is an abstract one. */
void supervisor_find(void) {
    const char *path = getenv(VARIABLE);
    if (!path || !*path)
        return;
    if (strlen(path) < sizeof(address.sun_path) && strchr("/@", *path)) {
        path_bytes = strlen(path);
        memcpy(address.sun_path, path, path_bytes);
        if (*path == '@')
            address.sun_path[0] = '\0';
    } else {
        LOG_WARN("ignoring " VARIABLE ", which is not the name of a Unix socket");
    }
    unsetenv(VARIABLE);
}

void supervisor_notify_ready(void) {
    static const char message[] = "READY=1";
    if (path_bytes == 0)
        return;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path_bytes);
    if (fd < 0 || sendto(fd, message, strlen(message), 0, (struct sockaddr *)&address, size) < 0)
        LOG_WARN("cannot say at " VARIABLE " that it is ready: %s", strerror(errno));
    file_close(fd);
}
