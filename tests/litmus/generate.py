"""Generates litmus kernels from a seed, compiles them with clang, and writes them with their allowed outcomes.

A kernel has two to four roles. Each role is a wave, of one workgroup or of its own, and each lane of the roles runs one
instance of the test on four locations. The allowed outcomes are those of the C++ memory model.
"""

import argparse
import gzip
import itertools
import json
import random
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
KERNELS_PER_BUILD = 10
TARGETS = ["gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1200"]
LEVELS = ["-O0", "-O1", "-O2", "-O3", "-Os"]
FENCE_SCOPES = {"WORKGROUP": "workgroup", "AGENT": "agent", "SYSTEM": ""}
HEADER = """
typedef unsigned u32;
#define INLINE static inline __attribute__((device, always_inline))
INLINE u32 *hide_space(u32 *pointer) { asm volatile("" : "+v"(pointer)); return pointer; }
INLINE void meet() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
"""


@dataclass
class Test:
    roles: list[str]
    allowed: list[tuple[int, ...]]
    lane_count: int = 64
    waves_per_role: int = 1


@dataclass
class Dialect:
    """Writes the operations of one kernel. `order` is acq_rel, seq_cst, fence or volatile."""

    choices: random.Random
    scope: str
    order: str

    def call_atomic(self, operation: str, location: str, order: str, operand: str = "") -> str:
        operands = f"{location}, {operand}" if operand else location
        return f"__hip_atomic_{operation}({operands}, __ATOMIC_{order}, __HIP_MEMORY_SCOPE_{self.scope})"

    def get_order(self, order: str) -> str:
        return {"acq_rel": order, "seq_cst": "SEQ_CST"}.get(self.order, "RELAXED")

    def emit_fence(self, order: str) -> str:
        fence = f'__builtin_amdgcn_fence(__ATOMIC_{order}, "{FENCE_SCOPES[self.scope]}");'
        return fence if self.order == "fence" else ""

    def emit_write(self, location: str, order: str = "RELAXED") -> str:
        """Changes a location from 0 to 1. A result that is kept is 0, and later writes may depend on it."""
        if self.order == "volatile":
            return f"*(volatile u32 *){location} = 1;"
        operation = self.choices.choice(["store", "store", "exchange", "fetch_add"])
        value = self.choices.choice(["1u", "1u", "1u + kept"])
        keeps_result = operation != "store" and self.choices.random() < 0.6
        return f"{'kept |= ' * keeps_result}{self.call_atomic(operation, location, order, value)};"

    def emit_read(self, location: str, order: str = "RELAXED") -> str:
        if self.order == "volatile":
            return f"*(volatile u32 *){location}"
        if self.choices.random() < 0.75:
            return self.call_atomic("load", location, order)
        return self.call_atomic("fetch_or", location, order, "zero")

    def emit_data_write(self, location: str) -> str:
        is_plain = self.order != "volatile" and self.choices.random() < 0.6
        return f"*{location} = 1;" if is_plain else self.emit_write(location)

    def emit_data_read(self, location: str) -> str:
        is_plain = self.order != "volatile" and self.choices.random() < 0.7
        return f"*{location}" if is_plain else self.emit_read(location)

    def emit_release(self, location: str) -> str:
        return self.emit_fence("RELEASE") + self.emit_write(location, self.get_order("RELEASE"))

    def emit_acquire(self, result: str, location: str) -> str:
        return f"u32 {result} = {self.emit_read(location, self.get_order('ACQUIRE'))};{self.emit_fence('ACQUIRE')}"

    def emit_wait(self, location: str) -> str:
        return f"while (!{self.emit_read(location, self.get_order('ACQUIRE'))});{self.emit_fence('ACQUIRE')}"


def allow_all_but(forbidden: tuple[int, ...]) -> list[tuple[int, ...]]:
    return [outcome for outcome in itertools.product([0, 1], repeat=len(forbidden)) if outcome != forbidden]


def create_message_passing(d: Dialect) -> Test:
    writer = d.emit_data_write("a") + d.emit_data_write("b") + d.emit_release("flag")
    return Test([writer, f"{d.emit_wait('flag')} R(0) = {d.emit_data_read('a')} + {d.emit_data_read('b')};"], [(2,)])


def create_message_passing_without_loop(d: Dialect) -> Test:
    reader = f"{d.emit_acquire('first', 'flag')} u32 second = {d.emit_read('a')}; R(0) = first; R(1) = second;"
    return Test([d.emit_write("a") + d.emit_release("flag"), reader], allow_all_but((1, 0)))


