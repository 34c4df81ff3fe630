"""What the readers refuse. Each limit is far above what real data needs."""

from penchant.errors import DataError

MIB = 1 << 20
LINE_BYTES = 4 * MIB
ID_BYTES = 1000
VALUE = 1e15
COLUMNS = 100_000
DOCUMENT_BYTES = 256 * MIB
UNPACKING_RATIO = 200
ALWAYS_UNPACKED = 16 * MIB
CELLS_A_BYTE = 8
ALWAYS_ALLOWED_CELLS = 10_000_000
SHEET_CELLS = 30_000_000


def check_unpacking(name: str, packed: float, unpacked: int) -> None:
    """Real tables shrink by a factor of 3 to 20, so a far larger one is a mistake or a trap."""
    if unpacked > max(ALWAYS_UNPACKED, UNPACKING_RATIO * packed):
        raise DataError(
            f"{name} unpacks to more than {UNPACKING_RATIO} times its size, which is the limit. "
            "If it is real data, unpack it first."
        )


def check_cells(name: str, rows: int, columns: int, size: int) -> None:
    """Many short rows under a long header would fill memory with blanks."""
    if rows * columns > max(ALWAYS_ALLOWED_CELLS, CELLS_A_BYTE * size):
        raise DataError(f"{name} has {columns:,} columns, which nearly all its rows lack. Give each row the same ones.")
