"""Files, packed or not, as blocks of UTF-8 lines."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, Self

from penchant.data.readers import limits
from penchant.errors import DataError

BLOCK_BYTES = 8 * limits.MIB
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class File:
    """Bytes with a name: on disk, in a zip, in memory or in a pipe."""

    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    size: int = 0
    path: Path | None = None
    """Set where the file can be opened again and read in any order."""
    zipped_share: float = 1.0
    """How much of its size it takes in a zip, which counts if it is packed itself."""

    @classmethod
    def at(cls, path: Path) -> Self:
        if str(path) == "-":
            return cls("standard input", lambda: nullcontext(sys.stdin.buffer))
        return cls(str(path), lambda: path.open("rb"), path.stat().st_size, path if path.is_file() else None)

    @classmethod
    def holding(cls, content: bytes | str, name: str = "the upload") -> Self:
        raw = content.encode() if isinstance(content, str) else content
        return cls(name, partial(io.BytesIO, raw), len(raw))

    @property
    def base_name(self) -> str:
        return Path(self.name).name.lower()


class _Counted(io.RawIOBase):
    """Passes bytes on, and says after each read how many it was."""

    def __init__(self, stream: Any, after_read: Callable[[int], None]) -> None:
        self._stream, self._after_read, self.total = stream, after_read, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count: int = self._stream.readinto(buffer)
        self.total += count
        self._after_read(count)
        return count


@contextmanager
def opened(file: File, advance: Callable[[int], None] = lambda _count: None) -> Iterator[io.BufferedReader[Any]]:
    """A file's unpacked bytes. `advance` hears how much more of the file itself has been read."""
    try:
        with file.open() as raw:
            packed = _Counted(raw, advance)
            stream = io.BufferedReader(packed)
            if unpacker := next((each for mark, each in _UNPACKERS.items() if stream.peek(8).startswith(mark)), None):

                def check(_count: int) -> None:
                    limits.check_unpacking(file.name, packed.total * file.zipped_share, unpacked.total)

                unpacked = _Counted(unpacker(stream), check)
                stream = io.BufferedReader(unpacked)
            yield stream
    except (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise DataError(f"{file.name} is damaged or cut short, and cannot be unpacked. Copy it again.") from error
    except UnicodeEncodeError as error:
        raise DataError(f"{file.name} holds an escape such as \\ud83d that is half a character. Remove it.") from error
    except OSError as error:
        raise DataError(f"Cannot read {file.name}: {error.strerror or error}.") from error


def text_blocks(stream: IO[bytes], name: str, longest_line: int = limits.LINE_BYTES) -> Iterator[bytes]:
    """UTF-8 in blocks of whole lines, with each line ended by a line feed."""
    chunks: list[bytes] = []
    for chunk in _as_utf8(stream, name):
        chunks.append(chunk)
        # Joining a long line again for each of its chunks would take the square of the time.
        if b"\n" in chunk or b"\r" in chunk or sum(map(len, chunks)) > longest_line:
            pending = b"".join(chunks)
            _check_line_lengths(pending, name, longest_line)
            if cut := _last_break(pending) if len(pending) >= BLOCK_BYTES // 2 else 0:
                yield _with_line_feeds(pending[:cut])
            chunks = [pending[cut:]] if cut < len(pending) else []
    if pending := b"".join(chunks):
        _check_line_lengths(pending, name, longest_line)
        yield _with_line_feeds(pending if pending.endswith((b"\n", b"\r")) else pending + b"\n")


def _as_utf8(stream: IO[bytes], name: str) -> Iterator[bytes]:
    decoder = None
    # A chunk that ends with its last line need not be cut and copied later.
    chunks = iter(lambda: stream.read(BLOCK_BYTES) + stream.readline(1 << 12), b"")
    for chunk in chunks:
        # ASCII is the same in every encoding but UTF-16, whose first bytes are not ASCII.
        if decoder is None and chunk.isascii():
            yield chunk
            continue
        try:
            decoder = decoder or codecs.getincrementaldecoder(_encoding(chunk, name))()
            text = decoder.decode(chunk, final=len(chunk) < BLOCK_BYTES)
        except UnicodeError as error:
            raise DataError(f"{name} changes its encoding part of the way through. Save it as UTF-8.") from error
        # Files that were joined end to end bring their byte-order marks with them.
        yield text.replace("\ufeff", "").encode()


def _encoding(chunk: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    # Stop at the end of a line, so as not to cut a character in two.
    end = max(chunk.rfind(b"\n"), 0) if len(chunk) >= BLOCK_BYTES else 0
    sample = chunk[: end + end % 2] if end else chunk
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False)
    if not matches:
        raise DataError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV in UTF-8.")
    # Its ranking goes by language, and among numbers it can prefer a garbled reading of sound UTF-8.
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def _check_line_lengths(text: bytes, name: str, longest: int) -> None:
    start = 0
    while len(text) - start > longest:
        end = start + longest + 1
        start = text.rfind(b"\n", start, end) + 1 or text.rfind(b"\r", start, end) + 1
        if not start:
            raise DataError(f"{name} has a line longer than the limit of {longest // limits.MIB} MiB. Is it a table?")


def _last_break(text: bytes) -> int:
    """The end of the last line that is not inside quotes."""
    last = text.rfind(b"\n") + 1 or text.rfind(b"\r", 0, -1) + 1
    if b'"' not in text:
        return last
    cut, quotes = last, text.count(b'"', 0, last)
    while quotes % 2 and cut > max(last - limits.LINE_BYTES // 4, 0):
        earlier = text.rfind(b"\n", 0, cut - 1) + 1
        cut, quotes = earlier, quotes - text.count(b'"', earlier, cut)
    return last if quotes % 2 or not cut else cut


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
