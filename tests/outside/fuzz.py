"""Random C kernels, run on the host and through rdna2ptx, which must agree.

The `fuzz` check makes FUZZ_COUNT kernels, starting at seed FUZZ_SEED. The seed also picks the optimization level, the
wave size and the target, so `FUZZ_SEED=N FUZZ_COUNT=1` repeats one kernel exactly.
"""

import ctypes
import os
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from launch import Batch, Words, agree, batches
from tools import each, run

BUILDS = [(level, wave) for level in ["-O3", "-O1", "-O2", "-Os"] for wave in [32, 64]]
BUILDS += [("-O3", 32), ("-O0", 32), ("-O0", 64)]
BLOCKS = [7, 32, 45, 64, 71]
GRID = 2
# Each work-item has this many words of output. The counters of the whole grid come before them all.
WORDS, COUNTERS = 16, 8

PRELUDE = """
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
#ifdef __HIP__
#define DEVICE __attribute__((device)) static
#define SHARED __attribute__((shared))
#define BARRIER() (__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup"), __builtin_amdgcn_s_barrier(), \\
                   __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup"))
#define KERNEL(name) extern "C" __attribute__((global)) void name(const u32 *in, u32 *out, u32 size)
#define GROUP const u32 group = __builtin_amdgcn_workgroup_id_x();
#define ITEMS if (const u32 t = __builtin_amdgcn_workitem_id_x(); true)
#define LEAVE return
#else
#define DEVICE static
#define SHARED static
#define BARRIER()
#define KERNEL(name) extern "C" void name(const u32 *in, u32 *out, u32 size, u32 group)
#define GROUP
#define ITEMS for (u32 t = 0; t < size; t++)
#define LEAVE goto next
#endif
#define INLINE DEVICE inline __attribute__((always_inline))
#define ATOMIC(op, p, x) __atomic_fetch_##op(p, x, __ATOMIC_RELAXED)
template <class T> INLINE T load(const void *p, u32 at) {
    T x; __builtin_memcpy(&x, (const u8 *)p + at, sizeof x); return x;
}
template <class T> INLINE void store(void *p, u32 at, T x) { __builtin_memcpy((u8 *)p + at, &x, sizeof x); }
template <class T> INLINE T divisor(T x) { return x == 0 || x == (T)-1 ? 7 : x; }
template <class T> INLINE T least(T a, T b) { return a < b ? a : b; }
template <class T> INLINE T most(T a, T b) { return a < b ? b : a; }
DEVICE __attribute__((noinline)) u32 steps(u32 x, u32 y) {
    u32 n = y;
    for (x &= 15; x > 1; x = x & 1 ? x - 1 : x / 2) if ((n += x) % 5 == 0) return ~n;
    return n;
}
DEVICE __attribute__((noinline)) u32 tree(u32 x, u32 y) { return x & 3 ? tree(x - 1, y + x) * tree(x >> 1 & 1, x) : y; }
DEVICE u32 (*const pointers[])(u32, u32) = {steps, tree};
"""

UNSIGNED = ["u8", "u16", "u32", "u32", "u32", "u64"]
TYPES = [*UNSIGNED, "i8", "i16", "i32", "i64"]
EDGES = [0, 1, 2, 3, 7, 31, 32, 64, 127, 128, 255, 0x7FFF, 0x8000, 0xFFFF, 0xFFFFFF, 0x7FFFFFFF, 1 << 31, 0xFFFFFFFF]


