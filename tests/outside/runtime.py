"""The checks of the HIP runtime."""

import re
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from programs import (
    ROOT,
    RUNTIME,
    SOURCES,
    TRITON,
    amd_runtime,
    build,
    build_calls,
    build_program,
    build_rocrand,
    build_rocsparse,
    execute,
    headers,
    stand_in,
)
from tools import each, require, run


def symbols(path: Path) -> set[str]:
    """The versioned HIP symbols that a library defines."""
    listing = run("llvm-nm-22", "--dynamic", "--defined-only", "--just-symbol-name", path)
    return {symbol.replace("@@", "@") for symbol in listing.split() if "@hip_" in symbol and symbol[:4] != "hip_"}


def check_program(program: Path, arch: str, options: tuple[str, ...] = (), env: dict[str, str] | None = None) -> str:
    done = execute(program, options=("--verbose", *options), env=env)
    # The weights add up to 4, and smoothing wraps around, so it multiplies the ramp's sum by that.
    total = 1000 + 4 * sum(7 + 3 * i for i in range(960))
    require(done.stdout == f"{arch}\ntotal {total}\n", f"{options}: the program printed {done.stdout!r}")
    require(re.search(r"cannot translate kernel .*untranslatable.*offset", done.stderr), f"no reason: {done.stderr}")
    return done.stderr


def check_cache(program: Path) -> None:
    def translations(options: tuple[str, ...] = (), env: dict[str, str] | None = None) -> int:
        return check_program(program, "gfx1030", options, env).count("rdna2ptx: translated ")

    cache = program.with_name("cache")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(translations, [()] * 4))
    entries = sorted(cache.iterdir())
    require(len(entries) > 10 and translations() == 0, "processes that ran together left no complete cache")
    entries[0].write_bytes(entries[0].read_bytes()[:-20])
    entries[1].write_bytes(entries[2].read_bytes())
    require([translations(), translations()] == [2, 0], "two damaged entries were not made again")
    said = check_program(program, "gfx1030", ("--no-opt",))
    require(
        "rdna2ptx: translated " in said and "rdna2ptx: cached " not in said, "another option found the same entries"
    )
    said = check_program(program, "gfx1030", env={"RDNA2PTX_CACHE_DIR": str(program / "cache")})
    require(said.count("cannot keep translations") == 1, f"a cache that cannot be written gave: {said}")


def check_calls(folder: Path, major: int, env: dict[str, str] | None = None) -> None:
    said = execute(folder / "calls", ROOT / "tests" / "fixtures", env=env).stderr
    require(said.count("hipGraphCreate: this call is not supported") == 1, f"HIP {major} said: {said}")
    require("version information" not in said, f"the library has no symbol versions: {said}")
    execute(folder / "spellings", folder / "module.co", env=env)


def check_plugins(folder: Path) -> None:
    for arch in ["gfx1100", "gfx1101", "gfx1010"]:
        build(folder, "plugin.hip", f"--offload-arch={arch}", "-shared", "-fPIC").rename(folder / f"{arch}.so")
    said = execute(build(folder, "plugins.c", "-pthread")).stderr
    require("try `--arch gfx1010`" in said, f"code of another generation gave: {said}")


def check_streams(directory: Path, driver: dict[str, str]) -> None:
    program = build(directory, "streams.hip", "--offload-arch=gfx1030")
    cases = ["callback", "host_write", "polling", "later_launch", "device_only", "order", "other_thread", "exit"]
    for options in [(), ("--schedule", "1")]:
        require(execute(program, *cases, options=options).stdout == "finished\n", "work queued at exit did not run")
    require("deadlock" in execute(program, "deadlock").stderr, "the deadlock was not reported")
    execute(program, "fault")
    execute(program, "fault", env=driver)
    # The mock runs work only when something waits for it, so loading a module too late fails or hangs these.
    for case in ["callback", "host_write"]:
        execute(program, case, env=driver | {"STAND_IN_BUSY": "1"})


