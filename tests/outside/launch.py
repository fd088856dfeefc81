"""What the fuzzers share: their seeds, and running a kernel in every way that rdna2ptx can."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tools import RDNA2PTX, require, run

Words = NDArray[np.uint32]


TARGETS = ["gfx1030", "gfx1100", "gfx1200", "gfx1010"]
# The most programs in one code object.
BATCH = 25


class Batch(NamedTuple):
    """Programs that are built together."""

    seeds: list[int]
    build: int
    targets: list[str]


def batches(count: int, builds: int) -> list[Batch]:
    """A seed alone picks its build and its target, unless FUZZ_ARCH lists the targets that every program is for."""
    first, groups = int(os.environ.get("FUZZ_SEED", "0")), defaultdict(list)
    for seed in range(first, first + int(os.environ.get("FUZZ_COUNT", count))):
        targets = os.environ.get("FUZZ_ARCH", TARGETS[seed // builds % len(TARGETS)])
        groups[seed // (BATCH * builds * len(TARGETS)), seed % builds, targets].append(seed)
    return [Batch(seeds, build, targets.split()) for (_, build, targets), seeds in groups.items()]


def agree(code: Path, seed: int, grid: int, block: int, data: Words, expected: Words) -> None:
    """Kernel `k{seed}` takes `data`, a zeroed buffer and the block's size, and must leave `expected` in that buffer."""
    kernel = f"k{seed}"
    given, result, ptx = (code.with_name(f"{code.stem}-{kernel}{suffix}") for suffix in ("-in.npy", "-out.npy", ".ptx"))
    np.save(given, data)

    def check(program: Path, *options: str) -> None:
        launch = f"--device=cpu --kernel={kernel} --grid={grid} --block={block}".split()
        args = [f"in:{given}", f"out:u32:{len(expected)}:{result}", f"u32:{block}"]
        command = [str(RDNA2PTX), "run", str(program), *launch, *options, *args]
        run("timeout", "60", *command)
        got = np.load(result)
        wrong = [f"word {at} is {got[at]:#x}, not {expected[at]:#x}" for at in np.flatnonzero(got != expected)]
        require(not wrong, f"{' '.join(command)}\n{len(wrong)} words differ: {'; '.join(wrong[:3])}")

    check(code, "--no-opt", f"--schedule={seed}")
    check(code, f"--schedule={seed + 1}")
    run(RDNA2PTX, "translate", code, "--kernel", kernel, "-o", ptx)
    # A kernel that uses every lane of a wave refuses other blocks, unless it was promised one.
    if block % 32 == 0 or "block_multiple" not in ptx.read_text().replace('"block_multiple":1,', ""):
        check(ptx)
    for path in (given, result, ptx):
        path.unlink()
