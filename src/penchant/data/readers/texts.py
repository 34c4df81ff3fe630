"""Files that may be a table or may be plain text, and so are looked at twice."""

from typing import Any

from penchant.data.readers import limits
from penchant.data.readers.json_lines import longest_line
from penchant.data.readers.streams import File, opened, text_blocks
from penchant.data.readers.tables import resolved


def rereadable(source: Any) -> Any:
    """`resolved`, with a pipe's contents kept."""
    source = resolved(source)
    if isinstance(source, File) and source.path is None:
        with source.open() as stream:
            return File.holding(stream.read(), source.name)
    return source


def plain_text(file: File, *, is_document: bool = False) -> str | None:
    """The whole of a file, or None for a binary one. A document may be one long line."""
    with opened(file) as stream:
        start = stream.peek(512)[:512]
        if start.count(b"\0") > 2 and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
            return None
        longest = limits.DOCUMENT_BYTES if is_document else longest_line(file, start)
        return b"".join(text_blocks(stream, file.name, longest)).replace(b"\0", b"").decode()
