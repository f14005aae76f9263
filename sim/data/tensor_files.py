"""Reading a tensor from a file. Its shape and type are checked before its entries are read."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from sim.data.arrays import RealArray, require_usable
from sim.data.text_files import read_text
from spikescape_core import checks
from spikescape_core.atomic import PathLike, expanded, unreadable
from spikescape_core.memory import require_memory

_TEXT = (".tns", ".txt", ".csv")
_MATLAB_TYPES = {
    "double": "f8",
    "single": "f4",
    "logical": "u1",
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}


class _DamagedError(Exception):
    """A library could not parse the file."""


def read_tensor(
    path: PathLike,
    *,
    variable: str | None = None,
    index_base: int = 1,
    symmetric: bool | None = None,
) -> RealArray:
    """Return the real array in a ``.npy``, ``.npz`` or ``.mat`` file, or in a text file.

    Text is read from ``.tns``, ``.txt`` and ``.csv``: an entry a line, or pyttb's dense export.

    Parameters
    ----------
    variable
        Which array of a ``.npz`` or ``.mat`` file to take, if several could be the tensor.
    index_base
        The first index of a text file, 1 or 0.
    symmetric
        Whether each line of a text file stands for every order of its indices. It has to be
        given if all the lines have their indices in order, since the file could mean either.
    """
    source = expanded(path)
    suffix = source.suffix.lower()
    if suffix not in (".npy", ".npz", ".mat", *_TEXT):
        raise ValueError(f"cannot read {source}; give a .npy, .npz, .mat, .tns, .txt or .csv file.")
    if variable is not None and suffix not in (".npz", ".mat"):
        raise ValueError(f"{source} holds one unnamed array; leave out variable={variable!r}.")
    base = checks.integer("index_base", index_base, high=1)
    if suffix not in _TEXT and (base != 1 or symmetric is not None):
        raise ValueError(f"index_base and symmetric describe a .tns file, which {source} is not.")
    try:
        if not source.stat().st_size:
            raise ValueError(f"{source} is empty; save the tensor again.")
        if suffix in _TEXT:
            return read_text(source, base, symmetric)
        with source.open("rb") as file:
            if suffix == ".npy":
                return _read_npy(file, str(source))
            return (_read_npz if suffix == ".npz" else _read_mat)(source, variable)
    except _DamagedError as error:
        raise ValueError(
            f"{source} is damaged, or is not a {suffix} file ({error}); save the tensor again."
        ) from None
    except OSError as error:
        raise unreadable(source, error) from None


@contextmanager
def _parsing() -> Iterator[None]:
    """Mark a library call that reads the file; on a bad one, each fails in many different ways."""
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        raise _DamagedError(" ".join(str(error).split())[:100]) from None


def _npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    with _parsing():
        is_first = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
    return shape, dtype


def _read_npy(file: IO[bytes], what: str) -> RealArray:
    require_usable(*_npy_header(file), what, loaded=False)
    with _parsing():
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)


def _read_npz(source: Path, variable: str | None) -> RealArray:
    with _parsing():
        archive = zipfile.ZipFile(source)
    with archive:
        orders = {}
        for member in filter(lambda name: name.endswith(".npy"), archive.namelist()):
            with _parsing(), archive.open(member) as file:
                shape, dtype = _npy_header(file)
            orders[member.removesuffix(".npy")] = _order(shape) * (dtype.kind in "biufc")
        name = _chosen(source, orders, variable)
        with archive.open(f"{name}.npy") as file:
            return _read_npy(file, f"{name!r} in {source}")


def _read_mat(source: Path, variable: str | None) -> RealArray:
    import h5py
    from scipy.io.matlab import loadmat, matfile_version, varmats_from_mat, whosmat

    if h5py.is_hdf5(source):
        return _read_hdf5_mat(source, variable)
    require_memory(2 * source.stat().st_size, what=str(source), fix="save the tensor alone")
    with _parsing(), source.open("rb") as file:
        # whosmat fails on a string, a table or a date. These have no shape, and can be left
        # out once each variable is a file of its own.
        is_version_4 = matfile_version(file)[0] == 0
        parts = [("all", source)] if is_version_4 else varmats_from_mat(file)
        contents: dict[str, tuple[tuple[int, ...], str]] = {}
        while parts:
            name, part = parts.pop(0)
            with suppress(TypeError):
                contents |= {entry[0]: entry[1:] for entry in whosmat(part) if name}
    orders = {
        name: _order(shape) * (kind in _MATLAB_TYPES) for name, (shape, kind) in contents.items()
    }
    name = _chosen(source, orders, variable)
    (shape, kind), what = contents[name], f"{name!r} in {source}"
    require_usable(shape, _matlab_type(kind, what), what, loaded=False)
    with _parsing():
        array = loadmat(source, variable_names=[name])[name]
    if not isinstance(array, np.ndarray):  # A sparse logical matrix is listed as "logical".
        _matlab_type("sparse", what)
    require_usable(array.shape, array.dtype, what, loaded=True)  # Only now is "complex" known.
    return array


def _read_hdf5_mat(source: Path, variable: str | None) -> RealArray:
    """Read version 7.3, which is HDF5 with the axes reversed."""
    import h5py

    def kind_of(item: h5py.Dataset | h5py.Group) -> str:
        if not isinstance(item, h5py.Dataset):
            return "struct or sparse"
        return np.asarray(item.attrs.get("MATLAB_class", "double")).astype(str).item()

    with _parsing():
        file = h5py.File(source, "r")
    with file:
        with _parsing():
            kinds = {name: kind_of(file[name]) for name in file if not name.startswith("#")}
            orders = {
                name: _order(file[name].shape or ()) if kind in _MATLAB_TYPES else 0
                for name, kind in kinds.items()
            }
        name = _chosen(source, orders, variable)
        item, what = file[name], f"{name!r} in {source}"
        _matlab_type(kinds[name], what)
        shape = (0,) if item.attrs.get("MATLAB_empty") else (item.shape or ())[::-1]
        dtype = complex if item.dtype.names == ("real", "imag") else item.dtype
        require_usable(shape, dtype, what, loaded=False)
        with _parsing():
            return item[()].T


def _order(shape: tuple[int, ...]) -> int:
    return sum(side > 1 for side in shape)


def _matlab_type(kind: str, what: str) -> str:
    if kind not in _MATLAB_TYPES:
        raise ValueError(f"{what} is a MATLAB {kind}; save it as a plain array, with double().")
    return _MATLAB_TYPES[kind]


def _chosen(source: Path, orders: Mapping[str, int], variable: str | None) -> str:
    """Take the only tensor or, if there is none, the only matrix. What is no number has order 0."""
    if not orders:
        raise ValueError(f"{source} holds no plain array; save the tensor again, as one.")
    if variable is not None:
        return checks.choice("variable", variable, orders)
    highest = min(max(orders.values()), 3)
    names = [name for name, order in orders.items() if order >= highest or highest < 2]
    if len(names) > 1:
        raise ValueError(
            f"{source} holds several arrays ({', '.join(names)}); "
            "choose one with variable= (--variable)."
        )
    return names[0]
