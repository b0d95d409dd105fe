"""The server's figures for Prometheus."""

import time

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, Histogram, Info, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nextcart.serving.watching import Watcher

CONTENT_TYPE = CONTENT_TYPE_LATEST
BUCKETS = (0.001, 0.002, 0.003, 0.005, 0.007, 0.01, 0.025, 0.05, 0.1, 0.5)


class Monitor:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher, self._registry = watcher, CollectorRegistry()
        self.requests = Histogram(
            "nextcart_request_seconds", "Time to answer.", ["route", "status"], registry=self._registry, buckets=BUCKETS
        )
        self._model = Info("nextcart_model", "The model in use.", registry=self._registry)
        stale = Gauge(
            "nextcart_stale", "1 while a newer model or file of rules fails to open.", registry=self._registry
        )
        stale.set_function(lambda: bool(watcher.problem))

    def exposition(self) -> bytes:
        self._model.info({"version": self._watcher.model.version})
        return generate_latest(self._registry)


class Timed:
    def __init__(self, app: ASGIApp, monitor: Monitor) -> None:
        self._app, self._monitor = app, monitor

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), 500

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting)
        finally:
            route = getattr(scope.get("route"), "path", "other")  # Never the caller's own text.
            self._monitor.requests.labels(route, status).observe(time.perf_counter() - started)
