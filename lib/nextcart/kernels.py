"""How NumPy loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from nextcart.home import cache_folder

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function with Numba, once per machine.

    Numba notices a change only in the function's own file, so a kernel calls no kernel of another file.
    """
    # Numba's own choice is beside the source, which on an executor is a zip or read-only.
    theirs = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(cache_folder("kernels"))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = theirs