def check_observers(directory: Path, driver: dict[str, str]) -> None:
    """Each case's kernel has the fences that its observers require, and no others."""
    program = build(directory, "observers.hip", "--offload-arch=gfx1030")
    for case, expected in [("alone", set()), ("later", set()), ("earlier", {"gpu"}), ("host", {"sys"})]:
        cache = directory / f"cache-{case}"
        execute(program, case, options=("--schedule", "1"), env={"RDNA2PTX_CACHE_DIR": str(cache)})
        texts = [entry.read_text(errors="replace") for entry in cache.iterdir()]
        scopes = {scope for text in texts if "publish" in text for scope in re.findall(r"fence\.\w+\.(\w+)", text)}
        require(scopes == expected, f"{case}: expected fences of {expected}, got {scopes}")
    # The mock runs work only when something waits for it, so a launch that is not ordered after the first one hangs.
    execute(program, "later", env=driver)


def check_lifetime(directory: Path, driver: dict[str, str]) -> None:
    program = build(directory, "lifetime.hip", "--offload-arch=gfx1030", "-fgpu-allow-device-init")
    output = execute(program, "large_variable", "constructors", "shutdown").stdout
    require(output == "released 0\ndestroyed 86\n", f"at exit, the program printed {output!r}")
    execute(program, "stack")
    output = execute(program, "shutdown", env=driver).stdout
    require(output == "released 0\n", f"after the driver shut down, the program printed {output!r}")


def check_visible_devices(directory: Path, driver: dict[str, str]) -> None:
    program = build(directory, "device_count.c")
    automatic = driver | {"RDNA2PTX_DEVICE": ""}
    for variable, env in [("HIP", {}), ("HIP", automatic), ("CUDA", automatic)]:
        for value, count in [("0", 1), ("0,-1", 1), ("-1", 0), ("-1,0", 0), ("", 0)] + [("1", 0)] * (variable == "HIP"):
            output = execute(program, env=env | {f"{variable}_VISIBLE_DEVICES": value}).stdout
            expected = "1 hipSuccess\n" if count else "0 hipErrorNoDevice\n"
            require(output == expected, f"{variable}_VISIBLE_DEVICES={value} gave {output!r}")


def check_shapes(directory: Path, driver: dict[str, str]) -> None:
    program, fixtures = build(directory, "shapes.hip", "--offload-arch=gfx1030"), ROOT / "tests" / "fixtures"
    for env in [{}, driver]:
        execute(program, fixtures / "shapes.co", fixtures / "locals.co", env=env)


def check_manual() -> None:
    """docs/hip.md lists exactly the calls that work, but for their `_spt` twins and C++ names, and each has a test."""
    pattern = r"\b(?:__)?hip[A-Z]\w+"
    refused = set(re.findall(pattern, (ROOT / "src" / "hip" / "exports" / "unsupported.rs").read_text()))
    exported = {symbol.partition("@")[0] for symbol in symbols(RUNTIME)}
    working = {name for name in exported - refused if re.fullmatch(pattern, name) and not name.endswith("_spt")}
    section = (ROOT / "docs" / "hip.md").read_text().partition("## Calls that work")[2].partition("\n## ")[0]
    listed = set(re.findall(pattern, section))
    require(listed == working, f"docs/hip.md lacks {sorted(working - listed)}, and adds {sorted(listed - working)}")
    twins = {f"{name}_spt" for name in working} & refused
    require(not twins, f"these twins of working calls are refused: {sorted(twins)}")
    # Clang makes the calls that start with underscores.
    called = {name for source in SOURCES.iterdir() for name in re.findall(pattern, source.read_text())}
    untested = sorted(name for name in working - called if not name.startswith("__"))
    require(not untested, f"no program calls {untested}")


def check_hip(folder: Path) -> None:
    """A HIP program and HIP 5's calls work, on the executor and on a stand-in CUDA driver, and so does the cache."""
    missing = symbols(amd_runtime()) - symbols(RUNTIME)
    require(not missing, f"AMD's library has symbols that ours lacks: {sorted(missing)}")
    check_manual()
    program, driver = build_program(folder), stand_in(folder)
    check_cache(program)
    check_program(program, "gfx1030", ("--schedule", "1"))
    require("Stand-in (sm_86)" in check_program(program, "gfx1030", env=driver), "the stand-in was not used")
    build_calls(folder, 5)
    check_calls(folder, 5)
    check_calls(folder, 5, driver)
    check_program(build_program(folder, "gfx1200", "--offload-compress"), "gfx1200")
    check_plugins(folder)
    for check in [check_streams, check_observers, check_lifetime, check_visible_devices, check_shapes]:
        check(folder, driver)


