"""Every opcode, with random operands and modifiers, decoded by rdna2ptx and by LLVM.

Nothing here comes from our tables. Each opcode number of each format starts from a few plain encodings, and fields of
those that LLVM disassembles are changed at random, round after round. LLVM's assembler then turns the text back into
bytes, which leaves only encodings that a program can hold. DECODER_SEED, DECODER_ROUNDS and DECODER_ARCHES
vary the search.
"""

import json
import os
import random
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tools import RDNA2PTX, each, instructions, require, run

SEED = int(os.environ.get("DECODER_SEED", "1"))
ROUNDS = int(os.environ.get("DECODER_ROUNDS", "3"))
ARCHES = os.environ.get("DECODER_ARCHES", "gfx1013 gfx1030 gfx1100 gfx1150 gfx1200").split()
# These differ from one of the others only in which opcodes they have.
SIBLINGS = ["gfx1010", "gfx1012"]
# gfx12 has these, but LLVM decodes them only when told to name halves of registers.
HIDDEN = {"v_mov_b16", "v_swap_b16"}
CHILDREN = 3
BARRIERS = range(0x4E, 0x58)

# Operand numbers with a meaning of their own, and literals at the edges of the inline constants.
OPERANDS = [
    106,
    107,
    108,
    124,
    125,
    126,
    127,
    128,
    129,
    192,
    193,
    208,
    235,
    239,
    240,
    247,
    248,
    251,
    253,
    254,
    255,
    255,
]
LITERALS = [0, 64, 65, 0x3118, 0x3C00, 0xFFF0, 0xFFFF, 0x3C003C00, 0x3E22F983, 0x3F800000, 0x3FF00000, 2**32 - 16]
LITERAL = r"(?<=[ |])0x[0-9a-f]+"
SPELLINGS = ["-100", "1.5", "lit(-1)", "lit(1.0)"]
# LLVM's disassembler contradicts its assembler on these: it prints a constant's number for its value, or drops `lit`.
MISREAD = r"v_fmac_f\d+_e64_dpp [^,]+, [^,]+, (neg\(|-?\|)-?\d|v_dual_fmamk.* :: v_dual_fma[am]k.*lit\("


@dataclass(frozen=True)
class Format:
    """A microcode format of AMD's manual. Fields are `high:low`, and the opcode's parts start with its lowest."""

    fixed: int
    opcode: str
    fields: str
    starts: tuple[int, ...] = (0,)
    words: int = 2


V0, V1, V2 = 256 << 32, 256 << 41, 256 << 50
SHORT = [(0x7E000000, "16:9", "24:17"), (0, "30:25", "24:17 16:9"), (0x7C000000, "24:17", "16:9")]
SDWA = "39:32 42:40 44:43 45 47:46 50:48 51 52 53 55 58:56 59 60 61 63"
DPP16 = "39:32 48:40 48:44 50 51 52 53 54 55 59:56 63:60"
VOP3 = "7:0 10:8 14:11 14:8 11 12 13 14 15 49:41 58:50 60:59 63:61 61 62"
VOP3P = "7:0 10:8 13:11 11 12 14 15 49:41 58:50 60:59 63:61"
LONG_DPP16 = "71:64 80:72 80:76 82 83 91:88 95:92"
EXPORTS = tuple(target << 4 for target in range(64))

COMMON = [
    Format(0x80000000, "29:23", "7:0 15:8 22:16 63:32"),
    Format(0xB0000000, "27:23", "15:0 5:0 15:13 22:16 63:32", (0, 124 << 16)),
    Format(0xBE800000, "15:8", "7:0 22:16 63:32", (0, 125, 193)),
    Format(0xBF000000, "22:16", "7:0 15:8 63:32"),
    Format(0xBF800000, "22:16", "15:0 3:0 6:4 9:8 7:0 10:7 13:8"),
    *(Format(fixed, op, f"{fields} 8:0 63:32", (0, 256)) for fixed, op, fields in SHORT),
    *(Format(fixed | 250, op, f"{fields} {DPP16}") for fixed, op, fields in SHORT),
    *(Format(fixed | 233, op, f"{fields} 39:32 63:40", (0, 3)) for fixed, op, fields in SHORT),
    Format(0xD4000000, "25:16", f"{VOP3} 40:32 95:64", (0, 8 | V0, 126 | V0, V1, 8 | V0 | V1 | V2), words=3),
    Format(0xD8000000, "25:18", "7:0 15:8 15:0 17 39:32 47:40 55:48 63:56", (0, 1 << 17)),
    Format(0xF8000000, "", "3:0 9:4 10 11 12 13 39:32 47:40 55:48 63:56", EXPORTS),
]

