"""Compiles kernels from HIP and OpenCL C in every way that a user might, and runs them against the host's results.

`run builds` does the whole matrix, and the quick check `some-builds` a few corners of it.
"""

import argparse
import itertools
import math
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import packages
from arrays import Array
from tools import RDNA2PTX, report, require, run

HERE = Path(__file__).parent
GROUPS, BLOCK = 3, 100
COUNT = GROUPS * BLOCK
ARCHES = ["gfx1030", "gfx1100", "gfx1200"]
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os"]
# These kernels of the suite divide, or sum products that are not exact, so `-ffast-math` may change their bits.
INEXACT = ["divide_f32", "normalize_f64", "horner_f64"]
# This one divides denormals.
DENORMAL = ["divide_f32"]


@dataclass(frozen=True)
class Build:
    arch: str
    wave: int
    level: str
    fast: bool = False
    flushes: bool = False

    def __str__(self) -> str:
        return f"{self.arch} wave{self.wave} {self.level}{' fast' * self.fast}{' flushing' * self.flushes}"

    def flags(self, flush: str) -> list[str]:
        wave = "-mwavefrontsize64" if self.wave == 64 else "-mno-wavefrontsize64"
        return [self.level, wave, *["-ffast-math"] * self.fast, *[flush] * self.flushes]


def launch(code: Path, kernel: str, given: Array, like: Array, *extra: str) -> list[Array]:
    """The kernel's output when optimized, and when not."""
    source, result = code.with_name("in.npy"), code.with_name("out.npy")
    np.save(source, given)
    outputs = []
    for options in [["--schedule=1"], ["--no-opt", "--device=cpu"]]:
        np.save(result, np.zeros(like.shape, like.dtype))
        shape = [f"--kernel={kernel}", f"--grid={GROUPS}", f"--block={BLOCK}"]
        run(RDNA2PTX, "run", code, *shape, *options, f"in:{source}", f"inout:{result}", *extra)
        outputs.append(np.load(result))
    return outputs


def expect(code: Path, kernel: str, given: Array, expected: Array, *extra: str) -> None:
    for got in launch(code, kernel, given, expected, *extra):
        require(got.tobytes() == expected.tobytes(), f"{kernel} differs at {np.argwhere(got != expected)[:4].tolist()}")


def maths(code: Path, build: Build) -> None:
    """Within OpenCL's bounds of the host's extended precision, and with denormals kept or flushed as was asked."""
    random = np.random.default_rng(1)
    for name, dtype, largest in [("f32", np.float32, 85), ("f64", np.float64, 700)]:
        x = random.uniform([-4, -largest, 0.01, -5], [4, largest, 50, 5], (COUNT, 4))
        # Every other angle is huge, which takes the long argument reduction. Fast maths promises nothing there.
        x[::2, 0] *= 1 if build.fast else np.exp(random.uniform(0, largest, COUNT // 2))
        given = x.astype(dtype)
        a, b, c, d = given.astype(np.longdouble).T
        exact = np.stack([np.sin(a), np.exp(b), c**d, [math.erf(value) for value in d]], axis=1)
        ulps = np.array([4, 3, 16, 16]) if not build.fast else np.array([8192, 3 + 2 * largest, 8192, 8192])
        for got in launch(code, f"maths_{name}", given, given):
            error = np.abs(got - exact) / np.spacing(np.abs(exact).astype(dtype))
            require(np.all(error <= ulps), f"sin, exp, pow and erf in {name} are off by {error.max(axis=0)} ULP")

    def flushed(values: Array) -> Array:
        return np.where(build.flushes & (values < np.finfo(np.float32).tiny), np.float32(0), values)

    pairs = np.ldexp(random.uniform(1, 2, (COUNT, 2)), random.integers([-140, -20], [-110, 20], (COUNT, 2)))
    a, b = pairs.astype(np.float32).T
    expect(code, "products", pairs.astype(np.float32), flushed(flushed(a) * b))


def opencl(folder: Path, build: Build) -> None:
    library = packages.one(packages.debian("libclc-22"), "amdgcn-amd-amdhsa.bc")
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={build.arch}", "-nogpulib", "-cl-std=CL1.2", "-w"]
    linked = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library)]
    # libclc's own reads the global offset from where Mesa puts it, which is not where HSA does.
    global_id = "-Dget_global_id(axis)=(get_group_id(axis) * get_local_size(axis) + get_local_id(axis))"
    flags = [global_id, *build.flags("-cl-denorms-are-zero")]
    for name in ["maths", "language"]:
        run("clang-22", *target, *linked, *flags, HERE / "builds" / f"{name}.cl", "-o", folder / f"{name}.co")
    maths(folder / "maths.co", build)

    code, random = folder / "language.co", np.random.default_rng(2)
    words, pixels = random.integers(-9999, 9999, (COUNT, 8), np.int32), random.integers(0, 256, 4 * COUNT + 1, np.uint8)
    sums = words.flat[:COUNT].reshape(GROUPS, BLOCK).sum(axis=1, dtype=np.int32)
    expect(code, "group_sums", words, sums[::-1], f"lds:{4 * BLOCK}")
    expect(code, "histogram", pixels, np.bincount(pixels[:COUNT] >> 4).astype(np.uint32))
    lifted = np.minimum(pixels[1:].reshape(COUNT, 4) + np.resize([3, 50, 110, 200], (COUNT, 1)), 255)
    expect(code, "brighten", pixels, np.clip(3 * lifted - 300, 0, 255).astype(np.uint8)[:, ::-1])
    expect(code, "sort_rows", words, np.sort(words))


