"""A model's name and settings as a JSON file."""

import json
from pathlib import Path
from typing import Any

from penchant import registry
from penchant.errors import SettingError
from penchant.files import PathLike, replacing
from penchant.models.model import Model

_VERSION = 1


def write_settings(model: Model, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(plain(model) | {"version": _VERSION}, indent=2) + "\n", "utf-8")


def read_settings(path: PathLike) -> Model:
    """The model in a file that holds `{"model": name, "settings": {...}}`, as `tune` writes it."""
    try:
        stored = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise SettingError(f"Cannot read the settings in {path}: {error.strerror}.") from None
    except ValueError as error:
        where = f" (line {error.lineno}: {error.msg})" if isinstance(error, json.JSONDecodeError) else ""
        raise SettingError(f"{path} is not JSON{where}. Give the file that `penchant tune -o` wrote.") from None
    if isinstance(stored, dict) and stored.get("version", _VERSION) != _VERSION:
        raise SettingError(f"{path} is in a newer format than this version of Penchant reads. Upgrade Penchant.")
    try:
        return _model_from(stored)
    except SettingError as error:
        raise SettingError(f"{path}: {error}") from None


def plain(value: Any) -> Any:
    """A model or a setting's value in JSON's terms."""
    if isinstance(value, Model):
        return {"model": value.name, "settings": {name: plain(each) for name, each in value.settings.items()}}
    return [plain(each) for each in value] if isinstance(value, tuple) else value


def _model_from(stored: Any) -> Model:
    name, settings = (stored.get("model"), stored.get("settings", {})) if isinstance(stored, dict) else (None, None)
    if not isinstance(name, str) or not isinstance(settings, dict):
        raise SettingError('expected a model and its settings, as in {"model": "svd", "settings": {"factors": 32}}.')
    return registry.model(name, **{key: _value_from(value) for key, value in settings.items()})


def _value_from(stored: Any) -> Any:
    if isinstance(stored, list):
        return tuple(map(_value_from, stored))
    return _model_from(stored) if isinstance(stored, dict) else stored
