"""Rebuilds the checked-in code objects, cases and PTX from their sources. As a script, it does so in the checkout."""

import gzip
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).parents[2]
DIRECTORIES = ["tests", "examples"]
GENERATORS = [
    [sys.executable, "tests/rows/build.py"],
    ["tests/kernels/build.sh", "nvidia"],
    *(["env", f"ARCH={arch}", "tests/kernels/build.sh", "amd"] for arch in ["gfx1030", "gfx1100", "gfx1200"]),
    ["tests/fixtures/build.sh"],
    ["tests/hazards/build.sh"],
    [sys.executable, "tests/litmus/generate.py"],
]


def run_generators(root: Path) -> None:
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda command: subprocess.run(command, cwd=root, check=True), GENERATORS))


def read_files(root: Path) -> dict[Path, bytes]:
    """The contents of each file. Compressed files are expanded, since their bytes depend on the version of zlib."""
    paths = [path for name in DIRECTORIES for path in (root / name).rglob("*") if "__pycache__" not in path.parts]
    return {
        path.relative_to(root): gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in paths
        if path.is_file()
    }


def find_stale_files(directory: Path) -> list[str]:
    """Rebuild a copy in `directory`, and return the files of the checkout that differ from it."""
    for name in DIRECTORIES:
        shutil.copytree(ROOT / name, directory / name)
    run_generators(directory)
    checked_in = read_files(ROOT)
    return sorted(str(path) for path, contents in read_files(directory).items() if checked_in.get(path) != contents)


if __name__ == "__main__":
    run_generators(ROOT)
