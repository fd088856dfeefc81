"""The programs and inputs that the checks use. `run` installs them and names them in the environment."""

import os
import re
import shutil
import struct
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

RDNA2PTX = Path(os.environ["RDNA2PTX"])
ROCRAND = Path(os.environ["ROCRAND"])
SUITE = Path(os.environ.get("RDNA2PTX_KERNELS", Path(__file__).parents[1] / "kernels" / "gfx1030"))


class Failure(Exception):
    """A check did not pass."""


def require(holds: object, message: str) -> None:
    if not holds:
        raise Failure(message)


def run(*command: str | Path) -> str:
    """Return what a program prints, or fail with what it complained of."""
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    require(
        done.returncode == 0, f"{' '.join(map(str, command))}\n{(done.stdout[-1000:] + done.stderr[-2000:]).rstrip()}"
    )
    return done.stdout


def each(work: Callable[[T], None], items: Iterable[T], workers: int | None = None) -> None:
    """Do the work on all cores or on `workers`, and report every item that fails."""

    def attempt(item: T) -> str:
        try:
            work(item)
        except Failure as failure:
            return f"{failure}\n"
        return ""

    with ThreadPoolExecutor(workers or os.cpu_count()) as pool:
        failures = "".join(pool.map(attempt, items))
    require(not failures, failures.rstrip())


def report(checks: Iterable[tuple[str, Callable[[Path], object]]]) -> int:
    """Run each named check in a folder of its own, which stays if it fails. Return the exit status."""
    failed = False
    for name, check in checks:
        start, folder = time.monotonic(), Path(tempfile.mkdtemp(prefix=f"rdna2ptx-{name.split()[0]}-"))
        try:
            outcome = check(folder)
        except Failure as failure:
            print(f"FAILED {name} (its files are in {folder})\n{failure}", flush=True)
            failed = True
        else:
            shutil.rmtree(folder)
            print(f"passed {name} in {time.monotonic() - start:.0f} s{f': {outcome}' if outcome else ''}", flush=True)
    return int(failed)


def instructions(listing: str) -> dict[int, str]:
    """The text at each address of a listing. Folded runs of zeros have no address, and leave a gap."""
    return {int(at, 16): text for text, at in re.findall(r"^\t(\S.*?) *// ([0-9A-F]{12})", listing, re.MULTILINE)}


def suite() -> list[Path]:
    objects = sorted(SUITE.glob("*.co"))
    require(objects, f"no code objects in {SUITE}")
    return objects


def extract_rocrand(folder: Path) -> Path:
    """Write out rocRAND's one gfx1030 code object, without the help of the code under test."""
    library = ROCRAND.read_bytes()
    bundle = library.index(b"__CLANG_OFFLOAD_BUNDLE__")
    offset, size, _ = struct.unpack_from("<3Q", library, library.index(b"hipv4-amdgcn-amd-amdhsa--gfx1030") - 24)
    path = folder / "rocrand.co"
    path.write_bytes(library[bundle + offset :][:size])
    return path