BUFFER = "11:0 12 13 14 39:32 47:40 52:48 54 55 63:56"
FLAT = "11:0 12 13 39:32 47:40 54:48 63:56"
IMAGE = "7 11:8 12 13 15 16 17 39:32 47:40 52:48 95:64"
GFX10 = [
    *COMMON,
    Format(0xF4000000, "25:18", "5:0 12:6 14 16 52:32 63:57"),
    *(Format(fixed | 249, op, f"{fields} {SDWA}") for fixed, op, fields in SHORT),
    Format(0xCC004000 | 3 << 59, "22:16", f"{VOP3P} 40:32 95:64", words=3),
    Format(0xC8000000, "17:16", "7:0 9:8 15:10 25:18"),
    Format(0xE0000000, "25:18", f"{BUFFER} 15 16", (0, 1 << 14)),
    Format(0xE8000000, "18:16 53", f"{BUFFER} 15 25:19"),
    Format(
        0xF0000000,
        "24:18 0",
        f"{IMAGE} 2:1 5:3 25 57:53 62 63 127:96 159:128",
        (0x130, 0x300, 0x9F00, 0x102, 0x304, 0x106, 0x9F04, 0x9F06),
        words=5,
    ),
    *(
        Format(0xDC000000 | segment << 14, "24:18", f"{FLAT} 16 17", (0, 125 << 48, 125 << 48 | 1 << 16))
        for segment in range(3)
    ),
]

# A matrix product's result may not overlap its factors, and the halves of a dual instruction use different banks.
MATRIX = 32 | V0 | V1 | V2 | 8 << 41 | 16 << 50
BANKS = 1 << 41 | 2 << 49
LONG_STARTS = (0, 126, V1, 126 | V1, 8 | V1 | V2, 8 | V1 | 4 << 50)
GFX11_UP = [
    *COMMON,
    Format(0xD4000000 | 250 << 32, "25:16", f"{VOP3} {LONG_DPP16}", LONG_STARTS, words=3),
    Format(0xD4000000 | 233 << 32, "25:16", f"{VOP3} 71:64 95:72", (*LONG_STARTS, 3 << 32 | V1), words=3),
    Format(0xCC004000 | 3 << 59, "22:16", f"{VOP3P} 40:32 95:64", (0, MATRIX), words=3),
    Format(0xCC004000 | 3 << 59 | 250 << 32 | V1 | V2, "22:16", f"{VOP3P} {LONG_DPP16}", words=3),
    Format(0xCC004000 | 3 << 59 | 233 << 32 | V1 | V2, "22:16", f"{VOP3P} 71:64 95:72", (0, 3 << 32), words=3),
    Format(0xC8000000, "21:17 25:22", "8:0 16:9 40:32 48:41 55:49 63:56 95:64", (BANKS, BANKS ^ 1 << 41), words=3),
    Format(0xCD000000 | V0 | V1 | V2, "22:16", "7:0 10:8 14:11 11 13 14 15 39:32 48:41 57:50 63:61"),
    Format(0xCE000000, "21:20", "7:0 9:8 15:10 19:16 23"),
]
GFX11 = [
    *GFX11_UP,
    Format(0xF4000000, "25:18", "5:0 12:6 13 14 52:32 63:57"),
    Format(0xE0000000, "25:18", f"{BUFFER} 53", (0, 1 << 14)),
    Format(0xE8000000, "18:15", f"{BUFFER} 53 25:19"),
    Format(
        0xF0000000,
        "25:18",
        f"{IMAGE} 0 4:2 14 53 54 62:58",
        (0x118, 0x300, 0x8F80, 0x18F80, 0x105, 0x309, 0x8F81, 0x18F81),
        words=3,
    ),
    *(
        Format(0xDC000000 | segment << 16, "24:18", f"{FLAT} 14 15 55", (0, 124 << 48, 124 << 48 | 1 << 14))
        for segment in range(3)
    ),
]

