"""Lists the checks that need outside judges, and runs those that are named. Start it through `run`."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

import beside
import packages
import runtime
from builds import check_some_builds
from decoder import check_decoder
from embedding import check_capi, check_install
from fuzz import check_fuzz
from fuzz_waves import check_waves
from generated import find_stale_files
from listings import check_disasm
from new_row import check_new_row
from philox import check_philox
from quantize import check_quantize
from rows import check_rows
from sass import check_sass
from tools import ROCRAND, report, require, run
from triton_runs import check_triton
from validity import check_rocrand, check_streams, check_suite


def check_generated(directory: Path) -> None:
    """The checked-in code objects, cases and PTX are what their sources give."""
    stale = find_stale_files(directory)
    require(not stale, f"these files differ from what `tests/outside/run rebuild` writes: {stale}")


def check_stand_in(directory: Path) -> None:
    """The archive of the GPU check works, with nvcc compiling its side and the executor in place of the GPU."""
    archive = Path(run(Path(__file__).with_name("run"), "gpu-archive").strip())
    run("tar", "--extract", "--file", archive, "-C", directory)
    for parts in [["--filter=saxpy", "kernels", "timings"], ["--filter=./program", "programs"]]:
        run(directory / "gpu-check" / "gpu_check", "--stand-in", "--repeats=1", *parts)


def check_litmus(directory: Path) -> None:
    """2,000 new litmus kernels, or LITMUS_COUNT from LITMUS_SEED, give no forbidden outcome."""
    cases = directory / "cases.jsonl.gz"
    options = [f"--seed={os.environ.get('LITMUS_SEED', '1000')}", f"--count={os.environ.get('LITMUS_COUNT', '2000')}"]
    run(sys.executable, Path(__file__).parents[1] / "litmus" / "generate.py", *options, f"--output={cases}")
    run("env", f"LITMUS_CASES={cases}", "cargo", "test", f"--profile={os.environ['PROFILE']}", "--test=litmus")


def measure_speed(_: Path) -> None:
    """Prints the translator's speed on shipped libraries, on small kernels and on huge ones."""
    inputs = [f"rocRAND=gfx1030={ROCRAND}", f"rocSPARSE=gfx1030={packages.rocsparse('gfx1030')}"]
    for name, file in {"bitsandbytes": packages.bitsandbytes, "Cycles": packages.cycles}.items():
        inputs += [f"{name}={target}={file(target)}" for target in ["gfx1030", "gfx1100", "gfx1200"]]
    print(run("cargo", "bench", "--quiet", f"--profile={os.environ['PROFILE']}", "--bench=translation", "--", *inputs))


CHECKS: dict[str, Callable[[Path], None]] = {
    "generated": check_generated,
    "disasm": check_disasm,
    "decoder": check_decoder,
    "philox": check_philox,
    "fuzz": check_fuzz,
    "waves": check_waves,
    "rows": check_rows,
    "suite": check_suite,
    "streams": check_streams,
    "sass": check_sass,
    "some-builds": check_some_builds,
    "rocrand": check_rocrand,
    "stand-in": check_stand_in,
    "capi": check_capi,
    "hip": runtime.check_hip,
    "hip-rocrand": runtime.check_hip_rocrand,
    "new-row": check_new_row,
}

# These download much or take long, so they run only when named.
LONG: dict[str, Callable[[Path], None]] = {
    "litmus": check_litmus,
    "triton": check_triton,
    "quantize": check_quantize,
    "hip-rocrand-all": runtime.check_hip_rocrand_all,
    "hip-rocsparse": runtime.check_hip_rocsparse,
    "hip-versions": runtime.check_hip_versions,
    "hip-speed": runtime.measure_hip,
    "speed": measure_speed,
    "install": check_install,
    "triton-twins": beside.measure_triton,
    "bitsandbytes-twins": beside.measure_bitsandbytes,
}


def describe(checks: dict[str, Callable[[Path], None]]) -> str:
    return "".join(f"  {name:20}{check.__doc__}\n" for name, check in checks.items())


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="tests/outside/run",
        epilog=f"quick checks:\n{describe(CHECKS)}\nlong checks:\n{describe(LONG)}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("checks", nargs="*", metavar="CHECK", help="default: all the quick ones")
    names = parser.parse_args().checks or list(CHECKS)
    if unknown := set(names) - set(CHECKS | LONG):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")
    return report((name, (CHECKS | LONG)[name]) for name in names)


if __name__ == "__main__":
    sys.exit(main())
