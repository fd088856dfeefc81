"""rdna2ptx as its embedders get it: the C library, and the packages installed outside the checkout."""

import os
import re
import subprocess
import tarfile
from pathlib import Path

from programs import build_program
from tools import RDNA2PTX, require, run

ROOT = Path(__file__).parents[2]
VALGRIND = ["valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"]
SHADER = r"gfx1013 gave \d+ bytes of PTX\n  main\(b32, b32\), in a CUDA block of 32, 1, 1\n"
COLLATZ = ["run", "--grid=1", "--block=8", "--device=cpu", str(ROOT / "examples" / "collatz.co")]

USER = """
use rdna2ptx::{Options, container::Binary, translate};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bytes = std::fs::read(std::env::args().nth(1).ok_or("no file")?)?;
    let binary = Binary::parse(&bytes)?;
    for object in binary.objects(binary.best_target()?)? {
        print!("{}", translate(&object.parse()?, &Options::default())?.ptx);
    }
    Ok(())
}
"""


def compile_c(source: Path, program: Path, include: Path, *libraries: str | Path) -> Path:
    run("cc", "-std=c99", "-Wall", "-Wextra", "-Werror", f"-I{include}", source, *libraries, "-o", program)
    return program


def check_example(*command: str | Path) -> None:
    printed = run(*command, ROOT / "examples" / "collatz.co")
    expected = r"gfx1030 gave \d+ bytes of PTX\n  collatz\(ptr64, ptr64\)\n" + SHADER
    require(re.fullmatch(expected, printed), f"the C example printed:\n{printed}")


def check_capi(folder: Path) -> None:
    """The C example and the C library's test are clean under valgrind, and the header is C++ too."""
    built, include, example = RDNA2PTX.parent, ROOT / "src" / "capi", ROOT / "examples" / "embed.c"
    shared = [f"-L{built}", f"-Wl,-rpath,{built}", "-lrdna2ptx"]
    check_example(*VALGRIND, compile_c(example, folder / "shared", include, *shared))
    check_example(compile_c(example, folder / "static", include, built / "librdna2ptx.a", "-lm"))
    calls = compile_c(ROOT / "tests" / "capi" / "calls.c", folder / "calls", include, *shared, "-pthread")
    version = run("env", "-C", ROOT / "tests" / "fixtures", *VALGRIND, calls)
    run("env", "-C", ROOT / "tests" / "fixtures", calls, "2")
    require(run(RDNA2PTX, "--version").endswith(version), f"the C library has version {version}")
    run("clang++-22", "-xc++", "-Wall", "-Werror", "-fsyntax-only", include / "rdna2ptx.h")


def check_command(folder: Path, prefix: Path) -> Path:
    command, examples = prefix / "bin" / "rdna2ptx", ROOT / "examples"
    require(".entry collatz" in run(command, "translate", examples / "collatz.co"), f"{command} gave no PTX")
    steps = run(command, *COLLATZ, f"in:{examples / 'numbers.npy'}", f"out:u32:8:{folder / 'steps.npy'}")
    require("[0, 1, 7, 8, 16, 111, 118, 178]" in steps, f"{command} printed {steps}")
    return command


def check_install(folder: Path) -> None:
    """The last commit installs from its packages, with `cargo install --git` and with src/install.sh."""
    clone, cargo = folder / "clone", ["env", f"CARGO_TARGET_DIR={ROOT / '.cache' / 'install'}"]
    run("git", "clone", "--quiet", ROOT, clone)
    # What is checked here does not depend on optimization.
    cargo += ["CARGO_PROFILE_RELEASE_OPT_LEVEL=0", "CARGO_PROFILE_RELEASE_DEBUG=0"]

    run(*cargo, "cargo", "install", "--locked", "--git", clone.as_uri(), "--root", folder / "git")
    done = subprocess.run(
        [check_command(folder, folder / "git"), "exec", "--", "true"], capture_output=True, check=False
    )
    require(done.returncode == 1 and b"src/install.sh" in done.stderr, f"without its library, `exec` gave {done}")

    run(*cargo, clone / "src" / "install.sh", folder / "whole")
    command, program = check_command(folder, folder / "whole"), build_program(folder)
    run("env", "RDNA2PTX_CACHE_MIB=0", command, "exec", "--device=cpu", "--", program)
    libraries: list[str | Path] = [folder / "whole" / "lib" / "librdna2ptx.a", "-lm"]
    check_example(compile_c(ROOT / "examples" / "embed.c", folder / "embed", folder / "whole" / "include", *libraries))

    # The packages name each other by version, so each is patched in from where it was unpacked.
    packed, unpacked = folder / "packed", folder / "unpacked"
    run(
        "cargo",
        "package",
        "--workspace",
        "--no-verify",
        "--manifest-path",
        clone / "Cargo.toml",
        "--target-dir",
        packed,
    )
    for crate in (packed / "package").glob("*.crate"):
        with tarfile.open(crate) as archive:
            archive.extractall(unpacked, filter="data")
    crates = {path.name.rpartition("-")[0]: path for path in unpacked.iterdir()}
    patches = [f"--config=patch.crates-io.{name}.path='{path}'" for name, path in crates.items()]
    run(*cargo, "cargo", "install", *patches, "--path", crates["rdna2ptx"], "--root", folder / "package")
    check_command(folder, folder / "package")

    user = folder / "user"
    run("cargo", "new", "--vcs=none", user)
    (user / "src" / "main.rs").write_text(USER)
    with (user / "Cargo.toml").open("a") as manifest:
        manifest.write('rdna2ptx = { version = "*", default-features = false }' + os.linesep)
    ptx = run(*cargo, "cargo", "run", *patches, "--release", "--manifest-path", user / "Cargo.toml", COLLATZ[-1])
    require(".entry collatz" in ptx, "a crate that depends on the library got no PTX")