class Kernel:
    """Writes one kernel with no undefined behaviour (given `-fwrapv`) and no race."""

    def __init__(self, seed: int) -> None:
        self.name, self.random = f"k{seed}", random.Random(seed)
        self.variables = {f"x{i}": self.random.choice(TYPES) for i in range(5)}
        self.counters: list[str] = []
        self.budget = self.random.randint(6, 24)
        features = (self.random.random() < odds for odds in (0.5, 0.4, 0.2, 0.25))
        self.uses_lds, self.uses_array, self.calls, self.divides = features

    def pick(self, *choices: Callable[[], str] | None) -> str:
        return self.random.choice([choice for choice in choices if choice])()

    def one(self, words: str) -> str:
        return self.random.choice(words.split())

    def leaf(self) -> str:
        constant = f"{self.random.choice(EDGES)}u"
        return self.random.choice([*self.variables, *self.variables, *self.counters, "t", "s0", "s1", constant])

    def value(self, depth: int = 2) -> str:
        if depth == 0:
            return self.leaf()
        ty = self.random.choice(TYPES)
        bits, (real, size, suffix) = int(ty[1:]), self.one("float:32:f double:64:").split(":")

        def a() -> str:
            return f"({ty}){self.value(self.random.randrange(depth))}"

        def dividend() -> str:
            """Clang 22 divides a sign-extended small number in floats even as unsigned, which gives a wrong result."""
            return f"({ty})({a()} + in[1])" if ty in ("u32", "u64") else a()

        def index(mask: int) -> str:
            return f"((u32){self.value(depth - 1)} & {mask})"

        def arithmetic() -> str:
            return f"({ty})({a()} {self.one('+ + - * & | ^')} {a()})"

        return self.pick(
            arithmetic,
            arithmetic,
            arithmetic,
            lambda: f"({ty})({a()} {self.one('<< >>')} {self.random.choice([index(bits - 1), bits // 2, bits - 1])})",
            lambda: f"({ty})({dividend()} {self.one('/ %')} {self.random.choice([3, 10, f'(i32)({index(63)} + 1)'])})",
            (lambda: f"({ty})({dividend()} {self.one('/ %')} divisor({a()}))") if self.divides else None,
            (
                lambda: (
                    f"({ty})__builtin_bit_cast(u{size}, __builtin_sqrt{suffix}(({real})(u32){a()} / ({index(7)} + 1)))"
                )
            )
            if self.divides
            else None,
            lambda: f"({self.condition(depth - 1)} ? {a()} : {a()})",
            lambda: f"{self.one('least most')}({a()}, {a()})",
            lambda: f"__builtin_{self.one('popcountll clzll ctzll bswap64 bitreverse32')}({a()} | 16)",
            lambda: self.pick(lambda: f"in[{index(255)}]", lambda: f"load<{ty}>(in, {index(255)})"),
            lambda: f"({ty})(i32)(({real})(i16){a()} {self.one('+ - *')} ({real})(i8){a()} / ({index(15)} + 1))",
            (lambda: f"array[{index(7)}]") if self.uses_array else None,
            (lambda: self.pick(lambda: f"table[{index(63)}]", lambda: f"load<{ty}>(own, {index(7)})"))
            if self.uses_lds
            else None,
        )

    def condition(self, depth: int = 1) -> str:
        ty = self.random.choice(TYPES)
        return self.pick(
            lambda: f"(({ty}){self.value(depth)} {self.one('< <= > >= !=')} ({ty}){self.leaf()})",
            lambda: f"(({self.value(depth)} & {self.one('1 2 3 6')}) {self.one('== !=')} 0)",
            lambda: f"(({self.one('s0 s1 t')} & {self.one('1 4 32')}) != 0)",
            lambda: f"(t {self.one('< > ==')} {self.one('0 5 31 32 40')})",
            (lambda: f"({self.condition(depth - 1)} {self.one('&& || ^')} {self.condition(0)})") if depth else None,
        )

    def block(self, depth: int) -> str:
        return "{\n" + "".join(self.statement(depth) + "\n" for _ in range(self.random.randint(1, 3))) + "}"

    def loop(self, depth: int) -> str:
        counter = f"i{len(self.counters)}"
        limit = self.pick(lambda: self.one("2 5 (s0&3) (t&3) 9"), lambda: f"((u32){self.value(1)} & 3)")
        self.counters.append(counter)
        body = self.block(depth + 1)
        self.counters.pop()
        return self.pick(
            lambda: f"for (u32 {counter} = 0; {counter} < {limit}; {counter}++) {body}",
            lambda: f"for (i32 {counter} = {limit}; {counter} > -2; {counter} -= 2) {body}",
            lambda: f"{{ u32 {counter} = 0; do {body} while (++{counter} < 4 && {self.condition()}); }}",
        )

    def counted(self) -> str:
        """A small loop with trips enough to be unrolled, by rdna2ptx and not by clang."""
        i, ty, step = f"i{len(self.counters)}", self.one("u32 i32"), self.one("1 1 2 4")
        start, end = (f"({ty})(({self.leaf()} & {mask}) + {self.one('0 0 1')})" for mask in (3, 31))
        heads = [f"{i} = {start}; {i} {self.one('< <=')} {end}; {i} += {step}", f"{i} = {end}; {i} != 0; {i}--"]
        heads += [f"{i} = {end} + 8; {i} {self.one('> >=')} {start} + 4; {i} -= {step}"]
        x = self.random.choice(list(self.variables))
        bodies = [f"{x} = {x} * 3 + in[{i}];", f"{x} ^= {x} + {i};", f"mine[{i} & 7] += {x}++;"]
        return f'_Pragma("nounroll") for ({ty} {self.random.choice(heads)}) {self.random.choice(bodies)}'

    def switch(self, depth: int) -> str:
        labels = [f"case {key}" for key in self.random.sample(range(8), self.random.randint(2, 4))] + ["default"]
        arms = "".join(f"{label}: {self.block(depth + 2)} {self.one('break; break; ;')}\n" for label in labels)
        return f"switch ({self.leaf()} & 7) {{\n{arms}}}"

    def effect(self) -> str:
        target, ty, value = self.random.choice(list(self.variables)), self.random.choice(UNSIGNED), self.value()
        cell = self.random.randrange(4)
        operation = ["add", "xor", "max", "or"][cell]
        return self.pick(
            lambda: f"{target} = {value};",
            lambda: f"{target} {self.one('+= ^= -=')} {value};",
            lambda: f"{target} += {value};",
            lambda: f"{self.one('s0 s1')} += {self.one('1 3 size in[s1&63]')};",
            lambda: f"store<{ty}>(mine, {self.pick(lambda: self.one('0 4 9 16'), self.leaf)} & 23, {value});",
            lambda: f"{target} += mine[{self.leaf()} & 7];",
            lambda: self.pick(
                lambda: f"ATOMIC({operation}, &out[{cell}], (u32){value});",
                lambda: f"{target} ^= ATOMIC({self.one('add sub and min')}, &mine[{cell}], (u32){value});",
            ),
            (lambda: f"array[{self.leaf()} & 7] = {value};") if self.uses_array else None,
            (lambda: f"store<{ty}>(own, {self.leaf()} & 7, {value});") if self.uses_lds else None,
            (lambda: f"ATOMIC({operation}, &totals[{cell}], (u32){value});") if self.uses_lds else None,
            (lambda: f"{target} += {self.one('steps tree pointers[t&1] pointers[s0&1]')}({value}, {self.leaf()});")
            if self.calls
            else None,
        )

    def statement(self, depth: int) -> str:
        self.budget -= 1
        if depth > 3 or self.budget < 0:
            return self.effect()
        leave = "goto done;" if self.uses_lds else self.one("LEAVE; goto~done;").replace("~", " ")
        return self.pick(
            self.effect,
            self.effect,
            lambda: f"if {self.condition()} {self.block(depth + 1)}",
            lambda: f"if {self.condition()} {self.block(depth + 1)} else {self.block(depth + 1)}",
            (lambda: self.loop(depth)) if len(self.counters) < 3 else None,
            self.counted if self.random.random() < 0.5 else None,
            (lambda: self.switch(depth)) if depth < 2 and self.random.random() < 0.5 else None,
            (lambda: f"if {self.condition()} {self.one('break continue')};") if self.counters else None,
            (lambda: f"if {self.condition()} {{ {self.effect()} {leave} }}") if depth else None,
        )

    def source(self) -> str:
        starts = (
            f"{ty} {name} = load<{ty}>(in, 8 * t + {8 * i});" for i, (name, ty) in enumerate(self.variables.items())
        )
        ends = (f"mine[{8 + i}] = (u64){name} ^ (u64){name} >> 32;" for i, name in enumerate(self.variables))
        body = ""
        while self.budget > 0:
            body += self.statement(0) + "\n"
        lds, array = self.uses_lds, self.uses_array
        return f"""
KERNEL({self.name}) {{
GROUP
{"SHARED u32 table[64], totals[4], slots[128][4];" * lds}
{"ITEMS { for (u32 i = t; i < 64; i += size) table[i] = in[i + group]; if (t < 4) totals[t] = 0; } BARRIER();" * lds}
ITEMS {{ {{
u32 *mine = out + {COUNTERS} + {WORDS} * (group * size + t), s0 = in[group], s1 = in[2] + size;
{" ".join(starts)}
{"u32 *own = slots[t]; for (u32 i = 0; i < 4; i++) own[i] = t + i;" * lds}
{f"{self.random.choice(TYPES)} array[8]; for (u32 i = 0; i < 8; i++) array[i] = t * i;" * array}
{body}done: {" ".join(ends)} mine[13] = s0 ^ s1;
{"mine[14] = own[0] + own[1] + own[2] + own[3];" * lds} {"mine[15] = array[t & 7];" * array}
}} next:; }}
{"BARRIER(); ITEMS { if (t < 4) ATOMIC(add, &out[4 + t], totals[t]); }" * lds}
}}
"""


