from typing import Annotated

import typer

from penchant.cli.options import Format, Output


def lesson(
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Leave it out to list the lessons.")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Work through a textbook example step by step, on the real models."""
    from penchant import lessons
    from penchant.cli.output import emit, emit_facts, emit_text, format_of

    if name is None:
        emit(lessons.contents(), format, output)
        return
    taught = lessons.lesson(name)
    format = format_of(format, output, otherwise="table")
    if format == "json":
        steps = [{"text": step.text, "table": step.table} for step in taught.steps]
        emit_facts({"lesson": taught.name, "title": taught.title, "steps": steps}, "json", output)
    elif format == "csv":
        emit(taught.to_frame(), format, output)
    else:
        emit_text(str(taught), output)
