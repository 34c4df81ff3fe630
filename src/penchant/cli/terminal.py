"""Notices and progress on standard error: bars on a terminal, and an occasional plain line elsewhere."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from penchant.reporting import Advance, logger, printable, showing_progress

_BAR_DELAY = 0.3
_SECONDS_BETWEEN_LINES = 5.0


@dataclass(eq=False)
class _Task:
    label: str
    total: float | None
    done: float = 0.0
    began: float = field(default_factory=time.monotonic)

    def advance(self, amount: float) -> None:
        self.done += amount


class _Watcher(logging.Handler):
    """Draws from a thread of its own, so that the clock moves while a kernel compiles and quick work shows nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._tasks: list[_Task] = []
        self._live: Any = None
        self._drawing = threading.RLock()
        self.finished = threading.Event()

    def emit(self, record: logging.LogRecord) -> None:
        with self._drawing:
            self._clear()
            print(record.getMessage(), file=sys.stderr)

    @contextmanager
    def show(self, label: str, total: float | None) -> Iterator[Advance]:
        task = _Task(printable(label), total)
        self._tasks.append(task)
        try:
            yield task.advance
        finally:
            with self._drawing:
                self._tasks.remove(task)
                if not self._tasks:
                    self._clear()

    def watch(self) -> None:
        on_terminal = sys.stderr.isatty()
        while not self.finished.wait(0.1 if on_terminal else _SECONDS_BETWEEN_LINES):
            with self._drawing:
                tasks = [task for task in self._tasks if time.monotonic() - task.began > _BAR_DELAY]
                if tasks and on_terminal:
                    self._draw(tasks)
                elif tasks:
                    shares = (f"{t.label} {t.done / t.total:.0%}" if t.total else t.label for t in tasks)
                    print("...", ", ".join(shares), file=sys.stderr)

    def _draw(self, tasks: list[_Task]) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        bars = Table.grid(padding=(0, 1))
        for task in tasks:
            bar = ProgressBar(task.total, task.done, width=30, pulse=not task.done)
            bars.add_row(Text(task.label), bar, f"{time.monotonic() - task.began:.0f} s")
        if self._live is None:
            self._live = Live(
                console=Console(stderr=True),
                transient=True,
                auto_refresh=False,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(bars, refresh=True)

    def _clear(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


@contextmanager
def reporting_to_terminal() -> Iterator[None]:
    watcher, level = _Watcher(), logger.level
    logger.addHandler(watcher)
    logger.setLevel(logging.INFO)
    threading.Thread(target=watcher.watch, daemon=True).start()
    try:
        with showing_progress(watcher.show):
            yield
    finally:
        watcher.finished.set()
        logger.removeHandler(watcher)
        logger.setLevel(level)
