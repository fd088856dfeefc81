"""Triton's kernels under `rdna2ptx run`, against NumPy: its AMD code objects, and its own PTX to check the executor."""

import itertools
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from arrays import Arguments, Array, launch, near
from packages import CACHE
from tools import RDNA2PTX, Failure, each, require, run

TRITON = "triton==3.8.0"
TARGETS = os.environ.get("TRITON_TARGETS", "gfx1030 gfx1100 gfx1200 sm_80").split()


@dataclass
class Problem:
    """The result goes between the arrays and the numbers. A finite value may be off by `error` times the largest."""

    name: str
    grid: str
    arrays: list[Array]
    numbers: list[str]
    expected: Array
    error: float = 0


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return np.asarray(powers / powers.sum(-1, keepdims=True))


def problems() -> Iterator[Problem]:
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, (5, 781)).astype(np.float32)
    yield Problem("softmax", "5", [x], ["i32:781"], softmax(x.astype(float)).astype(np.float32), 1e-6)

    rows, gain, bias = (rng.normal(1, 2, shape).astype(np.float16) for shape in [[5, 784], [784], [784]])
    wide = rows.astype(float)
    unit = (wide - wide.mean(1, keepdims=True)) / np.sqrt(wide.var(1, keepdims=True) + 1e-5)
    yield Problem("layer_norm", "5", [rows, gain, bias], ["i32:784"], (unit * gain + bias).astype(np.float16), 1e-3)

    # Sums of these products are exact in any order. No tile divides the sizes.
    a, b, sizes = (
        rng.integers(-128, 128, (70, 112)),
        rng.integers(-128, 128, (112, 80)),
        ["i32:70", "i32:80", "i32:112"],
    )
    floats, product = [(m / 16).astype(np.float32) for m in (a, b)], (a @ b / 256).astype(np.float32)
    yield Problem("matmul", "2,2", [m.astype(np.float16) for m in floats], sizes, product)
    yield Problem("matmul_bf16", "3,3", [(m.view(np.uint32) >> 16).astype(np.uint16) for m in floats], sizes, product)
    yield Problem("matmul_i8", "3,3", [m.astype(np.int8) for m in (a, b)], sizes, (a @ b).astype(np.int32))

    q, k, v = (rng.normal(0, 1, (2, 128, 32)).astype(np.float16) for _ in range(3))
    scores = np.where(np.tri(128), q.astype(float) @ k.astype(float).swapaxes(1, 2) * 0.25, -np.inf)
    yield Problem(
        "attention", "2,2", [q, k, v], ["i32:128", "f32:0.25"], (softmax(scores) @ v).astype(np.float16), 1e-3
    )


def build(folder: Path, targets: list[str]) -> None:
    packages = CACHE / "triton"
    if not packages.is_dir():
        run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", packages, TRITON)
    settings = [f"PYTHONPATH={packages}", f"TRITON_CACHE_DIR={CACHE / 'triton-kernels'}"]
    run("env", *settings, sys.executable, Path(__file__).with_name("triton_kernels.py"), folder, *targets)


def host_calls(folder: Path, target: str) -> None:
    """ROCm's own printf and assert: the kernel runs until it reaches one, and then fails, since no host listens."""
    stem, numbers = folder / f"complaining-{target}", np.arange(128, dtype=np.int32)
    shape = ["--grid=1", "--block=128", f"--shared={json.loads(stem.with_suffix('.json').read_text())['shared']}"]

    def doubled(given: Array) -> Array:
        return launch(stem, stem.with_suffix(".co"), shape, [given, np.zeros_like(given), "null", "null"])[1]

    near(doubled(numbers), 2 * numbers, 0, stem.name)
    for offender in (-1, 1000):
        complaint = ""
        try:
            doubled(np.where(numbers == 77, offender, numbers))
        except Failure as failure:
            complaint = str(failure)
        require("the kernel failed" in complaint, f"{stem.name} with {offender}: {complaint or 'it went on'}")


def check_triton(folder: Path) -> None:
    """Triton's softmax, layer norm, matrix products and attention match NumPy, and WMMA reaches the tensor cores."""
    build(folder, TARGETS)

    def check(job: tuple[Problem, str]) -> None:
        problem, target = job
        stem, amd = folder / f"{problem.name}-{target}", target.startswith("gfx")
        code, needs = stem.with_suffix(".co" if amd else ".ptx"), json.loads(stem.with_suffix(".json").read_text())
        shape = [f"--grid={problem.grid}", f"--block={needs['block']}", f"--shared={needs['shared']}"]
        # Triton adds two pointers to scratch memory, which these kernels do not use.
        args: Arguments = [*problem.arrays, np.zeros_like(problem.expected), *problem.numbers, "null", "null"]
        for options in [[], ["--schedule=1"], *[["--no-opt"]] * amd]:
            got = launch(stem, code, [*shape, *options], args)[len(problem.arrays)]
            near(got, problem.expected, problem.error, f"{code.name} {options}")

        multiplies = problem.name.startswith(("matmul", "attention")) and target != "gfx1030"
        if amd:
            ptx, cubin = stem.with_suffix(".ptx"), stem.with_suffix(".cubin")
            run(RDNA2PTX, "translate", code, "--sm=90", "-o", ptx)
            run("ptxas", "-arch=sm_90", ptx, "-o", cubin)
            unit = "IMMA" if "i8" in problem.name else "HMMA"
            require(not multiplies or unit in run("nvdisasm", cubin), f"{cubin} has no {unit}")
        else:
            require(not multiplies or "mma.sync" in code.read_text(), f"{code} has no mma.sync")

    each(check, itertools.product(problems(), TARGETS))
    each(lambda target: host_calls(folder, target), [target for target in TARGETS if target.startswith("gfx")])
