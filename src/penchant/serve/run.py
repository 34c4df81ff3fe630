"""Starting a server, with one worker or several."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path

from fastapi import FastAPI

from penchant.errors import SettingError
from penchant.reporting import progress, remark
from penchant.serve.app import create_app
from penchant.serve.metrics import SHARED_FOLDER_VARIABLE
from penchant.serve.settings import Settings
from penchant.serve.watching import workspace
from penchant.web.guard import is_loopback
from penchant.web.server import LOOPBACK, free_port, run_server

LEAST_TOKEN_CHARACTERS = 16
_FOLDER_VARIABLE = "PENCHANT_SERVE_FOLDER"
_SETTINGS_VARIABLE = "PENCHANT_SERVE_SETTINGS"


def serve(
    settings: Settings,
    *,
    host: str = LOOPBACK,
    port: int = 8000,
    workers: int = 1,
    ready: Callable[[str], object] | None = None,
) -> None:
    """Serve until interrupted. `ready` is called with the address once it answers."""
    _check_token(settings.token, host)
    port = free_port(host, port)

    def announce(address: str) -> None:
        remark(f"Serving at {address}. Press Ctrl+C to stop.")
        if ready:
            ready(address)

    with workspace() as folder:
        # With several workers this finds any mistake once, and compiles the kernels once.
        with progress("warming up"):
            app = create_app(settings, folder)
        if settings.store:
            remark(f"Feedback is kept in {app.state.service.store.database.name}.")
        if workers == 1:
            _settle()
            run_server(app, host, port, announce)
            return
        app.state.service.close()
        del app
        gc.collect()
        (folder / "metrics").mkdir()
        os.environ |= {
            _FOLDER_VARIABLE: str(folder),
            _SETTINGS_VARIABLE: settings.model_dump_json(),
            SHARED_FOLDER_VARIABLE: str(folder / "metrics"),
        }
        run_server(f"{__name__}:{worker_app.__name__}", host, port, announce, workers=workers)


def worker_app() -> FastAPI:
    """What Uvicorn calls in each worker's process."""
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    app = create_app(Settings.model_validate_json(os.environ[_SETTINGS_VARIABLE]), Path(os.environ[_FOLDER_VARIABLE]))
    _settle()
    return app


def _check_token(token: str | None, host: str) -> None:
    advice = "Set PENCHANT_TOKEN to a long secret, such as the output of: openssl rand -hex 24"
    if token is None and not is_loopback(host):
        raise SettingError(f"Other machines could reach {host}, so the server needs a token. {advice}")
    if token is not None and not (token.isascii() and token.isprintable() and " " not in token and token):
        raise SettingError(f"A token must be ASCII with no spaces, so that a header can carry it. {advice}")
    if token is not None and len(token) < LEAST_TOKEN_CHARACTERS and not is_loopback(host):
        raise SettingError(f"The token needs at least {LEAST_TOKEN_CHARACTERS} characters. {advice}")


def _settle() -> None:
    # A full collection would otherwise walk every imported object in the middle of some request.
    gc.collect()
    gc.freeze()


def _stop_with_parent() -> None:
    """A worker whose supervisor was killed must not keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