def on_host(library: ctypes.CDLL, kernel: str, data: Words, block: int) -> Words:
    out = np.zeros(COUNTERS + WORDS * GRID * block, np.uint32)
    for group in range(GRID):
        library[kernel](ctypes.c_void_p(data.ctypes.data), ctypes.c_void_p(out.ctypes.data), block, group)
    return out


def check_batch(folder: Path, batch: Batch) -> None:
    level, wave = BUILDS[batch.build]
    source = folder / f"c{batch.seeds[0]}{level}-w{wave}.cpp"
    source.write_text(PRELUDE + "".join(Kernel(seed).source() for seed in batch.seeds))
    host = source.with_suffix(".so")
    common = ["clang-22", "-std=c++20", "-w", "-fwrapv", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-math-errno"]
    run(*common, "-shared", "-fPIC", "-nostdlib", "-fuse-ld=lld-22", source, "-o", host)
    library = ctypes.CDLL(os.fspath(host))

    def check(code: Path, seed: int) -> None:
        data, block = np.random.default_rng(seed).integers(0, 1 << 32, 256, np.uint32), BLOCKS[seed % len(BLOCKS)]
        data[3::7] = np.resize(EDGES, len(data[3::7]))
        agree(code, seed, GRID, block, data, on_host(library, f"k{seed}", data, block))

    def check_target(target: str) -> None:
        code = folder / f"{source.stem}-{target}.co"
        device = ["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpulib", "-nogpuinc", level]
        device += [f"--offload-arch={target}", f"-m{'no-' * (wave == 32)}wavefrontsize64"]
        run(*common, *device, source, "-o", code)
        each(lambda seed: check(code, seed), batch.seeds, workers=1)

    each(check_target, batch.targets, workers=1)


def check_fuzz(folder: Path) -> None:
    """Random C kernels give the host's results. FUZZ_COUNT, FUZZ_SEED and FUZZ_ARCH run more, or others."""
    each(lambda batch: check_batch(folder, batch), batches(44, len(BUILDS)))
