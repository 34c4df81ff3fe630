"""Writing a file so that it is either whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from penchant.errors import PenchantError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Refuse a hopeless output path, best before the work that would fill it."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise PenchantError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise PenchantError(f"Cannot write {path}: there is no folder {target.parent}.")
    if not os.access(target if _is_stream(target) else target.parent, os.W_OK):
        raise PenchantError(f"Cannot write {path}: the folder is read-only.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A draft path to write to, which takes the place of `path` only if the block finishes."""
    target = check_writable(path)
    if _is_stream(target):
        yield target
        return
    target = target.resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
    draft.touch(exist_ok=False)
    try:
        if target.exists():
            shutil.copymode(target, draft)
        mode = draft.stat().st_mode
        yield draft
        # Some writers make the file anew, with permissions of their own.
        draft.chmod(mode | 0o200)
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.chmod(mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return path.exists() and not path.is_file()
