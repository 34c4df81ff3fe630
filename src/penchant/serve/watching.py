"""Files that may be replaced while they are being served."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from penchant.errors import PenchantError
from penchant.reporting import notice

_PREFIX = "penchant-serve-"


@contextmanager
def workspace() -> Iterator[Path]:
    """A private folder for as long as a server runs. Those that killed servers left behind are removed first."""
    for stale in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        owner = stale.name.removeprefix(_PREFIX).partition("-")[0]
        if owner.isdecimal() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(stale, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


class Watched[T]:
    """What was loaded from the last good version of a file.

    It is loaded from a copy, since writing over a mapped file would crash every process that reads it. Workers that are
    given one `folder` find each other's copies there, and so map the same memory.
    """

    def __init__(self, path: Path, folder: Path, load: Callable[[Path], T]) -> None:
        self._path, self._folder, self._load = path, folder, load
        self._tried = self._seen = self._version()
        self._copy: Path | None = None
        self.refused: str | None = None
        try:
            self._take(self._tried)
        except PenchantError as error:
            # A worker that is restarted while the file is bad joins the others on the last good one.
            if (good := next(folder.glob("v*"), None)) is None:
                raise
            self.current, self._copy, self.refused = load(good), good, str(error)

    def refresh(self) -> bool | None:
        """Take up a new version once it has stopped changing. Returns whether it was good, or None if there is none."""
        version, before = self._version(), self._seen
        self._seen = version
        if version != before or version == self._tried:
            return None
        self._tried = version
        try:
            self._take(version)
        except Exception as error:
            self.refused = str(error) if isinstance(error, PenchantError) else repr(error)
            notice(f"Still serving the earlier {self._path}. {self.refused}")
            return False
        self.refused = None
        notice(f"Now serving the new {self._path}.")
        return True

    def _version(self) -> str:
        try:
            status = self._path.stat()
        except OSError:
            return "v"
        return f"v{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"

    def _take(self, version: str) -> None:
        # Readers tell formats by their endings.
        copy = self._folder / (version + "".join(self._path.suffixes))
        try:
            if not copy.exists():
                self._copy_to(copy)
            self.current = self._load(copy)
        except BaseException as error:
            copy.unlink(missing_ok=True)
            if isinstance(error, PenchantError):
                raise type(error)(_renamed(str(error), copy, self._path)) from error
            raise
        if self._copy not in (None, copy):
            self._copy.unlink(missing_ok=True)
        self._copy = copy

    def _copy_to(self, copy: Path) -> None:
        for folder in (self._folder.parent, self._folder):
            folder.mkdir(0o700, exist_ok=True)
        draft = self._folder / f".{secrets.token_hex(8)}"
        try:
            shutil.copyfile(self._path, draft)
            with suppress(FileExistsError):
                copy.hardlink_to(draft)
        except OSError as error:
            raise PenchantError(f"Cannot open {self._path}: {error.strerror or 'it is not a plain file'}.") from error
        finally:
            draft.unlink(missing_ok=True)


def _renamed(message: str, copy: Path, original: Path) -> str:
    return message.replace(str(copy), str(original)).replace(copy.name, original.name)