CACHE = "51:50 54:52"
VIMAGE = f"2:0 4 5 6 25:22 39:32 47:41 {CACHE} 95:64"
VIMAGE_STARTS = (1 << 22, 3 << 22 | 2, 1 << 22 | 6, 15 << 22 | 16, 15 << 22 | 80, 1 << 22 | 1 << 52, 7 << 22 | 39)
GFX12 = [
    *GFX11_UP,
    Format(0xF4000000, "18:13", "5:0 12:6 22:21 24:23 55:32 63:57"),
    Format(0xC4000000, "21:14", f"6:0 22 39:32 47:41 {CACHE} 61:55 62 63 71:64 95:72", (0, 1 << 52, 1 << 55), words=3),
    Format(0xD0000000, "21:14", f"{VIMAGE} 55 63:56", VIMAGE_STARTS, words=3),
    Format(0xE4000000, "21:14", f"{VIMAGE} 3 13 40 61:55", VIMAGE_STARTS, words=3),
    *(
        Format(first, "21:14", f"6:0 39:32 49 {CACHE} 62:55 71:64 95:72", (0, 124, 124 | 1 << 52), words=3)
        for first in (0xEC000000, 0xED000000, 0xEE000000)
    ),
]
FORMATS = {"gfx10": GFX10, "gfx11": GFX11, "gfx12": GFX12}


def spans(fields: str) -> list[tuple[int, int]]:
    """The lowest bit and the width of each field."""
    ends = ([int(bit) for bit in field.split(":")] for field in fields.split())
    return [(bits[-1], bits[0] - bits[-1] + 1) for bits in ends]


def opcodes(form: Format) -> list[int]:
    found = [form.fixed]
    for low, width in spans(form.opcode):
        found = [bits | part << low for bits in found for part in range(2**width)]
    return found


def mutated(rng: random.Random, form: Format, bits: int) -> int:
    fields = spans(form.fields)
    # A literal counts only once an operand asks for it, so it changes every time.
    for low, width in rng.choices(fields, k=rng.randint(1, 4)) + [field for field in fields if field[1] == 32]:
        noise = rng.getrandbits(width)
        special = rng.choice(LITERALS if width == 32 else OPERANDS) if width > 6 else noise
        value = rng.choice([noise, noise, noise & ~3, special, special, 0 if width > 1 else 1])
        mask = (2**width - 1) << low
        bits = bits & ~mask | value << low & mask
    return bits


def crashes_llvm(bits: int) -> bool:
    """LLVM's disassembler dies on SDWA with a reserved select, and on a barrier that a literal names, in any word."""
    rests = [bits >> 32 * word for word in range(5)]
    return any(rest & 0xFF8000FF == 0xBE8000FF and rest >> 8 & 255 in BARRIERS for rest in rests) or any(
        rest & 0x800001FF == 249 and (rest >> 43 & 3 == 3 or any(rest >> low & 7 == 7 for low in (40, 48, 56)))
        for rest in rests
    )


@dataclass(frozen=True)
class Llvm:
    arch: str
    wave: int
    folder: Path

    def path(self, suffix: str) -> Path:
        return self.folder / f"{self.arch}-{self.wave}.{suffix}"

    def mc(self, lines: Iterable[str]) -> list[str]:
        self.path("s").write_text("".join(f"{line}\n" for line in lines))
        target = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={self.arch}", f"-mattr=+wavefrontsize{self.wave}"]
        return ["llvm-mc-22", *target, str(self.path("s"))]

    def objdump(self, path: Path, *options: str) -> str:
        return run("llvm-objdump-22", "-d", *["--mattr=+wavefrontsize64"] * (self.wave == 64), *options, path)

    def disassemble(self, candidates: list[tuple[Format, int]]) -> dict[int, str]:
        """The text of each candidate that has one, by its position. A label makes LLVM start afresh at each."""
        words = (
            ",".join(str(bits >> 32 * word & 0xFFFFFFFF) for word in range(form.words)) for form, bits in candidates
        )
        # The zero keeps a spare last word from making an instruction with the next candidate's first.
        run(*self.mc(f"c{i}: .long {text},0" for i, text in enumerate(words)), "-filetype=obj", "-o", self.path("o"))
        found = re.findall(r"<c(\d+)>:\n\t([a-z].*?) *//", self.objdump(self.path("o"), "-z"))
        return {int(i): text for i, text in found if "/*" not in text}

    def assemble(self, texts: Iterable[str]) -> dict[str, str]:
        """The bytes of each line that the assembler takes, with its text. It fails on the others, and goes on."""
        done = subprocess.run([*self.mc(texts), "-show-encoding"], capture_output=True, text=True, check=False)
        require(done.returncode in (0, 1), f"llvm-mc crashed on {self.path('s')}")
        found = re.findall(r"^\t(\w.*?) *; encoding: \[([0-9a-fx,]+)\]", done.stdout, re.MULTILINE)
        return {code: text for text, code in found}

    def link(self, encodings: Iterable[str]) -> Path:
        """A code object whose one kernel holds these bytes."""
        kernel = {".name": "k", ".symbol": "k.kd", ".kernarg_segment_align": 8, ".wavefront_size": self.wave}
        kernel |= {".max_flat_workgroup_size": 64, ".sgpr_count": 0, ".vgpr_count": 0, ".kernarg_segment_size": 0}
        kernel |= {".group_segment_fixed_size": 0, ".private_segment_fixed_size": 0}
        lines = [".protected k", ".globl k", ".p2align 8", ".type k,@function", "k:"]
        lines += [f".byte {code}" for code in encodings]
        lines += [".rodata", ".p2align 6", ".amdhsa_kernel k", ".amdhsa_next_free_vgpr 1", ".amdhsa_next_free_sgpr 1"]
        lines += [f".amdhsa_wavefront_size32 {int(self.wave == 32)}", ".end_amdhsa_kernel", ".amdgpu_metadata"]
        lines += [json.dumps({"amdhsa.version": [1, 2], "amdhsa.kernels": [kernel]}), ".end_amdgpu_metadata"]
        run(*self.mc(lines), "-filetype=obj", "-o", self.path("o"))
        run("ld.lld-22", "-shared", self.path("o"), "-o", self.path("co"))
        return self.path("co")


