from penchant.cli.data_options import DataSource, Reader, reads_data
from penchant.cli.options import ModelFile, ModelOutput, Seed, Threads, load_model
from penchant.files import check_writable
from penchant.reporting import counted, remark


@reads_data
def update(
    read: Reader, model: ModelFile, data: DataSource, output: ModelOutput, seed: Seed = 0, threads: Threads = None
) -> None:
    """Add new rows to a model without training it again."""
    check_writable(output)
    old = load_model(model)
    new = old.update(read(data, kind=old.data.kind), threads=threads)
    new.save(output)
    users, items = (after - before for after, before in zip(new.data.shape, old.data.shape, strict=True))
    remark(f"Saved {output}, with {counted(users, 'new user')} and {counted(items, 'new item')}.")
