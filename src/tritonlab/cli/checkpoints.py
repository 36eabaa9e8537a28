"""`tritonlab convert` and `tritonlab validate`."""

import signal
from pathlib import Path

from tritonlab import LabError, weights
from tritonlab.engines.fastertransformer import validate


def convert_model(model: str, out: Path, tp: int, dtype: str, *, force: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it tidies up
    source = Path(weights.source_folder(model))
    from tritonlab.engines.fastertransformer.converter import convert  # slow: it imports PyTorch

    name = source.resolve().name if Path(model).expanduser().is_dir() else model
    folder = convert(source, out, name=name, tp=tp, dtype=dtype, force=force)
    sizes = [path.stat().st_size for path in folder.glob("*.bin")]
    print(f"Wrote config.ini and {len(sizes)} weight files, {sum(sizes) / 1e6:,.0f} MB: {folder}")


def validate_checkpoint(folder: Path, tp: int | None) -> None:
    if problems := validate(folder, tp):
        print(*problems, sep="\n", flush=True)
        raise LabError(
            f"{folder} has {len(problems)} problem(s). Check --tp, or convert the model again."
        )
    print(f"{folder} has every key, and every file at its size. Now score its answers.")
