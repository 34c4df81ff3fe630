"""Public data sets, fetched by name from their publisher and kept in a cache."""

import os
import zipfile
from pathlib import Path

from penchant.errors import DataError
from penchant.files import replacing
from penchant.reporting import notice, progress

PUBLIC_SETS = {
    "movielens-100k": "ml-100k.zip",
    "movielens-1m": "ml-1m.zip",
    "movielens-10m": "ml-10m.zip",
    "movielens-32m": "ml-32m.zip",
    "movielens-small": "ml-latest-small.zip",
}
_PUBLISHER = "https://files.grouplens.org/datasets/movielens"
_TERMS = (
    "MovieLens is published by GroupLens for research. Cite Harper and Konstan 2015, and ask GroupLens before any "
    "commercial use. The README inside {path} has the full terms, including those on passing it on."
)
_LARGEST_DOWNLOAD = 1 << 30
_PATIENCE_SECONDS = 30


def fetched(name: str) -> Path:
    """The set's zip file, downloaded unless the cache has it."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("PENCHANT_CACHE") or user_cache_path("penchant")).expanduser() / "data"
    path = folder / PUBLIC_SETS[name]
    notice(_TERMS.format(path=path))
    if not path.exists():
        address = f"{os.environ.get('PENCHANT_MOVIELENS_URL', _PUBLISHER).rstrip('/')}/{path.name}"
        _download(address, path, name)
    return path


def _download(address: str, path: Path, name: str) -> None:
    from http.client import HTTPException
    from urllib.request import urlopen

    failure = f"Cannot download {name} from {address}"
    mend = "Try again, or download it yourself and give the zip file's path."
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with urlopen(address, timeout=_PATIENCE_SECONDS) as response, replacing(path) as draft:
            size = int(response.headers.get("Content-Length") or 0)
            with draft.open("wb") as copy, progress(f"downloading {name}", size or None) as advance:
                while (chunk := response.read(1 << 18)) and copy.tell() < _LARGEST_DOWNLOAD:
                    advance(copy.write(chunk))
            if not zipfile.is_zipfile(draft):
                raise DataError(f"{failure}: what came is not a whole zip file. {mend}")
    except (OSError, HTTPException) as error:
        raise DataError(f"{failure}: {getattr(error, 'reason', error)}. {mend}") from error
