"""A file system that a test can really fill.

It is a tmpfs in a mount namespace of its own, which others reach through /proc. That takes root or
unprivileged user namespaces.
"""

import errno
import subprocess
from pathlib import Path
from typing import Self

from harness.node import DIE_WITH_PARENT


class SmallDisk:
    def __init__(self, mount_point: Path, size_bytes: int) -> None:
        mount_point.mkdir()
        script = 'mount -t tmpfs -o "size=$1" small "$0" && echo && read -r _'
        unshare = ("unshare", "--user", "--map-root-user", "--mount")
        command = [
            *DIE_WITH_PARENT,
            *unshare,
            "sh",
            "-c",
            script,
            str(mount_point),
            str(size_bytes),
        ]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if not (self._holder.stdout and self._holder.stdout.readline()):
            self.close()
            raise RuntimeError("cannot mount a tmpfs: this takes root or user namespaces")
        self.path = Path(f"/proc/{self._holder.pid}/root{mount_point}")
        self._filler = self.path / "filler"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def fill(self) -> None:
        """Takes every block that is free. A file's last block may still have room."""
        with self._filler.open("ab", buffering=0) as file:
            try:
                while True:
                    file.write(bytes(2**16))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def make_room(self) -> None:
        """Gives back what fill() took."""
        self._filler.unlink()

    def close(self) -> None:
        self._holder.communicate()