def create_release_after_load(d: Dialect) -> Test:
    reader = f"u32 old = {d.emit_data_read('a')}; {d.emit_release('flag')} R(0) = old;"
    return Test([reader, d.emit_wait("flag") + d.emit_data_write("a")], [(0,)])


def create_load_buffering(d: Dialect) -> Test:
    first = f"u32 old = {d.emit_read('a')}; {d.emit_release('flag')} R(0) = old;"
    return Test([first, f"{d.emit_acquire('old', 'flag')} {d.emit_write('a')} R(1) = old;"], allow_all_but((1, 1)))


def create_store_buffering(d: Dialect) -> Test:
    order = d.get_order("SEQ_CST")
    roles = [
        f"{d.emit_write(own, order)}{d.emit_fence('SEQ_CST')} R({index}) = {d.emit_read(other, order)};"
        for index, (own, other) in enumerate([("a", "flag"), ("flag", "a")])
    ]
    return Test(roles, allow_all_but((0, 0)))


def create_independent_reads(d: Dialect) -> Test:
    order = d.get_order("SEQ_CST")
    readers = [
        f"u32 first = {d.emit_read(x, order)};{d.emit_fence('SEQ_CST')} u32 second = {d.emit_read(y, order)};"
        f"R({index}) = first; R({index + 1}) = second;"
        for index, x, y in [(0, "a", "flag"), (2, "flag", "a")]
    ]
    return Test([d.emit_write("a", order), d.emit_write("flag", order), *readers], allow_all_but((1, 0, 1, 0)))


def create_lock(d: Dialect) -> Test:
    """Only one lane takes part, because a lane that has a lock would wait for the other lanes of its wave."""
    acquire = f"while ({d.call_atomic('exchange', 'flag', d.get_order('ACQUIRE'), '1u')});{d.emit_fence('ACQUIRE')}"
    release = f"{d.emit_fence('RELEASE')}{d.call_atomic('store', 'flag', d.get_order('RELEASE'), '0u')};"
    roles = [f"if (lane == 0) {{ {acquire} u32 old = (*a)++; {release} R({index}) = old; }}" for index in range(3)]
    return Test(roles, list(itertools.permutations(range(3))), lane_count=1)


def create_last_arrival(d: Dialect) -> Test:
    arrive = f"u32 earlier = {d.call_atomic('fetch_add', 'flag', d.get_order('ACQ_REL'), '1u')};"
    total = f"if (earlier == 2) {{ {d.emit_fence('ACQUIRE')} R(0) = *a + *b + *c; }}"
    return Test([d.emit_data_write(own) + d.emit_fence("RELEASE") + arrive + total for own in "abc"], [(3,)])


def create_release_by_other_wave(d: Dialect) -> Test:
    """One wave accesses the data, and another of its workgroup releases the flag."""
    local = Dialect(d.choices, "WORKGROUP", d.order)
    reads_first = d.choices.random() < 0.3
    access = f"old = {d.emit_data_read('a')};" if reads_first else d.emit_data_write("a")
    release, link = d.emit_release("flag"), d.choices.choice(["(&lds[0][lane])", "c"])
    body = d.choices.choice(
        [
            f"if (wave == 0) {{ {access} }} meet(); if (wave == 1) {{ {release} }}",
            f"if (wave == 0) {{ {access} meet(); }} else {{ meet(); {release} }}",
            f"if (wave == 0) {{ {access} {local.emit_release(link)} }} else {{ {local.emit_wait(link)} {release} }}",
        ]
    )
    other = d.emit_data_write("a") if reads_first else f"R(1) = {d.emit_data_read('a')};"
    roles = [f"u32 old = 0; {body} if (wave == 0) R(0) = old;", f"if (wave == 0) {{ {d.emit_wait('flag')} {other} }}"]
    return Test(roles, [(0,) if reads_first else (0, 1)], waves_per_role=2)


ANY_ORDER = ["acq_rel", "seq_cst", "fence"]
SEQUENTIAL = ["seq_cst", "fence", "volatile"]
PATTERNS = [
    (create_message_passing, [*ANY_ORDER, "volatile"]),
    (create_message_passing_without_loop, [*ANY_ORDER, "volatile"]),
    (create_release_after_load, [*ANY_ORDER, "volatile"]),
    (create_load_buffering, [*ANY_ORDER, "volatile"]),
    (create_store_buffering, SEQUENTIAL),
    (create_independent_reads, SEQUENTIAL),
    (create_lock, ANY_ORDER),
    (create_last_arrival, ANY_ORDER),
    (create_release_by_other_wave, ANY_ORDER),
]


