"""Changes to a file in place, as a faulty disk or a crash would make them."""

from pathlib import Path


def overwrite(path: Path, position: int, data: bytes) -> None:
    with path.open("r+b") as file:
        file.seek(position)
        file.write(data)


def add(path: Path, data: bytes) -> None:
    overwrite(path, path.stat().st_size, data)
