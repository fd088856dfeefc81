"""Packs the GPU check, with the test binaries and HIP programs that it runs, into a directory and an archive of it."""

import json
import os
import shutil
import sys
from pathlib import Path

from programs import ROOT, RUNTIME, build, build_calls, build_program, build_rocrand
from tools import RDNA2PTX, ROCRAND, require, run

TEST_BINARIES = ["hazards", "kernels", "litmus", "rows"]
# The arguments of each run of a program.
PROGRAMS = {
    "program": [""],
    "calls": ["fixtures"],
    "spellings": ["module.co"],
    "shapes": ["fixtures/shapes.co fixtures/locals.co"],
    "streams": ["callback", "host_write", "polling", "later_launch", "device_only", "order", "other_thread", "fault"],
    "observers": ["alone", "later", "earlier", "host"],
    "lifetime": ["large_variable", "constructors", "stack", "shutdown"],
    "rocrand": ["xorwow", "mrg32k3a", "philox", "mtgp32", "sobol32"],
}
MAX_ARCHIVE_BYTES = 50 << 20


def copy_stripped(source: Path, destination: Path) -> None:
    run("llvm-strip-22", source, "-o", destination)


def pack_tests(directory: Path) -> None:
    directory.mkdir()
    targets = [f"--test={name}" for name in TEST_BINARIES]
    messages = run("cargo", "test", "--no-run", "--message-format=json", f"--profile={os.environ['PROFILE']}", *targets)
    for message in map(json.loads, messages.splitlines()):
        if message.get("executable") and message["target"]["name"] in TEST_BINARIES:
            copy_stripped(Path(message["executable"]), directory / message["target"]["name"])


def pack_programs(directory: Path) -> None:
    directory.mkdir()
    build_program(directory)
    build_calls(directory, 5)
    shutil.copytree(ROOT / "tests" / "fixtures", directory / "fixtures")
    build_rocrand(directory)
    (directory / "librocrand.so.1").unlink()
    shutil.copy(ROCRAND, directory / "librocrand.so.1")
    for source in ["streams.hip", "observers.hip", "shapes.hip"]:
        build(directory, source, "--offload-arch=gfx1030")
    build(directory, "lifetime.hip", "--offload-arch=gfx1030", "-fgpu-allow-device-init")
    for path in directory.glob("*.inc"):
        path.unlink()
    commands = [f"./{program} {case}".strip() for program, cases in PROGRAMS.items() for case in cases]
    (directory / "commands.txt").write_text("".join(f"{command}\n" for command in commands))


def pack_gpu_check(directory: Path) -> Path:
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir()
    for path in [RDNA2PTX, RUNTIME, RDNA2PTX.parent / "examples" / "gpu_check"]:
        copy_stripped(path, directory / path.name)
    pack_tests(directory / "tests")
    pack_programs(directory / "programs")
    archive = directory.with_suffix(".tar.gz")
    run("tar", "--create", "--use-compress-program=gzip -3", "--file", archive, "-C", directory.parent, directory.name)
    size = archive.stat().st_size
    require(size < MAX_ARCHIVE_BYTES, f"{archive} has {size} bytes, and the limit is {MAX_ARCHIVE_BYTES}")
    return archive


if __name__ == "__main__":
    print(pack_gpu_check(Path(sys.argv[1])))
