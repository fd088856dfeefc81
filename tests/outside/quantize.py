"""bitsandbytes' own kernels under `rdna2ptx run`, launched as the library launches them, against NumPy."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from arrays import Arguments, Array, launch, near
from packages import bitsandbytes
from tools import each

TARGETS = os.environ.get("QUANTIZE_TARGETS", "gfx1030 gfx1100 gfx1151 gfx1200").split()
TYPES = {"float": np.float32, "__half": np.float16}

# The NormalFloat4 code (Dettmers, Pagnoni, Holtzman and Zettlemoyer, 2023), and an uneven 8-bit one, as a caller may give.
NEGATIVE = [1, 0.69619280, 0.52507305, 0.39491749, 0.28444138, 0.18477343, 0.091050036]
POSITIVE = [0.079580300, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1]
NF4 = np.array([-x for x in NEGATIVE] + [0] + POSITIVE, np.float32)
CUBES = (np.linspace(-1, 1, 256) ** 3).astype(np.float32)

# Tiles of a wave along m and n, then waves along m, n and k, then two sizes of a step. Both generations have these.
TILINGS = [(2, 2, 1, 4, 1, 2, 4), (2, 1, 1, 4, 2, 1, 2)]


@dataclass
class Library:
    folder: Path
    target: str
    options: list[str]

    def run(self, kernel: str, grid: str, block: int, args: Sequence[Array | str]) -> list[Array]:
        shape = [f"--arch={self.target}", f"--kernel={kernel}", f"--grid={grid}", f"--block={block}", *self.options]
        return launch(self.folder / f"{self.target}{''.join(self.options)}", bitsandbytes(self.target), shape, args)

    def judge(self, kernel: str, got: Array, expected: Array, error: float = 0) -> None:
        near(got, expected, error, f"{kernel} on {self.target} {self.options}")


def quantized(values: Array, code: Array, size: int) -> tuple[Array, Array]:
    """The greatest magnitude in each block, and the index of the code that is nearest to each value's share of it."""
    peaks = np.maximum.reduceat(abs(values), range(0, values.size, size)).astype(np.float32)
    shares = values * (1 / peaks).repeat(size)[: values.size]
    return peaks, abs(shares[:, None].astype(float) - code).argmin(1).astype(np.uint8)


def packed(indices: Array) -> Array:
    return np.asarray(indices[::2] << 4 | indices[1::2])


def blockwise(library: Library, kind: str, code: Array, size: int, each_thread: int) -> None:
    """The last block is not full."""
    values = np.random.default_rng(size).normal(0, 3, 3 * 1024 + 202).astype(TYPES[kind])
    peaks, indices = quantized(values, code, size)
    form, per_byte, count = *((2, 2) if code is NF4 else (0, 1)), f"i64:{values.size}"
    data = packed(indices) if code is NF4 else indices

    kernel = f"kQuantizeBlockwise<{kind}, {size}, {each_thread}, 0, {form}>"
    args: Arguments = [code, values, np.zeros_like(peaks), np.zeros_like(data), "null", "i32:0", count]
    got = library.run(kernel, str(peaks.size), size // each_thread, args)
    library.judge(kernel, got[2], peaks)
    library.judge(kernel, got[3], data)

    kernel = f"kDequantizeBlockwise<{kind}, 512, 64, 8, {form}>"
    args = [code, data, peaks, np.zeros_like(values), f"i32:{size // per_byte}", count]
    restored = (code[indices] * peaks.repeat(size)[: values.size]).astype(values.dtype)
    library.judge(kernel, library.run(kernel, str(-(-data.size // 512)), 64, args)[3], restored)


def rowwise(library: Library) -> None:
    values, kernel = (
        np.random.default_rng(0).normal(0, 3, (3, 1500)).astype(np.float16),
        "kInt8VectorQuant<__half, 1024, 0>",
    )
    peaks = abs(values).max(1).astype(np.float32)
    levels = np.rint(values * (np.float32(127) / peaks)[:, None]).astype(np.int8)
    args = [values, np.zeros_like(levels), np.zeros_like(peaks), "f32:0", "i32:3", "i32:1500"]
    _, got, got_peaks = library.run(kernel, "3", 1024, args)
    library.judge(kernel, got_peaks, peaks)
    library.judge(kernel, got, levels)


def product(library: Library, kind: str, tiling: tuple[int, ...]) -> None:
    """Activations times NF4 weights, plus a bias. No tile divides the sizes."""
    m, n, k, rng, generation = 37, 150, 384, np.random.default_rng(1), int(library.target[3:5])
    inputs, bias = (rng.normal(0, 1, shape).astype(TYPES[kind]) for shape in [[m, k], [n]])
    peaks, indices = quantized(rng.normal(0, 1, n * k), NF4, 64)
    expected = inputs.astype(float) @ (NF4[indices] * peaks.repeat(64)).reshape(n, k).T + bias

    kernel = f"gemm_4bit_wmma<{generation}, {kind}, {', '.join(map(str, tiling))}, false>"
    height, width = tiling[0] * tiling[2] * {11: 8, 12: 16}[generation], tiling[1] * tiling[3] * 16
    args: Arguments = [inputs, packed(indices), peaks, "null", "null", "null", np.zeros((m, n), inputs.dtype), bias]
    args += [*(f"i32:{number}" for number in (m, n, k, 64, 2)), "bool:true"]
    got = library.run(kernel, f"{-(-n // width)},{-(-m // height)}", 32 * int(np.prod(tiling[2:5])), args)
    library.judge(kernel, got[3], expected, 1e-6 if kind == "float" else 1e-3)


def check_quantize(folder: Path) -> None:
    """bitsandbytes' 8-bit and NF4 quantizers, their inverses, and its WMMA products match NumPy."""

    def check(library: Library) -> None:
        for kind, code, shape in itertools.product(TYPES, [CUBES, NF4], [(256, 2), (1024, 4)]):
            blockwise(library, kind, code, *shape)
        rowwise(library)
        if library.target != "gfx1030":
            for tiling in TILINGS:
                product(library, "__half", tiling)
            # This one splits each float into three bf16.
            product(library, "float", (2, 2, 1, 4, 1, 1, 2))

    each(check, [Library(folder, target, options) for target in TARGETS for options in ([], ["--schedule=1"])])