def draw(folder: Path, *generators: str) -> None:
    program = build_rocrand(folder)
    each(lambda name: require(execute(program, name).stdout == f"{name}\n", f"{name} did not run"), generators)


def check_hip_rocrand(folder: Path) -> None:
    """Under `exec`, rocRAND's Philox, MTGP32 and Sobol give independent implementations' streams, and right moments."""
    draw(folder, "philox", "mtgp32", "sobol32")


def check_hip_rocrand_all(folder: Path) -> None:
    """The same with XORWOW and MRG32k3a too, whose 131,072 engines take the executor a while to seed."""
    draw(folder, "xorwow", "mrg32k3a", "philox", "mtgp32", "sobol32")


def check_hip_rocsparse(folder: Path) -> None:
    """Seven routines of rocSPARSE agree with the host in f32 and f64: optimized, not, scheduled, and on the stand-in."""
    routines = ["csrmv", "coomv", "csrmm", "csr2csc", "csrgemm", "csrsv", "csrilu0"]
    driver = stand_in(folder)
    ways = [{}, {"RDNA2PTX_NO_OPT": "1"}, {"RDNA2PTX_SCHEDULE": "1"}, driver]

    def check(job: tuple[str, dict[str, str]]) -> None:
        require(execute(folder / "rocsparse", job[0], env=job[1]).stdout == f"{job[0]}\n", f"{job} did not run")

    for precision in ["-DSINGLE", "-DDOUBLE"]:
        build_rocsparse(folder, precision)
        each(check, [(routine, way) for way in ways for routine in routines])


def check_hip_versions(folder: Path) -> None:
    """Every call that HIP 6 and 7 declare is there and has their layouts, and other builds of the program run."""
    ours = symbols(RUNTIME)
    driver = stand_in(folder)
    per_thread = ["-fgpu-default-stream=per-thread", "-DHIP_API_PER_THREAD_DEFAULT_STREAM"]
    for major in TRITON:
        header = headers(major) / "hip" / "hip_runtime_api.h"
        text = run("clang-22", "-xc", "-E", "-D__HIP_PLATFORM_AMD__", f"-I{headers(major)}", header)
        missing = set(re.findall(r"^hipError_t\s+(\w+)\s*\(", text, re.MULTILINE)) - {s.partition("@")[0] for s in ours}
        require(not missing, f"HIP {major} declares {sorted(missing)}")
        build_calls(folder, major, *per_thread * (major == 7))
        check_calls(folder, major)
        check_calls(folder, major, driver)
    for major, arch, reported, options in [
        (5, "gfx1012", "gfx1012", ["-fno-hip-new-launch-api", "-mcode-object-version=4"]),
        (5, "gfx1100", "gfx1100", ["-O0"]),
        (6, "gfx1151", "gfx1151", ["-fgpu-rdc", "--hip-link", "-mwavefrontsize64"]),
        (7, "gfx12-generic", "gfx1200", ["-mcode-object-version=6", *per_thread]),
    ]:
        check_program(build_program(folder, arch, *options, major=major), reported, env=driver)


def measure_hip(folder: Path) -> None:
    """Prints the time to rocSPARSE's first product, and the cost of a repeated launch."""
    program = build_rocsparse(folder)
    for label in ["an empty cache", "a full cache"]:
        times = []
        for _ in range(5):
            if label == "an empty cache":
                shutil.rmtree(folder / "cache", ignore_errors=True)
            start = time.monotonic()
            execute(program, "first")
            times.append(time.monotonic() - start)
        print(f"rocSPARSE's first csrmv, from start to exit with {label}: {min(times):.3f} s")
    program = build(folder, "launches.hip", "--offload-arch=gfx1030")
    for label, env in [("a driver that drops it", stand_in(folder) | {"STAND_IN_IDLE": "1"}), ("the executor", {})]:
        print(f"a repeated launch on {label}: {execute(program, env=env).stdout.strip()} microseconds")
