"""Result files: netCDF4 that ``xarray.open_dataset`` reads, and a CSV export."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from spikescape_core import digests
from spikescape_core.atomic import PathLike, expanded, replacing, unreadable
from spikescape_core.encoding import decoded, encoded
from spikescape_core.memory import require_memory
from spikescape_core.results import FORMAT_VERSION, Result, as_dataset, from_stored, to_stored
from spikescape_core.tables import as_table

if TYPE_CHECKING:
    from xarray import Dataset

RESULT_SUFFIXES = (".nc", ".csv")
CHECKPOINT_MARK = "is_checkpoint"
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"


def write_result(result: object, target: Path, *, checkpoint: bool = False) -> None:
    """Write a ``.nc`` or ``.csv`` file, whatever is there. ``save`` is the one that looks first."""
    with replacing(target) as scratch:
        if target.suffix.lower() == ".csv":
            flat = result._to_table() if isinstance(result, Result) else as_dataset(result)
            as_table(flat).to_csv(scratch, index=False)
        else:
            # Built in memory, because HDF5 can crash the process when a write fails under it.
            stored = to_stored(result).assign_attrs({CHECKPOINT_MARK: 1} if checkpoint else {})
            try:
                encoded(stored.drop_encoding()).to_netcdf(content := BytesIO(), engine="h5netcdf")
            except TypeError as error:
                raise ValueError(f"a file cannot hold this result ({error}).") from None
            with scratch.open("wb") as file:
                file.writelines(digests.sealed(content))


def read_result(path: PathLike) -> Any:
    """Return the result in a file. The module that defines its type must be imported."""
    stored = read_stored(path)
    try:
        return from_stored(stored)
    except (KeyError, IndexError, TypeError) as error:
        raise ValueError(
            f"{path} is damaged or was edited (reading it failed on {error}); "
            "restore it or run the computation again."
        ) from None


def read_stored(path: PathLike) -> "Dataset":
    """Return the Dataset in a result file, or say whether it is foreign, damaged or newer."""
    import xarray as xr

    with (
        _opened(source := expanded(path)) as (file, is_checked),
        xr.open_dataset(file, engine="h5netcdf", phony_dims="access") as stored,
    ):
        version = stored.attrs.get("format_version")
        if not isinstance(version, int | np.integer) or "package_version" not in stored.attrs:
            raise _foreign(source)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"{source} has format version {version}, newer than this spikescape reads "
                f"({FORMAT_VERSION}); upgrade spikescape."
            )
        require_memory(stored.nbytes, what=str(source), fix="open it with xarray instead")
        if not is_checked and (changed := digests.changed_variables(file)):
            raise ValueError(
                f"{source} was edited or damaged: the values of {', '.join(changed)} are not those "
                "that were saved; restore it, or open it with xarray if you changed them."
            )
        return decoded(stored.load().drop_encoding())


def read_header(path: PathLike) -> tuple[dict[str, Any], dict[str, int]]:
    """Return a netCDF4 file's attributes, and the number of axes of each of its variables."""
    import h5netcdf

    with _opened(expanded(path)) as (file, _), h5netcdf.File(file, "r") as stored:
        return dict(stored.attrs), {name: v.ndim for name, v in stored.variables.items()}


def mentions(source: Path, *names: str) -> bool:
    """Whether these names occur in an HDF5 file. This is safe to ask of a damaged one."""
    with source.open("rb") as file:
        if file.read(len(_HDF5_SIGNATURE)) != _HDF5_SIGNATURE:
            return False
        with mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            return all(content.find(name.encode(), 0) >= 0 for name in names)


@contextmanager
def _opened(source: Path) -> Iterator[tuple[BinaryIO, bool]]:
    """Yield an HDF5 file, and whether a digest vouches for all of it.

    Given a file object, HDF5 takes no lock, which NFS may refuse. None is needed, as a result
    file is only ever replaced whole.
    """
    try:
        file = source.open("rb")
    except OSError as error:
        raise unreadable(source, error) from None
    with file:
        start = file.read(64)
        if not _HDF5_SIGNATURE.startswith(start[: len(_HDF5_SIGNATURE)]):
            raise _foreign(source)
        is_intact = len(start) == 64 and digests.is_intact(file)
        if not is_intact and digests.is_open_for_writing(start):
            raise ValueError(
                f"{source} is being changed by another program, or one never closed it; "
                "close it there, or restore it."
            )
        if is_intact is False:
            raise _damaged(source)
        file.seek(0)
        try:
            yield file, bool(is_intact)
        except (OSError, KeyError, RuntimeError) as error:
            if isinstance(error, OSError) and error.errno:  # The system's failure, not the file's.
                raise ValueError(f"cannot read {source} ({os.strerror(error.errno)}).") from None
            raise _damaged(source) from None


def _foreign(source: Path) -> ValueError:
    return ValueError(
        f"{source} is not a spikescape result file; give a .nc file that save() wrote."
    )


def _damaged(source: Path) -> ValueError:
    return ValueError(f"{source} is truncated or damaged; restore it or run the computation again.")