def search(llvm: Llvm, rounds: int) -> dict[str, str]:
    """Encodings that LLVM's assembler produces, each with its text."""
    rng = random.Random(f"{SEED} {llvm.arch} {llvm.wave}")
    parents: dict[tuple[Format, int], list[int]] = {}
    texts: set[str] = set()
    formats = FORMATS[llvm.arch[:5]]
    tries = [((form, opcode), opcode ^ start) for form in formats for opcode in opcodes(form) for start in form.starts]
    for _ in range(rounds + 1):
        for i, text in llvm.disassemble([(key[0], bits) for key, bits in tries]).items():
            parents.setdefault(tries[i][0], []).append(tries[i][1])
            texts.add(text)
        tries = [
            (key, mutated(rng, key[0], rng.choice(pool)))
            for key, pool in parents.items()
            for _ in range(CHILDREN + len(key[0].starts) // 2)
        ]
        tries = [(key, bits) for key, bits in tries if not crashes_llvm(bits)]
    # Without operands, the long forms are spelled like the short one.
    texts |= {text + suffix for text in texts if " " not in text for suffix in ["_e64", "_sdwa"]}
    # The disassembler hides some bits of a literal, which other spellings set.
    for text in sorted(texts):
        if re.search(LITERAL, text):
            texts |= {re.sub(LITERAL, spelling, text) for spelling in SPELLINGS}
    return {code: text for code, text in llvm.assemble(sorted(texts)).items() if not re.match(MISREAD, text)}


def mnemonics(text: str) -> list[str]:
    """Two for a dual instruction."""
    return [re.sub(r"(_e32|_e64|_dpp|_sdwa)+$", "", half.split()[0]) for half in text.split(" :: ")]


def compare(llvm: Llvm, rounds: int) -> None:
    encodings = search(llvm, rounds)
    listed = {row["mnemonic"] for row in json.loads(run(RDNA2PTX, "isa", "--arch", llvm.arch, "--json"))}
    accepted = {mnemonic for text in encodings.values() for mnemonic in mnemonics(text)}
    wrong = [f"isa lacks {mnemonic}" for mnemonic in sorted(accepted - listed)]
    # Dual instructions exist only in wave32.
    wrong += [f"LLVM never gave {mnemonic}" for mnemonic in sorted(listed - accepted - HIDDEN) if llvm.wave == 32]

    path = llvm.link(encodings)
    ours, theirs = instructions(run(RDNA2PTX, "disasm", path)), instructions(llvm.objdump(path))
    # After a wrong length the two lose step for a while, so the first difference is one at an address that both list.
    wrong += [f"{ours[at]}  !=  {text}" for at, text in theirs.items() if ours.get(at, text) != text]
    llvm.path("txt").write_text("\n".join(wrong))
    summary = f"{llvm.arch} wave{llvm.wave}: {len(accepted)} mnemonics, {len(encodings)} encodings"
    require(not wrong and ours == theirs, "\n  ".join([f"{summary}, {len(wrong)} differences", *wrong[:10]]))
    print(f"  {summary}", flush=True)


def check_decoder(folder: Path) -> None:
    """`isa` lists the mnemonics that LLVM has, and `disasm` spells random encodings of each as LLVM does."""
    # The wave size changes only masks and matrices.
    jobs = [(Llvm(arch, wave, folder), rounds) for arch in ARCHES for wave, rounds in [(32, ROUNDS), (64, ROUNDS // 3)]]
    if "DECODER_ARCHES" not in os.environ:
        jobs += [(Llvm(arch, 32, folder), 1) for arch in SIBLINGS]
    each(lambda job: compare(*job), jobs)
