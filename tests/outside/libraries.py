"""Translates whole shipped libraries, and has ptxas compile the result. Start it through `run libraries`.

ptxas takes most of a CPU hour over them, so a text that it has accepted is remembered in `.cache/` and skipped.
"""

import argparse
import hashlib
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import packages
from tools import RDNA2PTX, each, report, require, run

SM = "90"
# The launch metadata comes before all of a kernel's code.
KERNEL_START = b"\n// rdna2ptx: "


@dataclass
class Library:
    file: Callable[[str], Path]
    kernels: dict[str, int]
    """How many each target has."""
    images: int = 0
    """How many of those sample an image, and so must be refused."""
    sample_size: int | None = None
    """How many kernels of each family ptxas compiles by default. `None` means all."""


LIBRARIES = {
    "bitsandbytes": Library(
        packages.bitsandbytes, {"gfx1010": 175, "gfx1030": 175, "gfx1100": 402, "gfx1151": 402, "gfx1200": 241}
    ),
    "rocsparse": Library(packages.rocsparse, {"gfx1030": 12591}),
    "cycles": Library(packages.cycles, dict.fromkeys(["gfx1030", "gfx1100", "gfx1151", "gfx1200"], 78), images=13),
    "llama": Library(packages.llama, {"gfx1100": 7184}, sample_size=2),
}


def assemble(ptx: Path, arch: str) -> None:
    digest = hashlib.sha256((run("ptxas", "--version") + arch).encode() + ptx.read_bytes())
    accepted = packages.CACHE / "accepted" / digest.hexdigest()
    if not accepted.exists():
        run("ptxas", f"-arch={arch}", ptx, "-o", ptx.with_suffix(".cubin"))
        accepted.parent.mkdir(exist_ok=True)
        accepted.touch()


def get_family(entry_name: str) -> str:
    """The function's own name in a mangled one, which all instances of a template share."""
    match = re.match(r"_ZN?L?(\d+)", entry_name)
    return entry_name[match.end() :][: int(match[1])] if match else entry_name


def write_samples(modules: list[Path], sample_size: int, output_directory: Path) -> list[Path]:
    """Write a module for each of `sample_size` kernels of each family, evenly spaced by size from the largest down."""
    families = defaultdict(list)
    for module in modules:
        for index, kernel in enumerate(module.read_bytes().split(KERNEL_START)[1:], 1):
            name = kernel.partition(b".visible .entry ")[2].partition(b"(")[0].decode()
            families[get_family(name)].append((len(kernel), module, index))
    indices = defaultdict(set)
    for kernels in families.values():
        kernels.sort(reverse=True)
        for _, module, index in (kernels[step * len(kernels) // sample_size] for step in range(sample_size)):
            indices[module].add(index)
    output_directory.mkdir()
    for module, module_indices in indices.items():
        parts = module.read_bytes().split(KERNEL_START)
        for index in module_indices:
            (output_directory / f"{module.stem}-{index}.ptx").write_bytes(parts[0] + KERNEL_START + parts[index])
    return sorted(output_directory.iterdir())


def check(library: Library, target: str, args: argparse.Namespace, folder: Path) -> str:
    command = [RDNA2PTX, "translate", library.file(target), "--arch", target, "--sm", SM, "--keep-going", "-o", folder]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    refused = re.findall(r"^error: .*kernel .*", done.stderr, re.MULTILINE)
    expected = len(refused) == library.images and all("`image_" in line for line in refused)
    require(expected and done.returncode == bool(refused), f"{len(refused)} were refused:\n{done.stderr[-2000:]}")
    modules = sorted(folder.glob("*.ptx"), key=lambda module: module.stat().st_size)
    entries = sum(module.read_bytes().count(b"\n.visible .entry ") for module in modules)
    require(entries + len(refused) == library.kernels[target], f"it has {entries} entries")
    outcome = f"{entries} kernels in {len(modules)} modules"
    if sample_size := library.sample_size if args.sample is None else args.sample:
        modules = write_samples(modules, sample_size, folder / "samples")
        outcome += f", of which ptxas compiled {len(modules)}"
    each(lambda ptx: assemble(ptx, f"compute_{SM}" if args.front_end else f"sm_{SM}"), modules, args.jobs)
    return outcome


def main() -> int:
    targets = sorted({target for library in LIBRARIES.values() for target in library.kernels})
    parser = argparse.ArgumentParser(prog="tests/outside/run libraries")
    parser.add_argument("--library", action="append", choices=LIBRARIES, help="default: all")
    parser.add_argument("--arch", action="append", choices=targets, help="default: all")
    parser.add_argument("--jobs", type=int, help="how many ptxas run at once; default: one for each core")
    parser.add_argument("--front-end", action="store_true", help="ptxas only checks the text, 15 times as fast")
    parser.add_argument(
        "--sample",
        type=int,
        help="how many kernels of each family ptxas compiles, or 0 for all; default: 2 for llama, else all",
    )
    args = parser.parse_args()
    work = [(name, t) for name in args.library or LIBRARIES for t in LIBRARIES[name].kernels if t in (args.arch or [t])]
    if not work:
        parser.error("those libraries have no code for those targets")
    return report((f"{name} {target}", partial(check, LIBRARIES[name], target, args)) for name, target in work)


if __name__ == "__main__":
    sys.exit(main())