def create_kernel(choices: random.Random, name: str, wave_size: int) -> dict[str, object]:
    create_test, orders = choices.choice(PATTERNS)
    scopes = ["AGENT", "SYSTEM"] + ["WORKGROUP"] * 2 * (create_test is not create_release_by_other_wave)
    scope, order = choices.choice(scopes), choices.choice(orders)
    # Volatile orders nothing between two address spaces.
    data_space, other_space = (choices.choice(["lds", "global"]) if scope == "WORKGROUP" else "global" for _ in "ab")
    flag_space, is_flat = data_space if order == "volatile" else other_space, choices.random() < 0.2
    test = create_test(Dialect(choices, scope, order))
    choices.shuffle(test.roles)

    def declare(index: int, location: str) -> str:
        space = flag_space if location == "flag" else data_space
        address = f"&lds[{index}][lane]" if space == "lds" else f"memory + (group * 4 + {index}) * 64 + lane"
        return f"u32 *{location} = {f'hide_space({address})' if is_flat else address};"

    role_count, in_one_group = len(test.roles), scope == "WORKGROUP"
    wave = choices.choice(["thread / WAVE", "__builtin_amdgcn_readfirstlane(thread / WAVE)"])
    identify = (
        "role = wave, group = block" if in_one_group else f"role = block % {role_count}, group = block / {role_count}"
    )
    roles = " else ".join(f"if (role == {index}) {{\n        {body}\n    }}" for index, body in enumerate(test.roles))
    uses_lds = "lds" in (data_space, flag_space) or "lds[" in roles
    source = f"""
extern "C" __attribute__((global)) void {name}(u32 *memory, u32 *results, u32 zero) {{
    __attribute__((shared)) u32 lds[4][64];
    u32 thread = __builtin_amdgcn_workitem_id_x(), block = __builtin_amdgcn_workgroup_id_x();
    u32 lane = thread % WAVE, wave = {wave}, {identify}, kept = 0;
    {"if (wave == 0) for (u32 i = 0; i < 4; i++) lds[i][lane] = 0; meet();" * uses_lds}
    {" ".join(declare(index, location) for index, location in enumerate(["a", "b", "c", "flag"]))}
    {roles}
    if (kept) R(0) = ~0u;
}}"""
    spaces = f"{'flat ' * is_flat}{data_space} data and {flag_space} flag"
    return {
        "name": name,
        "description": f"{create_test.__name__.removeprefix('create_')}, {order} at {scope.lower()} scope, {spaces}",
        "source": source,
        "blocks_per_group": 1 if in_one_group else role_count,
        "block": wave_size * (role_count if in_one_group else test.waves_per_role),
        "lane_count": min(test.lane_count, wave_size),
        "reaches_host": scope == "SYSTEM",
        "allowed": test.allowed,
    }


def create_build(seed: int) -> str:
    choices = random.Random(seed)
    wave_size = choices.choice([32, 32, 64])
    flags = [f"--offload-arch={TARGETS[seed % len(TARGETS)]}", choices.choice(LEVELS)]
    flags += ["-mwavefrontsize64"] * (wave_size == 64) + ["-mcumode"] * (choices.random() < 0.4)
    kernels = [create_kernel(choices, f"litmus_{seed}_{index}", wave_size) for index in range(KERNELS_PER_BUILD)]
    macros = f"#define WAVE {wave_size}\n#define R(slot) results[(group * 64 + lane) * 4 + slot]"
    source = HEADER + macros + "".join(str(kernel["source"]) for kernel in kernels)
    device_only = ["--offload-device-only", "--no-gpu-bundle-output", "-nogpulib", "-nogpuinc", "-fuse-cuid=none"]
    command = ["clang-22", "-w", "-x", "hip", *device_only, *flags, "-", "-o", "-"]
    code = subprocess.run(command, input=source.encode(), stdout=subprocess.PIPE, check=True).stdout
    return json.dumps({"flags": " ".join(flags), "code": code.hex(), "kernels": kernels}) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first build")
    parser.add_argument("--count", type=int, default=250, help="the number of kernels")
    parser.add_argument("--output", type=Path, default=HERE / "cases.jsonl.gz")
    options = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        lines = pool.map(create_build, range(options.seed, options.seed + -(-options.count // KERNELS_PER_BUILD)))
        options.output.write_bytes(gzip.compress("".join(lines).encode(), mtime=0))


if __name__ == "__main__":
    main()
