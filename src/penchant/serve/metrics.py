"""Prometheus metrics, summed over a server's workers."""

import os
from functools import cache
from time import perf_counter

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.5, 2.5)


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        requests = Histogram(
            "penchant_request_seconds",
            "Time to answer.",
            ["route", "status"],
            registry=self._registry,
            buckets=_BUCKETS,
        )
        self.timer = cache(requests.labels)
        self.fallbacks = self._counter("fallback_lists", "Lists of popular items, for people with no history.")
        self.events = self._counter("events", "Feedback, conversions and erasures that were stored.", "kind")
        self.reloads = self._counter("reloads", "Replaced files, as each worker met them.", "outcome")

    def text(self) -> bytes:
        if SHARED_FOLDER_VARIABLE not in os.environ:
            return generate_latest(self._registry)
        summed = CollectorRegistry()
        multiprocess.MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
        return generate_latest(summed)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"penchant_{name}", meaning, labels, registry=self._registry)


class Timing:
    """ASGI middleware. It labels by a route's pattern, so that no id reaches a metric."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, noting_status)
        finally:
            self._metrics.timer(getattr(scope.get("route"), "path_format", "other"), status).observe(
                perf_counter() - began
            )
