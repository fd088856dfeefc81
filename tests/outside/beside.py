"""The size of what ptxas makes of others' translated kernels, beside their own builds for NVIDIA. Nothing runs."""

import json
import re
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import triton_runs
from packages import bitsandbytes, one, wheel
from tools import RDNA2PTX, require, run

TARGETS = ["gfx1030", "gfx1100", "gfx1200"]
# One kernel in this many of bitsandbytes' is compiled.
SAMPLE = 4


class Cost(NamedTuple):
    instructions: int
    registers: int


def costs(cubin: Path) -> dict[str, Cost]:
    registers = re.findall(r"Function (\S+):\s+REG:(\d+)", run("cuobjdump", "--dump-resource-usage", cubin))
    sections = re.split(r"^\.text\.(\S+):$", run("nvdisasm", "-c", cubin), flags=re.MULTILINE)
    code = dict(zip(sections[1::2], sections[2::2]))
    return {
        name: Cost(len(re.findall(r"\*/ +(?! |NOP).*;$", code[name], re.MULTILINE)), int(n)) for name, n in registers
    }


def compiled(ptx: Path) -> Cost:
    target = re.findall(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)[0]
    run("ptxas", f"-arch={target}", ptx, "-o", ptx.with_suffix(".cubin"))
    [cost] = costs(ptx.with_suffix(".cubin")).values()
    return cost


def translated(folder: Path, source: Path, *options: str) -> Cost:
    run(
        RDNA2PTX,
        "translate",
        source,
        "--align=16",
        "--disjoint",
        "--observers=none",
        *options,
        "-o",
        folder / "ours.ptx",
    )
    return compiled(folder / "ours.ptx")


def report(name: str, pairs: list[tuple[Cost, Cost]]) -> None:
    require(pairs, f"{name} has no twin")
    size, registers = ([ours[i] / theirs[i] for ours, theirs in pairs] for i in range(2))
    worst = f", worst {max(size):.2f} of {len(pairs)}" * (len(pairs) > 1)
    print(f"{name:24}registers {geometric_mean(registers):.2f}, SASS {geometric_mean(size):.2f}{worst}", flush=True)


def measure_triton(folder: Path) -> None:
    """Prints the SASS and registers of Triton's kernels, translated for sm_80, over those of its own build."""
    triton_runs.build(folder, [*TARGETS, "sm_80"])
    for twin in sorted(folder.glob("*-sm_80.ptx")):
        theirs = compiled(twin)
        for target in TARGETS:
            code = folder / twin.name.replace("sm_80.ptx", f"{target}.co")
            launch = json.loads(code.with_suffix(".json").read_text())
            promises = [f"--{name}={value}" for name, value in launch.items()]
            report(code.stem, [(translated(folder, code, "--sm=80", *promises), theirs)])


def measure_bitsandbytes(folder: Path) -> None:
    """Prints the same for the kernels that bitsandbytes has under one name for ROCm and for sm_90."""
    cuda = one(wheel("bitsandbytes==0.51.0", "*/libbitsandbytes_cuda130.so", "bitsandbytes-cuda"), "*.so")
    run("env", "-C", folder, "cuobjdump", "--extract-elf=sm_90", cuda)
    theirs = {name: cost for cubin in folder.glob("*.cubin") for name, cost in costs(cubin).items()}
    for target in TARGETS:
        library = bitsandbytes(target)
        listing = run(RDNA2PTX, "disasm", library, "--arch", target)
        shared = sorted(theirs.keys() & set(re.findall(r"_Z\w+", listing)))[::SAMPLE]
        report(target, [(translated(folder, library, "--arch", target, "--kernel", k), theirs[k]) for k in shared])
