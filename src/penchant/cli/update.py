from typing import TYPE_CHECKING, Annotated, Any

import typer

from penchant.cli.data_options import Reader, reads_data
from penchant.cli.options import ModelFile, ModelOutput, Seed, Threads, load_model
from penchant.errors import SettingError
from penchant.reporting import counted, remark
from penchant.serve import require_store

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions

Feedback = Annotated[
    str | None,
    typer.Option(metavar="FILE|URL", help="A server's store: add its feedback, and leave out its erased users."),
]


def with_feedback(data: Interactions, store: str | None) -> tuple[Interactions, dict[str, Any]]:
    """The data as `--feedback` changes it, and the marks that a model trained on it must carry."""
    if store is None:
        return data, {}
    require_store()
    from penchant.serve.learning import data_with_feedback

    return data_with_feedback(data, store)


@reads_data
def update(
    read: Reader,
    model: ModelFile,
    output: ModelOutput,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help="The new rows.", show_default=False)] = None,
    feedback: Feedback = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> None:
    """Add new rows to a model without training it again."""
    if data is None and feedback is None:
        raise SettingError("Say what to add: a file of new rows, a server's store with --feedback, or both.")
    new = old = load_model(model)
    if data is not None:
        from penchant.data.read import options_like

        new = new.update(read(data, **options_like(old.data)), threads=threads)
    if feedback is not None:
        require_store()
        from penchant.serve.learning import model_with_feedback

        new = model_with_feedback(new, feedback, threads=threads)
    new.save(output)
    users, items = (after - before for after, before in zip(new.data.shape, old.data.shape, strict=True))
    remark(f"Saved {output}, with {counted(users, 'new user')} and {counted(items, 'new item')}.")
