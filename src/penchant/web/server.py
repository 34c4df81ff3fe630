"""Running an application on Uvicorn, and saying where it is once it answers."""

import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from penchant.errors import PenchantError

LOOPBACK = "127.0.0.1"
_PATIENCE_SECONDS = 120
_DRAIN_SECONDS = 10


def free_port(host: str, port: int) -> int:
    """The port, if it can be had, or for 0 any that can. Ask before slow work, so that a refusal comes at once."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise PenchantError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from None


def run_server(app: ASGIApp | str, host: str, port: int, ready: Callable[[str], None], *, workers: int = 1) -> None:
    """Serve until interrupted, and call `ready` with the address. Workers need `app` as the name of a factory."""
    port = free_port(host, port)
    reachable = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(host, host)
    stopped = threading.Event()

    def announce() -> None:
        while not stopped.wait(0.05):
            try:
                socket.create_connection((reachable, port), timeout=1).close()
            except OSError:
                continue
            ready(f"http://{f'[{host}]' if ':' in host else host}:{port}")
            return

    threading.Thread(target=announce, daemon=True).start()
    # Uvicorn raises the signal again once it has stopped, which by default would skip all cleaning up.
    is_main = threading.current_thread() is threading.main_thread()
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
    try:
        uvicorn.run(
            app,
            host=host,
            port=port,
            workers=workers,
            factory=isinstance(app, str),
            lifespan="on",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_worker_healthcheck=_PATIENCE_SECONDS,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
    finally:
        stopped.set()
        if usual is not None:
            signal.signal(signal.SIGTERM, usual)
