"""`nextcart serve`."""

import gc
import socket
import threading

import uvicorn

from nextcart.errors import NextcartError
from nextcart.progress import console
from nextcart.serving.api import create_app
from nextcart.serving.watching import Watcher
from nextcart.settings.schema import Rules
from nextcart.storage import Location


def serve_forever(run: Location, rules: Rules, host: str, port: int) -> None:
    watcher, finished = Watcher(run, rules), threading.Event()
    watcher.look()  # Takes note of the rules' files.
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise NextcartError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(create_app(watcher), log_level="warning", lifespan="off"))
    threading.Thread(target=watcher.watch, args=[finished], daemon=True).start()
    gc.freeze()  # Otherwise each full collection walks every imported module, in the middle of some request.
    console.print(f"Serving {watcher.model.version} on http://{host}:{listener.getsockname()[1]}")
    try:
        server.run([listener])
    finally:
        finished.set()
