#undef _FORTIFY_SOURCE
#include "disk.h"

#include "power.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct disk disk;

static bool change_fails(bool is_told_to, int number) {
    disk.calls++;
    bool is_dead = ++disk.changes > disk.dies_after && disk.dies_after > 0;
    if (is_dead || is_told_to)
        errno = is_dead ? EIO : number;
    return is_dead || is_told_to;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved. */

int open(const char *path, int flags, ...) {
    if (disk.before_open)
        disk.before_open(disk.context, path);
    return (int)syscall(SYS_openat, AT_FDCWD, path, flags, 0666);
}

int openat(int base, const char *path, int flags, ...) {
    disk.calls++;
    if ((flags & O_CREAT) && change_fails(false, 0))
        return -1;
    int fd = (int)syscall(SYS_openat, base, path, flags, 0666);
    if (fd >= 0 && (flags & O_CREAT))
        power_note_open(path, fd);
    return fd;
}

ssize_t pread(int fd, void *data, size_t size, off_t position) {
    disk.calls++;
    disk.bytes_read += (long)size;
    return syscall(SYS_pread64, fd, data, size, position);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t position) {
    bool is_first_try = disk.writes++ % 2 == 0;
    if (change_fails(disk.is_full && (!is_first_try || size < 2), ENOSPC))
        return -1;
    return syscall(SYS_pwrite64, fd, data, disk.is_full ? size / 2 : size, position);
}

ssize_t pwritev(int fd, const struct iovec *pieces, int count, off_t position) {
    if (change_fails(false, 0))
        return -1;
    return syscall(SYS_pwritev, fd, pieces, disk.is_full ? count - 1 : count, position, 0);
}

int ftruncate(int fd, off_t size) {
    return change_fails(disk.fails_cuts, EIO) ? -1 : (int)syscall(SYS_ftruncate, fd, size);
}

int fsync(int fd) {
    disk.syncs++;
    if (change_fails(disk.fails_syncs, EIO))
        return -1;
    power_note_sync(fd);
    return 0;
}

int fdatasync(int fd) { return fsync(fd); }

int syncfs(int fd) { return fsync(fd); }

int renameat(int from_base, const char *from, int to_base, const char *to) {
    if (change_fails(false, 0) || renameat2(from_base, from, to_base, to, 0) != 0)
        return -1;
    power_note_rename(from, to);
    return 0;
}

int unlinkat(int base, const char *path, int flags) {
    if (change_fails(false, 0) || syscall(SYS_unlinkat, base, path, flags) != 0)
        return -1;
    power_note_rename(path, NULL);
    return 0;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