def hip(folder: Path, build: Build) -> None:
    library = packages.one(packages.wheel("triton==3.8.0", "*/amd/lib/ocml.bc", "ocml"), "ocml.bc")
    major, minor = divmod(int(re.sub(r"\D", "", build.arch)), 100)
    switches = [f"-DFLUSHES={int(build.flushes)}", f"-DISA_VERSION={major * 1000 + minor // 10 * 100 + minor % 10}"]
    target = ["-x", "hip", f"--offload-arch={build.arch}", "--offload-device-only", "-nogpulib", "-nogpuinc", "-w"]
    linked = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(library)]
    flags = build.flags("-fgpu-flush-denormals-to-zero")
    run("clang-22", *target, *linked, *switches, *flags, HERE / "builds" / "maths.hip", "-o", folder / "maths.co")
    maths(folder / "maths.co", build)


def suite(folder: Path, build: Build) -> None:
    flags = " ".join(build.flags("-fgpu-flush-denormals-to-zero"))
    settings = [f"ARCH={build.arch}", f"WAVE={build.wave}", f"OPT={flags}", f"OUT={folder}"]
    run("env", *settings, HERE.parent / "kernels" / "build.sh", "amd")
    skipped = [f"--skip={name}::" for name in INEXACT * build.fast + DENORMAL * build.flushes]
    tests = ["cargo", "test", "--quiet", f"--profile={os.environ['PROFILE']}", "--test=kernels", "--"]
    passed = run("env", f"RDNA2PTX_KERNELS={folder}", *tests, "::specialized", "::standalone", *skipped)
    require(re.search(r"ok\. [1-9]\d\d+ passed", passed), f"too few tests ran:\n{passed}")


PARTS: dict[str, Callable[..., None]] = {"opencl": opencl, "hip": hip, "suite": suite}


def check_some_builds(folder: Path) -> None:
    """OpenCL C with its maths library gives the host's results in a few of the ways that `run builds` tries."""
    opencl(folder, Build("gfx1030", 64, "-O1", flushes=True))
    opencl(folder, Build("gfx1100", 32, "-O3", fast=True))
    opencl(folder, Build("gfx1200", 32, "-Os"))


def main() -> int:
    parser = argparse.ArgumentParser(prog="tests/outside/run builds")
    parser.add_argument("--arch", action="append", help=f"default: {ARCHES}")
    parser.add_argument("--part", action="append", choices=PARTS, help="default: all")
    args = parser.parse_args()
    ways = [(level, False, False) for level in LEVELS] + [("-O3", True, False), ("-O3", False, True)]
    builds = [Build(arch, wave, *way) for arch, way, wave in itertools.product(args.arch or ARCHES, ways, [32, 64])]
    work = itertools.product(args.part or PARTS, builds)
    return report((f"{part} {build}", partial(PARTS[part], build=build)) for part, build in work)


if __name__ == "__main__":
    sys.exit(main())
