from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from penchant import registry
from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import Format, FormatName, Output, Settings, Threads, parse_settings
from penchant.cli.rule_options import sets_rules
from penchant.contest import require_contest
from penchant.contest.headlines import headline
from penchant.contest.rules import Rules, spoken
from penchant.errors import PenchantError
from penchant.reporting import counted, notice, remark

if TYPE_CHECKING:
    from penchant.contest.client import RemoteContest
    from penchant.contest.contest import Contest

contest = typer.Typer(help="Hold a prediction contest on your own ratings, or take part in one.", no_args_is_help=True)

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The contest's folder.")]
Place = Annotated[str, typer.Argument(metavar="URL|DIR", help="The contest's address, or its folder.")]
Token = Annotated[str, typer.Option(envvar="PENCHANT_TEAM_TOKEN", help="The token that your team got on registering.")]


@contest.command()
@reads_data
@sets_rules
def create(
    read: Reader,
    data: DataSource,
    folder: Folder,
    typed_rules: dict[str, Any],
    reference: Annotated[
        str, typer.Option("-m", "--reference", help="The model that sets the score to beat.")
    ] = "baseline",
    settings: Settings = None,
    try_auto: Annotated[bool, typer.Option("--try-auto", help="Also show how far the model auto gets.")] = False,
    layout: Annotated[Literal["csv", "prize"], typer.Option(help="prize writes the Netflix Prize's formats.")] = "csv",
    publish_items: Annotated[bool, typer.Option("--publish-items", help="Give teams the titles and genres.")] = False,
    roster: Annotated[Path | None, typer.Option(metavar="FILE", help="Who may register, one a line.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the models. The split's own seed is always secret.")] = 0,
    threads: Threads = None,
    format: Format = None,
) -> None:
    """Split ratings into public files and a secret judging file, and set the score to beat."""
    rules = Rules(**typed_rules)
    require_contest()
    from penchant.cli.output import emit_facts
    from penchant.contest import creation

    creation.check_unused(folder)
    model = registry.model(reference, **parse_settings(settings))
    people = creation.read_roster(roster) if roster else None
    options: dict[str, Any] = {"layout": layout, "publish_items": publish_items, "seed": seed, "threads": threads}
    facts = creation.create(
        read(data), folder, rules=rules, reference=model, roster=people, try_auto=try_auto, **options
    )
    if rules.grand_prize:
        facts["grand_prize_quiz"] = rules.target(facts["reference_quiz"], rules.grand_prize)
    if rules.deadline:
        facts["deadline"] = spoken(rules.deadline)
    if format in (None, "table"):
        files = [f"{name} ({counted(rows, 'row')})" for name, rows in facts["files"].items()]
        emit_facts(_shown(facts, rules.decimals) | {"files": files}, format)
    else:
        emit_facts(facts, format)
    if not try_auto and rules.grand_prize:
        remark(
            f"{rules.grand_prize:g}% may be out of reach on this data. --try-auto shows how far a strong model gets."
        )
    elif try_auto and 100 * facts["auto_improvement"] < rules.grand_prize:
        notice(
            f"auto falls short of the grand prize. To lower it: penchant contest rules {folder} --grand-prize PERCENT"
        )
    if people:
        remark(
            f"Give each of the {len(people):,} on the roster their line of {folder / 'private' / 'invitations.csv'}."
        )
    remark(f"Keep {folder / 'private'} to yourself. Next: penchant contest serve {folder}")


@contest.command()
def serve(
    folder: Folder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    host: Annotated[str, typer.Option(help="0.0.0.0 lets other machines take part.")] = "127.0.0.1",
) -> None:
    """Serve the rules, downloads, registration, uploads and leaderboard."""
    with _own(folder) as held:
        from penchant.contest.app import contest_application
        from penchant.web.guard import is_loopback
        from penchant.web.server import run_server

        if not is_loopback(host):
            notice("Anyone who can reach this machine can download the public files, and tokens travel unencrypted.")
            if not held.setup.roster:
                notice("Without a roster, one person can register several teams, and so submit more often.")
        app = contest_application(held, local_only=is_loopback(host))
        run_server(app, host, port, lambda address: remark(f"The contest is at {address}. Stop with Ctrl+C."))


@contest.command()
def register(
    place: Place,
    name: Annotated[str, typer.Argument(metavar="TEAM", help="The team's name.")],
    invitation: Annotated[str | None, typer.Option(help="Needed where there is a roster.")] = None,
    format: Format = None,
) -> None:
    """Register a team, and show its token."""
    from penchant.cli.output import emit_facts

    with _reached(place) as reached:
        emit_facts(reached.register(name, invitation), format)
    remark("Keep the token: it will not be shown again.")


