"""Running a kernel on NumPy arrays, and judging what it leaves in them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tools import RDNA2PTX, require, run

Array = NDArray[Any]
Arguments = list[Array | str]


def launch(stem: Path, code: Path, options: Sequence[str], args: Sequence[Array | str]) -> list[Array]:
    """The arrays among `args` after a run. Their files are named after `stem`."""
    files: list[Path] = []
    texts = []
    for arg in args:
        if not isinstance(arg, str):
            files.append(stem.with_name(f"{stem.name}-{len(files)}.npy"))
            np.save(files[-1], arg)
        texts.append(arg if isinstance(arg, str) else f"inout:{files[-1]}")
    run(RDNA2PTX, "run", code, "--device=cpu", *options, *texts)
    return [np.load(file) for file in files]


def near(got: Array, expected: Array, error: float, what: str) -> None:
    """Each value may be off by `error` times the largest that is expected."""
    wrong = np.argwhere(~(abs(got.astype(float) - expected) <= error * abs(expected.astype(float)).max()))
    examples = [f"{list(map(int, at))} is {got[*at]}, not {expected[*at]}" for at in wrong[:3]]
    require(not examples, f"{what}: {len(wrong)} of {got.size} values differ: {'; '.join(examples)}")
