"""How NumPy loops are compiled: by Numba, once on each machine."""

import hashlib
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from nextcart.home import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """The cache notices a change only in the function's own module, so a kernel calls no kernel of another."""
    return _compiled(function)


def inner_kernel(function: Function) -> Function:
    """A kernel that makes no array. Without counting references to its arguments, it is cheap to call in a loop."""
    return _compiled(function, _nrt=False)


def summing_kernel(function: Function) -> Function:
    """A kernel that may reorder its sums of floats, without which a dot product cannot use vector instructions."""
    return _compiled(function, fastmath={"reassoc", "contract"})


class CacheBySource:
    """Where Numba keeps a kernel. It would go by the file's path, which on an executor is new for every job."""

    def __init__(self, function: Callable[..., Any]) -> None:
        module = function.__globals__
        constants = {name: value for name, value in module.items() if name.isupper() and isinstance(value, int | float)}
        source = module["__loader__"].get_data(inspect.getfile(function))
        self._digest = hashlib.sha256(source + repr(constants).encode()).hexdigest()[:16]
        self._folder = cache_folder("kernels") / self._digest

    @classmethod
    def from_function(cls, function: Callable[..., Any], _path: str) -> "CacheBySource":
        return cls(function)

    def get_cache_path(self) -> str:
        return str(self._folder)

    def ensure_cache_path(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        return self._digest

    def get_disambiguator(self) -> str:
        return "0"


def _compiled(function: Function, **options: Any) -> Function:
    config: Any = numba.config
    theirs = config.CACHE_LOCATOR_CLASSES
    config.CACHE_LOCATOR_CLASSES = f"{__name__}.{CacheBySource.__name__}"
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        config.CACHE_LOCATOR_CLASSES = theirs
