from typing import Annotated

import typer

from penchant.cli.options import Format, Output
from penchant.errors import SettingError
from penchant.reporting import notice

experiment = typer.Typer(help="Plan a live experiment, or see what one shows.", no_args_is_help=True)

Shares = Annotated[
    list[str] | None,
    typer.Option("--share", metavar="ARM=SHARE", help="An arm's planned share of users. The rest divide equally."),
]
Alpha = Annotated[float, typer.Option(help="The chance of any false alarm, however often you look.")]


def _column(meaning: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="NAME", help=f"In a log, the column of {meaning}.")  # type: ignore[no-any-return]


@experiment.command()
def analyse(
    source: Annotated[str, typer.Argument(metavar="STORE|LOG", help="A server's store, or a log from elsewhere.")],
    name: Annotated[str | None, typer.Option("--experiment", help="Which of a store's. By default the latest.")] = None,
    against: Annotated[str | None, typer.Option(metavar="ARM", help="By default, the holdout and control.")] = None,
    share: Shares = None,
    alpha: Alpha = 0.05,
    user_column: Annotated[str | None, _column("users")] = None,
    arm_column: Annotated[str | None, _column("arms")] = None,
    converted_column: Annotated[str | None, _column("yes or no, or of events")] = None,
    value_column: Annotated[str | None, _column("amounts")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show each arm's lift, with intervals that stay valid however often you look."""
    from penchant.cli.output import emit, emit_facts, format_of
    from penchant.serve.experiments import analysis, logs

    columns = {"user": user_column, "arm": arm_column, "converted": converted_column, "value": value_column}
    users, shares = logs.read_outcomes(source, name, planned_shares(share), columns)
    findings = analysis.analyse(users, shares, alpha=alpha, against=against)
    if findings.ratio_alarm:
        planned = ", ".join(f"{arm} {part:.0%}" for arm, part in shares.items())
        notice(
            f"Sample-ratio alarm: the arms' sizes are too far from {planned} to be chance, so trust no lift. "
            "If a log's plan was different, state it with --share ARM=SHARE."
        )
    if format_of(format, output, otherwise="table") == "csv":
        emit(findings.lifts, format, output)
    else:
        emit_facts(findings.facts(), format, output)


@experiment.command()
def plan(
    rate: Annotated[float, typer.Option("--rate", "--baseline", help="The share of users who convert now: 0.05.")],
    lift: Annotated[float, typer.Option(help="The least rise worth finding, as a fraction of the rate: 0.1.")],
    holdout: Annotated[float, typer.Option(help="The share of users in the arm that is compared against.")] = 0.5,
    alpha: Alpha = 0.05,
    power: Annotated[float, typer.Option(help="The chance of finding a lift of that size.")] = 0.8,
    intervals: Annotated[int, typer.Option(min=1, help="How many it will report: 2 if it logs values too.")] = 1,
    users_per_day: Annotated[int | None, typer.Option(min=1, help="New users a day, to give the length.")] = None,
    format: Format = None,
    output: Output = None,
) -> None:
    """Say how many users an experiment needs."""
    from penchant.cli.output import emit_facts
    from penchant.serve.experiments import planning

    options = {"holdout": holdout, "alpha": alpha, "power": power}
    emit_facts(planning.plan(rate, lift, intervals=intervals, users_per_day=users_per_day, **options), format, output)


def named_values(assignments: list[str] | None, option: str, example: str) -> dict[str, str]:
    named = {}
    for assignment in assignments or ():
        name, _, value = (part.strip() for part in assignment.partition("="))
        if not name or not value or name in named:
            raise SettingError(f"{option} takes each name once, such as {option} {example}, not {assignment!r}.")
        named[name] = value
    return named


def planned_shares(assignments: list[str] | None) -> dict[str, float]:
    named = named_values(assignments, "--share", "holdout=0.1")
    try:
        return {arm: float(share[:-1]) / 100 if share.endswith("%") else float(share) for arm, share in named.items()}
    except ValueError:
        raise SettingError("--share takes a number from 0 to 1, such as --share holdout=0.1.") from None
