"""Writing a file so that a failure or an interrupt never damages the one already there."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

PathLike: TypeAlias = str | os.PathLike[str]


def expanded(path: PathLike) -> Path:
    """Return ``path`` with ``~`` replaced. Unlike pathlib, this leaves an unknown user as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def unreadable(source: Path, error: OSError) -> ValueError:
    """Return the error to raise for a file that the system would not read."""
    return ValueError(f"cannot read {source} ({error.strerror}); check the path.")


def same_file(first: PathLike, second: PathLike) -> bool:
    """Whether two paths lead to one existing file, through any links."""
    one, other = expanded(first), expanded(second)
    return one.exists() and other.exists() and one.samefile(other)


def require_writable(path: PathLike, suffixes: Collection[str]) -> Path:
    """Check, before any work is done, that ``path`` can be written and ends in a known suffix."""
    target = expanded(path)
    if target.is_dir():
        raise ValueError(f"{target} is a folder; give a file name.")
    if target.suffix.lower() not in suffixes:
        raise ValueError(f"cannot write {target}; end its name in {' or '.join(suffixes)}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise ValueError(f"{target} is read-only; choose another name.")
    try:
        with tempfile.TemporaryFile(dir=target.resolve().parent):
            return target
    except OSError as error:
        raise ValueError(
            f"cannot write {target} ({error.strerror}); choose an existing, writable folder."
        ) from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to write, which takes the place of ``path`` once it is whole."""
    target = Path(path).resolve()
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".spikescape-") as folder:
        scratch = Path(folder) / target.name
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)