@contest.command()
def submit(
    place: Place,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Predictions, as `penchant predict` writes them.")],
    token: Token,
    format: Format = None,
) -> None:
    """Submit predictions, and show their quiz score."""
    from penchant.cli.output import emit_facts

    with _reached(place) as reached:
        receipt = reached.submit(token, file.expanduser().read_bytes(), file.name)
    decimals = receipt.pop("decimals")
    emit_facts(_shown(receipt, decimals) if format in (None, "table") else receipt, format)


@contest.command()
def board(
    place: Place,
    quiz: Annotated[bool, typer.Option("--quiz", help="Rank by the quiz, even after the close.")] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Show the leaderboard or, after the close, the final results."""
    with _reached(place) as reached:
        facts = reached.board()
    _emit_rows(facts["board" if quiz or facts["status"] != "closed" else "results"], facts["decimals"], format, output)
    remark(headline(facts))


@contest.command()
def merge(
    place: Place,
    token: Token,
    other_token: Annotated[str, typer.Option(help="The token of the team that joins yours.")],
    name: Annotated[str | None, typer.Option(help="A new name. By default, your team's.")] = None,
) -> None:
    """Make two teams one, for good."""
    with _reached(place) as reached:
        remark(f"The merged team is {reached.merge(token, other_token, name)['team']}. Both tokens work for it.")


@contest.command()
@sets_rules
def rules(folder: Folder, typed_rules: dict[str, Any], format: Format = None) -> None:
    """Show or change the rules. Prizes and decimals are fixed once a team has submitted."""
    from penchant.cli.output import emit_facts

    with _own(folder) as held:
        current = held.change_rules(**typed_rules) if typed_rules else held.standings().rules
    emit_facts(asdict(current) | {"deadline": spoken(current.deadline) if current.deadline else None}, format)


@contest.command()
def invite(folder: Folder, name: Annotated[str, typer.Argument(metavar="NAME")]) -> None:
    """Add someone to the roster, and show their invitation."""
    with _own(folder) as held:
        print(held.invite(name))


@contest.command("token")
def renew_token(folder: Folder, team: Annotated[str, typer.Argument(metavar="TEAM")]) -> None:
    """Replace a team's token, if it was lost or got out."""
    with _own(folder) as held:
        print(held.renew_token(team))


@contest.command()
def close(folder: Folder) -> None:
    """End the contest now and show everyone the test scores. This cannot be undone."""
    with _own(folder) as held:
        held.close()
        remark(headline(held.board()))


@contest.command()
def export(
    folder: Folder,
    every: Annotated[bool, typer.Option("--all", help="A row for each submission, not each team.")] = False,
    format: Format = None,
    output: Output = None,
) -> None:
    """Write the results, with prizes and the roster's names."""
    with _own(folder) as held:
        standings = held.standings()
        _emit_rows(held.results(every_submission=every), standings.rules.decimals, format, output)
    if not standings.is_closed:
        notice("The contest is still open, so these are quiz scores. Test scores come after the close.")


def _own(folder: Path) -> Contest:
    require_contest()
    from penchant.contest.contest import Contest

    return Contest(folder)


def _reached(place: str) -> Contest | RemoteContest:
    if place.lower().startswith(("http://", "https://")):
        require_contest()
        from penchant.contest.client import RemoteContest

        return RemoteContest(place)
    if not Path(place).expanduser().is_dir():
        raise PenchantError(f"{place} is not a contest's folder, nor an address such as http://127.0.0.1:8000.")
    return _own(Path(place))


def _shown(facts: dict[str, Any], decimals: int) -> dict[str, Any]:
    """Scores to the contest's decimals, improvements in percent and times in words."""

    def text(name: str, fact: Any) -> Any:
        if isinstance(fact, float):
            return f"{fact:.2%}" if name.endswith("improvement") else f"{fact:.{decimals}f}"
        return spoken(fact) if fact and name in ("time", "next_submission") else fact

    return {name: text(name, fact) for name, fact in facts.items()}


def _emit_rows(rows: list[dict[str, Any]], decimals: int, format: FormatName | None, output: Path | None) -> None:
    import polars as pl

    from penchant.cli.output import emit, format_of

    table = pl.DataFrame(rows) if rows else pl.DataFrame(schema=["rank", "team", "quiz", "improvement", "time"])
    if rows and format_of(format, output) == "table":
        scores = [name for name, dtype in table.schema.items() if dtype.is_float()]
        table = pl.DataFrame([_shown(row, decimals) for row in rows])
        table = table.with_columns(pl.col(name).str.pad_start(len(name)) for name in scores)
    emit(table, format, output)
