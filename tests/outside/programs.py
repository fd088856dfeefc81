"""Builds the programs of tests/hip against AMD's own headers and libraries, and runs them under `rdna2ptx exec`."""

import os
import re
import subprocess
from pathlib import Path

import packages
from tools import RDNA2PTX, ROCRAND, require, run

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "tests" / "hip"
RUNTIME = RDNA2PTX.with_name("libamdhip64.so")
# The versions of Triton that ship each version's headers.
TRITON = {6: "3.5.1", 7: "3.8.0"}


def headers(major: int) -> Path:
    if major == 5:
        return packages.debian("libamdhip64-dev") / "usr" / "include"
    wheel = packages.wheel(f"triton=={TRITON[major]}", "*/amd/include/hip/*", f"hip{major}-headers")
    return wheel / "triton" / "backends" / "amd" / "include"


def amd_runtime() -> Path:
    return packages.one(packages.debian("libamdhip64-5"), "libamdhip64.so.*")


def build(folder: Path, source: str, *options: str | Path, major: int = 5) -> Path:
    """Build a program that finds its libraries beside it. Only HIP 5's own runtime is at hand to link with."""
    program = folder / Path(source).stem
    if major == 5:
        runtime = amd_runtime()
    else:
        runtime = folder / f"libamdhip64.so.{major}"
        runtime.unlink(missing_ok=True)
        runtime.symlink_to(RUNTIME)
    hip = ["clang++-22", "-nogpulib", "-nogpuinc", "-no-hip-rt", "-w"]
    compiler = hip if source.endswith(".hip") else ["clang-22", "-Wall"]
    flags: list[str | Path] = [
        "-O2",
        "-D__HIP_PLATFORM_AMD__",
        f"-isystem{headers(major)}",
        f"-I{folder}",
        "-o",
        program,
    ]
    links = ["-fuse-ld=lld", "-Wl,-rpath,$ORIGIN,-z,now", f"-L{runtime.parent}", f"-l:{runtime.name}", "-lm"]
    run(*compiler, *flags, SOURCES / source, *options, *links)
    return program


def library(folder: Path, path: Path, name: str, package: str) -> list[str | Path]:
    """The options that build a program with one of AMD's libraries."""
    (folder / name).unlink(missing_ok=True)
    (folder / name).symlink_to(path)
    return [f"-isystem{packages.debian(package) / 'usr' / 'include'}", folder / name]


def build_program(folder: Path, arch: str = "gfx1030", *options: str, major: int = 5) -> Path:
    return build(folder, "program.hip", f"--offload-arch={arch}", "--offload-arch=gfx90a", *options, major=major)


def build_calls(folder: Path, major: int, *options: str) -> None:
    declarations = (headers(major) / "hip" / "hip_runtime_api.h").read_text()
    # Where a number has two names, the first is the current one.
    errors = {number: name for name, number in reversed(re.findall(r"(hipError\w+) *=\s*(\d+),", declarations))}
    require(len(errors) > 60, f"HIP {major} declares only {len(errors)} errors")
    (folder / "errors.inc").write_text("".join(f"NAMED({name})\n" for name in errors.values()))
    build(folder, "calls.c", major=major)
    build(folder, "spellings.hip", "--offload-arch=gfx1030", *options, major=major)
    device_code = ["--offload-arch=gfx1030", "--offload-device-only", "-nogpulib", "-nogpuinc", "-O2"]
    run("clang-22", *device_code, SOURCES / "module.hip", "-o", folder / "module.co")


def build_rocrand(folder: Path) -> Path:
    table = packages.one(packages.debian("librocrand-dev"), "rocrand_mtgp32_11213.h").read_text()
    (folder / "mtgp.inc").write_text(table[table.index("= {") + 1 : table.rindex("};") + 1])
    return build(folder, "rocrand.c", *library(folder, ROCRAND, "librocrand.so.1", "librocrand-dev"))


def build_rocsparse(folder: Path, *options: str) -> Path:
    rocsparse = library(folder, packages.rocsparse("gfx1030"), "librocsparse.so.0", "librocsparse-dev")
    return build(folder, "rocsparse.c", *options, *rocsparse)


def stand_in(folder: Path) -> dict[str, str]:
    """The environment in which the stand-in is the CUDA driver."""
    run("cargo", "build", "--quiet", "--profile", os.environ["PROFILE"], "--example", "stand_in_driver")
    (folder / "driver").mkdir()
    (folder / "driver" / "libcuda.so").symlink_to(RDNA2PTX.parent / "examples" / "libstand_in_driver.so")
    return {"LD_LIBRARY_PATH": str(folder / "driver"), "RDNA2PTX_DEVICE": "cuda"}


def execute(
    program: Path, *args: str | Path, options: tuple[str, ...] = (), env: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Run a program that must succeed, with a cache beside it, and on the executor unless `env` says otherwise."""
    settings = {"RDNA2PTX_CACHE_DIR": str(program.with_name("cache")), "RDNA2PTX_DEVICE": "cpu", **(env or {})}
    command = [RDNA2PTX, "exec", *options, "--", program, *args]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | settings)
    require(done.returncode == 0, f"{' '.join(map(str, command))} gave {done.returncode}\n{done.stderr[-2000:]}")
    return done
