"""The options for a contest's rules, declared once for creating a contest and for changing it."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from penchant.contest.rules import Rules, parse_deadline


def _percent(text: str) -> float:
    try:
        return 0.0 if text.lower() == "none" else float(text.removesuffix("%"))
    except ValueError:
        raise typer.BadParameter(f"give a percentage, such as 7.5, or none, not {text!r}.") from None


_PERCENT = {"parser": _percent, "metavar": "PERCENT|none"}

# Each is the field of the same name in `Rules`.
_OPTIONS: dict[str, tuple[type, str, dict[str, Any]]] = {
    "title": (str, "The name on the contest's pages.", {}),
    "deadline": (str, "2030-05-31 (UTC), 2030-05-31T17:00+02:00 or none.", {"metavar": "WHEN"}),
    "per_day": (int, "Submissions for each team in any 24 hours.", {}),
    "merges": (bool, "Whether teams may merge.", {}),
    "decimals": (int, "Scores are shown and compared to this many.", {}),
    "grand_prize": (float, "The improvement that opens the last call.", _PERCENT),
    "last_call_days": (float, "The length of the last call.", {}),
    "progress_prize": (float, "The improvement on the last mark that wins a period's prize.", _PERCENT),
    "progress_days": (float, "The length of a period.", {}),
}


def sets_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each rule. It receives those that were typed as `typed_rules`."""

    @functools.wraps(command)
    def with_rules(*leading: Any, **arguments: Any) -> None:
        typed = {name: value for name in _OPTIONS if (value := arguments.pop(name)) is not None}
        if "deadline" in typed:
            typed["deadline"] = parse_deadline(typed["deadline"])
        command(*leading, typed_rules=typed, **arguments)

    shown = [each for each in inspect.signature(command).parameters.values() if each.name != "typed_rules"]
    for name, (kind, help, details) in _OPTIONS.items():
        usual = f" By default {getattr(Rules(), name):g}." if kind in (int, float) else ""
        annotation: Any = Annotated[kind | None, typer.Option(help=help + usual, show_default=False, **details)]
        shown.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    with_rules.__signature__ = inspect.Signature(shown)  # type: ignore[attr-defined]
    with_rules.__annotations__ = {each.name: each.annotation for each in shown}
    return with_rules
