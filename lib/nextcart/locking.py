"""One run at a time in a folder."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from filelock import FileLock, Timeout

from nextcart.errors import InputError, NextcartError
from nextcart.storage import Location

BEAT_SECONDS = 3.0
BEATS_MISSED = 10
"""A lease that is not renewed for this long was left by a run that died."""


@contextmanager
def locked(folder: Location) -> Iterator[Callable[[], None]]:
    """Gives a function that fails if the lock has since been lost."""
    if not folder.is_local:
        with Lease(folder).held() as confirm:
            yield confirm
        return
    try:
        lock = FileLock((folder / ".lock").path, timeout=0).acquire()
    except Timeout as error:
        raise _busy(folder) from error
    with lock:
        yield lambda: None


class Lease:
    """An object store has no locks, so the holder keeps rewriting a file. No clocks are compared."""

    def __init__(self, folder: Location) -> None:
        self._folder, self._file, self._name = folder, folder / ".lease", uuid4().hex.encode()

    @contextmanager
    def held(self) -> Iterator[Callable[[], None]]:
        self._outwait(self._read())
        self._renew()
        time.sleep(BEAT_SECONDS)  # Of two that start together, the later writer wins.
        self._confirm()
        finished = threading.Event()
        heart = threading.Thread(target=self._beat, args=[finished], daemon=True)
        heart.start()
        try:
            yield self._confirm
        finally:
            finished.set()
            heart.join()
            with suppress(NextcartError):
                self._confirm()
                self._file.delete()

    def _outwait(self, seen: bytes) -> None:
        for _ in range(BEATS_MISSED if seen else 0):
            time.sleep(BEAT_SECONDS)
            if not (now := self._read()):
                return
            if now != seen:
                raise _busy(self._folder)

    def _beat(self, finished: threading.Event) -> None:
        while not finished.wait(BEAT_SECONDS):
            with suppress(NextcartError):
                self._confirm()
                self._renew()

    def _confirm(self) -> None:
        if not self._read().startswith(self._name):
            raise _busy(self._folder)

    def _renew(self) -> None:
        self._file.write_bytes(self._name + uuid4().hex.encode())

    def _read(self) -> bytes:
        with suppress(InputError):  # There is none.
            return self._file.read_bytes()
        return b""


def _busy(folder: Location) -> InputError:
    return InputError(f"Another run is using {folder}. Wait for it, or choose another folder.")
