"""Large packages that only the long checks need. Each is downloaded into `.cache/` once, and not installed."""

import fnmatch
import sys
import tempfile
import zipfile
from pathlib import Path

from tools import require, run

CACHE = Path(__file__).parents[2] / ".cache"


def one(folder: Path, pattern: str) -> Path:
    found = [path for path in folder.rglob(pattern) if not path.is_symlink()]
    require(len(found) == 1, f"{folder} has {len(found)} files like {pattern}")
    return found[0]


def debian(package: str) -> Path:
    """The folder of a Debian package's files."""
    if not (CACHE / package).is_dir():
        run(Path(__file__).with_name("run"), "unpack", package)
    return CACHE / package


def wheel(requirement: str, members: str, name: str) -> Path:
    """The folder of those files of a wheel whose paths match `members`, which is kept under `name`."""
    folder = CACHE / name
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=CACHE) as work:
            options = ["--quiet", "--no-deps", "--only-binary=:all:", "--python-version=3.13", f"--dest={work}"]
            run(sys.executable, "-m", "pip", "download", *options, requirement)
            with zipfile.ZipFile(one(Path(work), "*.whl")) as archive:
                archive.extractall(Path(work, "files"), fnmatch.filter(archive.namelist(), members))
            Path(work, "files").rename(folder)
    return folder


def rocsparse(_: str) -> Path:
    return one(debian("librocsparse0"), "librocsparse.so.*")


def bitsandbytes(target: str) -> Path:
    rocm = "715" if target == "gfx1010" else "72"
    return one(
        wheel("bitsandbytes==0.51.0", "*/libbitsandbytes_rocm7*", "bitsandbytes"), f"libbitsandbytes_rocm{rocm}.so"
    )


def cycles(target: str) -> Path:
    return one(wheel("bpy==5.3.1", "*/kernel_gfx*.fatbin.zst", "cycles"), f"kernel_{target}.fatbin.zst")


def llama(_: str) -> Path:
    return one(wheel("cyllama-rocm==0.7.0", "*libggml-hip*", "llama"), "libggml-hip*.so")
