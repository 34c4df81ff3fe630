"""Keeping a long fit's progress on disk, so that running it again after a kill resumes it."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xxhash

from penchant import storage
from penchant.errors import DamagedFileError, PenchantError
from penchant.files import PathLike
from penchant.records import Record
from penchant.reporting import notice

_USUAL_INTERVAL = 60.0
_SUFFIX = ".checkpoint"


@dataclass(frozen=True)
class Checkpoint(Record):
    content: dict[str, Any]


def key_of(*parts: object) -> str:
    return xxhash.xxh3_128_hexdigest(repr(parts).encode())


class Checkpoints:
    """A folder of snapshots. Each is named for the job that made it, so another job's are never mistaken for it."""

    def __init__(self, folder: PathLike) -> None:
        self._folder = Path(folder).expanduser()
        self._began = time.monotonic()
        self._has_failed = False
        stated = os.environ.get("PENCHANT_CHECKPOINT_SECONDS")
        try:
            self.interval = float(stated) if stated else _USUAL_INTERVAL
        except ValueError:
            raise PenchantError(f"PENCHANT_CHECKPOINT_SECONDS must be a number, not {stated!r}.") from None

    def worth_keeping(self, seconds: float) -> bool:
        """Whether to keep a finished part that took this long. A quick job never touches the disk."""
        return seconds >= self.interval / 20 and time.monotonic() - self._began >= self.interval / 4

    def keep(self, key: str, content: dict[str, Any], **elsewhere: Any) -> None:
        """A snapshot that cannot be written must not end the fit that it was to protect."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            storage.save(Checkpoint(content), self._folder / (key + _SUFFIX), holds="checkpoint", elsewhere=elsewhere)
        except (OSError, PenchantError) as error:
            if not self._has_failed:
                notice(f"Training goes on, but its progress could not be kept in {self._folder}: {error}")
            self._has_failed = True

    def find(self, key: str, **elsewhere: Any) -> dict[str, Any] | None:
        path = self._folder / (key + _SUFFIX)
        if not path.exists():
            return None
        try:
            return storage.load(path, Checkpoint, holds="checkpoint", elsewhere=elsewhere).content
        except DamagedFileError:
            return None

    def clear(self) -> None:
        """Remove the snapshots, and the folder if they were all that it held."""
        for path in [*self._folder.glob(f"*{_SUFFIX}"), *self._folder.glob(f".*{_SUFFIX}.*.partial")]:
            path.unlink()
        if self._folder.is_dir() and not any(self._folder.iterdir()):
            self._folder.rmdir()
