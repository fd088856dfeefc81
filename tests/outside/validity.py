"""ptxas as the judge of whether our PTX is valid."""

import itertools
import os
import re
from pathlib import Path

from tools import RDNA2PTX, ROCRAND, each, require, run, suite

TARGETS = ["75", "90", "120"]


def assemble(folder: Path, source: Path, sm: str, options: list[str]) -> str:
    """Translate a file, have ptxas compile it, and return the PTX."""
    ptx = folder / f"{source.name}-{sm}{''.join(options)}.ptx"
    run(RDNA2PTX, "translate", source, "--sm", sm, *options, "-o", ptx)
    run("ptxas", f"-arch=sm_{sm}", ptx, "-o", ptx.with_suffix(".cubin"))
    return ptx.read_text()


def check_rocrand(folder: Path) -> None:
    """All 80 gfx1030 kernels of rocRAND translate, and ptxas accepts them for each target."""

    def check(sm: str) -> None:
        entries = len(re.findall(r"^(?:\.visible )?\.entry ", assemble(folder, ROCRAND, sm, []), re.MULTILINE))
        require(entries == 80, f"sm_{sm} has {entries} entries")

    each(check, TARGETS)


def check_suite(folder: Path) -> None:
    """ptxas accepts the kernel suite's PTX for each target: optimized, with promises, and in lockstep."""

    def check(job: tuple[Path, str, list[str]]) -> None:
        require(".entry " in assemble(folder, *job), f"{job} has no entry")

    each(check, itertools.product(suite(), TARGETS, [[], ["--block=256", "--align=16"], ["--no-opt"]]))


def check_streams(folder: Path) -> None:
    """ptxas accepts whatever a randomly damaged instruction stream translates to."""
    settings = [f"FUZZ_KEEP={folder}", f"FUZZ_COUNT={os.environ.get('FUZZ_COUNT', '60')}"]
    run("env", *settings, "cargo", "test", f"--profile={os.environ['PROFILE']}", "--test=fuzz", "instruction_streams")
    modules = sorted(folder.glob("*.ptx"))
    require(modules, "no stream translated")

    def check(ptx: Path) -> None:
        target = re.findall(r"^\.target (\w+)", ptx.read_text(), re.MULTILINE)[0]
        run("ptxas", f"-arch={target}", ptx, "-o", ptx.with_suffix(".cubin"))

    each(check, modules)
