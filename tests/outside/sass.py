"""The hazards that the executor cannot show, because only ptxas would bring them about: checked in its machine code."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tools import RDNA2PTX, each, require, run

HAZARDS = Path(__file__).parents[1] / "hazards"


def has(pattern: str) -> Callable[[str], bool]:
    return lambda sass: re.search(pattern, sass) is not None


def loops_over(load: str) -> Callable[[str], bool]:
    """Whether some branch goes back to a label above such a load."""
    return has(rf"(?s)(\.L_x_\d+):.*\b{load}\b.*BRA [^;]*\(\1\)")


@dataclass
class Hazard:
    file: str
    kernel: str
    holds: Callable[[str], bool]
    handling: tuple[str, str]
    """A pattern in our PTX, and what a careless translation has there. With that, `holds` must fail."""

    @property
    def align(self) -> str:
        """Without a copy for unaligned arguments, a pattern cannot match across the two copies."""
        return "4" if self.file == "ordering" else "1"


def alternates_with_flags(sass: str) -> bool:
    """Whether each of the eight stores to a flag, which lies 1,024 bytes above its data, follows that data's store."""
    offsets = [int(offset or "0", 16) for offset in re.findall(r"STS \[\w+(?:\+0x(\w+))?\], R\d", sass)]
    return offsets[:16] == [128 * tile + flag for tile in range(8) for flag in (0, 1024)]


UNORDERED = (r"\.volatile|\.relaxed\.sys|\t(fence|bar\.warp)\..*", "")
UNFENCED = (r"\tfence\.", "//")
CASES = [
    Hazard("ordering", "lds_queue", alternates_with_flags, UNORDERED),
    Hazard("ordering", "lds_last_wave", has(r"(?s)BAR.*STS.*MEMBAR.*ATOMS.*LDS"), UNFENCED),
    Hazard("ordering", "release_after_load", has(r"(?s)CCTL\.IVALL.*LDG.*MEMBAR\S*\.SYS.*STG"), UNFENCED),
    Hazard("ordering", "release_input_to_host", has(r"(?s)LDG.*MEMBAR.*STG"), UNFENCED),
    Hazard("ordering", "ordered_loads", has(r"(?s)LDG.*MEMBAR\.SC.*LDG"), (r"fence\.sc", "fence.acq_rel")),
    Hazard("memory", "spin_on_lds", loops_over("LDS"), UNORDERED),
    Hazard("memory", "spin_on_plain_load", loops_over("LDG"), UNORDERED),
    Hazard("memory", "release", has(r"LDG\S*\.STRONG"), UNORDERED),
    Hazard("memory", "release", has(r"(?s)STG.*MEMBAR\S*\.SYS.*STG"), UNFENCED),
    Hazard("memory", "release_after_barrier", has(r"(?s)STG.*MEMBAR\S*\.SYS.*STG"), UNFENCED),
    Hazard("compiled", "store_then_load", has(r"(?s)STG.*MEMBAR\.SC\.SYS.*LDG"), (r"fence\.sc", "fence.acq_rel")),
    Hazard("../kernels/gfx1030/copy4", "copy4", has(r"LDG\S*\.128"), (r"\t(@\S+ )?ld\.global\.v4", "//")),
    Hazard("numbers", "product_and_sum_round_twice", has(r"(?s)FMUL.*FADD"), (r"\.rn\.f32", ".f32")),
]


RECIPROCAL = """
.visible .entry {name}(.param .u64 p) {{
    .reg .b64 %a; .reg .f32 %x;
    ld.param.u64 %a, [p]; ld.global.f32 %x, [%a]; rcp.{form}.f32 %x, %x; st.global.f32 [%a], %x;
}}"""
# The hardware's estimate alone; and after a test of the exponent, the same estimate with one Newton step.
RECIPROCALS = {"approx.ftz": "MUFU.RCP", "rn": "LOP3.LUT ISETP.GT.U32.AND MUFU.RCP FFMA FADD.FTZ FFMA"}


def check_sass(folder: Path) -> None:
    """ptxas accepts every hazard, and keeps its spin loops, fences, wide accesses, roundings and reciprocals."""

    def compile_(name: str, ptx: str, sm: str) -> Path:
        (folder / f"{name}.ptx").write_text(ptx)
        run("ptxas", f"-arch=sm_{sm}", folder / f"{name}.ptx", "-o", folder / f"{name}.cubin")
        return folder / f"{name}.cubin"

    def accepts(name: str) -> None:
        compile_(name, run(RDNA2PTX, "translate", HAZARDS / f"{name}.co", "--sm=75"), "75")

    def keeps(numbered: tuple[int, Hazard]) -> None:
        number, case = numbered
        ptx = run(RDNA2PTX, "translate", HAZARDS / f"{case.file}.co", "--kernel", case.kernel, "--align", case.align)
        for name, text, expected in [("ours", ptx, True), ("careless", re.sub(*case.handling, ptx), False)]:
            sass = run("nvdisasm", "--print-code", compile_(f"{number}-{name}", text, "90"))
            require(case.holds(sass) == expected, f"{case.kernel}: the SASS of {number}-{name}.ptx is not as expected")

    def refines_once(sm: str) -> None:
        """`rcp.rn` is exact, so this shows of `rcp.approx` what the executor assumes and division in lockstep needs."""
        entries = "".join(RECIPROCAL.format(name=form[:2], form=form) for form in RECIPROCALS)
        cubin = compile_(f"rcp-{sm}", f".version 9.0\n.target sm_{sm}\n.address_size 64{entries}", sm)
        sass = run("nvdisasm", "--print-code", cubin)
        for form, expected in RECIPROCALS.items():
            code = sass.partition(f"\n{form[:2]}:")[2].partition("LDG")[2].partition("EXIT")[0]
            found = " ".join(re.findall(r"\b(?:MUFU|F|LOP|ISETP)\S*", code))
            require(found == expected, f"on sm_{sm}, rcp.{form} is {found}")

    each(refines_once, ["75", "80", "86", "87", "88", "89", "90", "100", "103", "110", "120", "121"])
    each(keeps, enumerate(CASES))
    each(accepts, [source.stem for source in HAZARDS.glob("*.s")])
