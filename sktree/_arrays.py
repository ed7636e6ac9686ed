"""Arrays of any library: which kind one is, and moving it to and from its device."""

from __future__ import annotations

from importlib import import_module
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # NumPy, PyTorch, CuPy or Dask
Floats: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[Any]


def optional(module: str, extra: str) -> Any:
    """Import a module that one of the package's extras provides."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. "
            f'In your clone of sktree, run: pip install ".[{extra}]"'
        ) from error


def is_dask(array: Array) -> bool:
    """Tell whether the array is lazy."""
    return type(array).__module__.startswith("dask")


def on_device(array: Array) -> bool:
    """Tell whether the array belongs to PyTorch, CuPy or another array API library."""
    libraries = ("torch", "cupy")
    return not isinstance(array, np.ndarray) and (
        hasattr(array, "__array_namespace__")
        or any(kind.__module__.startswith(libraries) for kind in type(array).__mro__)
    )


def namespace(array: Array) -> Any:
    """Return the array API functions for this array."""
    if isinstance(array, np.ndarray):
        return np
    return optional("array_api_compat", "gpu").array_namespace(array)


def to_host(array: Array) -> Floats:
    """Return the array as a NumPy array."""
    if isinstance(array, np.ndarray | np.generic):
        return np.asarray(array)
    return np.from_dlpack(array, device="cpu")


def beside(reference: Array, array: Floats) -> Array:
    """Return a NumPy array in the library, and on the device, of `reference`."""
    if not on_device(reference):
        return array
    return namespace(reference).asarray(np.array(array, order="C"), device=reference.device)


def take(array: Array, index: Ints, axis: int) -> Array:
    """Index along one axis, without a copy where the index is a range."""
    if len(index) and index[-1] - index[0] == len(index) - 1 and (np.diff(index) == 1).all():
        return array[(*[slice(None)] * axis, slice(int(index[0]), int(index[-1]) + 1), ...)]
    if on_device(array):
        return namespace(array).take(array, beside(array, index), axis=axis)
    if is_dask(array) or not array.flags.c_contiguous:  # np.take would copy it whole first
        return array[(*[slice(None)] * axis, index)]
    return np.take(array, index, axis=axis)


def batch(array: Array, size: int) -> int:
    """Scale up a number of values that suits a CPU's cache, if the array is on a device."""
    return 64 * size if on_device(array) else size


def slices(total: int, most: int) -> list[slice]:
    """Cut `range(total)` into the fewest slices of at most `most`, as even as can be."""
    count = -(-total // max(1, most))
    return [slice(*ends) for ends in pairwise(total * k // max(1, count) for k in range(count + 1))]


def spread(total: int, most: int) -> Ints:
    """Return at most `most` positions, evenly spaced over `range(total)`."""
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.intp)


def stretches(mask: Bools) -> tuple[Ints, Ints]:
    """Return where each stretch of True starts and stops."""
    ends = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return ends[::2], ends[1::2]


def ranges(start: Ints, length: Ints) -> Ints:
    """Concatenate `range(s, s + n)` over all starts and lengths."""
    return np.repeat(start - np.cumsum(length) + length, length) + np.arange(length.sum())
