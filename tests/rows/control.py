"""Branches, modes, traps and hints, modelled on the manual."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

from case import (
    ALL,
    BEFORE12,
    DYNAMIC_VGPRS,
    GFX11,
    GFX11_UP,
    GROUP_SIZE,
    GROUP_Y,
    RDNA1,
    RDNA2,
    RDNA4,
    WAIT,
    WGP_MODE,
    Case,
    Row,
    edges,
    noise,
    ones,
    table,
)
from floats import float_edges, flushed, pattern, value
from memory import descriptor

# None of these changes a register or memory. AMDGPUUsage gives trap 3 to the debugger, without which the wave goes on.
HINTS = """buffer_gl0_inv; buffer_gl1_inv; ds_nop; global_inv scope:SCOPE_DEV; global_wb scope:SCOPE_SYS; global_wbinv;
    s_atc_probe 7, s[2:3], 0; s_atc_probe_buffer 7, s[20:23], 0; s_buffer_prefetch_data s[20:23], 0, s0, 1; s_clause 1;
    s_dcache_discard s[2:3], 0; s_dcache_discard_x2 s[2:3], 0; s_dcache_inv; s_dcache_wb; s_decperflevel 1; s_delay_alu 1;
    s_gl1_inv; s_icache_inv; s_incperflevel 1; s_inst_prefetch 3; s_nop 15; s_prefetch_data s[2:3], 0, s0, 1;
    s_prefetch_data_pc_rel 0, s0, 1; s_prefetch_inst s[2:3], 0, s0, 1; s_prefetch_inst_pc_rel 0, s0, 1;
    s_set_inst_prefetch_distance 3; s_sethalt 0; s_setkill 0; s_setprio 3; s_sleep 1; s_sleep_var s0; s_trap 3; s_ttracedata;
    s_ttracedata_imm 1; s_version 4; s_wait_bvhcnt 0; s_wait_dscnt 0; s_wait_event 0; s_wait_expcnt 0; s_wait_idle;
    s_wait_kmcnt 0; s_wait_loadcnt 0; s_wait_loadcnt_dscnt 0; s_wait_samplecnt 0; s_wait_storecnt 0;
    s_wait_storecnt_dscnt 0; s_waitcnt 0; s_waitcnt_depctr 0; s_waitcnt_expcnt null, 0; s_waitcnt_lgkmcnt null, 0;
    s_waitcnt_vmcnt null, 0; s_waitcnt_vscnt null, 0; s_wakeup; v_clrexcp; v_nop; v_pipeflush"""
# Each of these stops a wave for a trap handler or a debugger, and there is neither.
# LLVM has the last three, but RDNA4 does not.
TRAPS = """s_trap 2; s_sethalt 1; s_sendmsg sendmsg(MSG_INTERRUPT); s_sendmsghalt sendmsg(MSG_INTERRUPT); s_code_end;
    s_rfe_b64 s[2:3]; v_illegal; s_barrier_init m0; s_barrier_join m0; s_barrier_leave"""
# Whether each is taken, from SCC, VCC and EXEC. No debugger is attached.
BRANCHES: dict[str, Callable[[int, int, int], bool]] = {
    "s_branch": lambda s, v, e: True,
    "s_cbranch_scc0": lambda s, v, e: s == 0,
    "s_cbranch_scc1": lambda s, v, e: s == 1,
    "s_cbranch_vccz": lambda s, v, e: v == 0,
    "s_cbranch_vccnz": lambda s, v, e: v != 0,
    "s_cbranch_execz": lambda s, v, e: e == 0,
    "s_cbranch_execnz": lambda s, v, e: e != 0,
    **{f"s_cbranch_cdbg{who}": lambda s, v, e: False for who in ("sys", "user", "sys_or_user", "sys_and_user")},
}


def branch(name: str) -> Case:
    rows = table(lambda s, v, e: int(BRANCHES[name](s, v, e)), [0, 1], [0, 1, 1 << 31], [0, 1, 1 << 31])
    return Case(name, f"s_mov_b32 s4, 1; {name} 1f; s_mov_b32 s4, 0; 1:", "scc vcc_lo exec_lo", "s4", rows, True)


def jumps() -> Iterator[Case]:
    """Each piece of code that runs leaves its own mark on s8."""
    target = "s_getpc_b64 s[4:5]; 0: s_add_u32 s4, s4, 1f-0b; s_addc_u32 s5, s5, 0;"
    callee = "s_add_u32 s8, s8, 1; s_branch 2f; 1: s_lshl_b32 s8, s8, 1; s_setpc_b64 s[6:7]; 2:"
    for name, asm, model in [
        ("s_getpc_b64", "s_getpc_b64 s[4:5]; s_getpc_b64 s[6:7]; s_sub_u32 s4, s6, s4; s_add_u32 s8, s8, s4", (1, 4)),
        ("s_setpc_b64", f"{target} s_setpc_b64 s[4:5]; s_add_u32 s8, s8, 1; 1: s_lshl_b32 s8, s8, 1", (2, 0)),
        ("s_swappc_b64", f"{target} s_swappc_b64 s[6:7], s[4:5]; {callee}", (2, 1)),
        ("s_call_b64", f"s_call_b64 s[6:7], 1f; {callee}", (2, 1)),
    ]:
        yield Case(name, asm, "s8", "s8", [([x], [x * model[0] + model[1]]) for x in edges(32)], True)


def subvector(low: int, high: int) -> list[int]:
    """A pass for each half that has lanes, which sees that half alone, and EXEC as it was afterwards."""
    return [bool(low) + bool(high), low, high, 0, low, high]


def rounded(a: int, b: int, mode: int) -> int:
    """a + b toward +infinity (1), -infinity (2) or zero (3)."""
    exact = Fraction(value(a, 32)) + Fraction(value(b, 32))
    nearest = pattern(float(exact), 32)
    excess = abs(Fraction(value(nearest, 32))) - abs(exact)
    return nearest + (excess < 0) if mode == (1 if exact > 0 else 2) else nearest - (excess > 0)


def modes() -> Iterator[Case]:
    large, small = ([pattern(x, 32) for x in xs] for xs in ((1, -1, math.pi, 2**24), (2**-30, -(2**-30), 0.1, -0.75)))
    for mode in (1, 2, 3):
        rows: list[Row] = [([a, b], [rounded(a, b, mode)]) for a in large for b in small]
        for name, asm in [
            ("s_round_mode", f"s_round_mode {mode}"),
            ("s_setreg_imm32_b32", f"s_setreg_imm32_b32 hwreg(1, 0, 2), {mode}"),
            ("s_setreg_b32", f"s_mov_b32 s4, {mode | 0xF0}; s_setreg_b32 hwreg(1, 0, 2), s4"),
        ]:
            yield Case(name, f"{asm}; v_add_f32 v4, v8, v12", "v8 v12", "v4", rows)
    rows = table(lambda a: [pattern(2 * value(x, 32), 32) for x in (flushed(a, 32), a)], float_edges(32))
    asm = "s_denorm_mode 12; v_add_f32 v4, v8, v8; s_denorm_mode 15; v_add_f32 v5, v8, v8"
    yield Case("s_denorm_mode", asm, "v8", "v4 v5", rows, rule={"as": "f32"})
    asm = "s_round_mode 9; s_getreg_b32 s4, hwreg(1, 0, 10); s_getreg_b32 s5, hwreg(1, 2, 3)"
    yield Case("s_getreg_b32", asm, "", "s4 s5", [([], [0x3F9, 6])], True, BEFORE12)
    yield Case("s_getreg_b32", asm, "", "s4 s5", [([], [0xF9, 6])], True, RDNA4)


def waves() -> Iterator[Case]:
    values = noise(32, 64)
    asm = f"""v_lshlrev_b32 v20, 2, v0; ds_write_b32 v20, v8; {WAIT}; s_barrier; v_xor_b32 v20, 252, v20;
        ds_read_b32 v4, v20; {WAIT}"""
    rows: list[Row] = [([values[i]], [values[63 - i]]) for i in range(64)]
    yield Case("s_barrier", asm, "v8", "v4", rows, block=64, lds=512)
    # A wave may work between its signal and its wait.
    for name in ("s_barrier_signal", "s_barrier_wait"):
        apart = asm.replace(
            "s_barrier; v_xor_b32 v20, 252, v20;", "s_barrier_signal -1; v_xor_b32 v20, 252, v20; s_barrier_wait -1;"
        )
        yield Case(name, apart, "v8", "v4", rows, block=64, lds=512)
    # Any wave may be the first to signal, but only one is, even if another has ended.
    name = "s_barrier_signal_isfirst"
    leave = "v_cmp_gt_u32 vcc_lo, 32, v0; s_cbranch_vccz 1f; v_mov_b32 v4, 1; global_store_dword v1, v4, s[2:3]; s_endpgm; 1:;"
    asm = f"""v_mov_b32 v20, 0; ds_write_b32 v20, v20; {WAIT}; {name} -1; s_cselect_b32 s4, 1, 0; s_barrier_wait -1;
        v_mov_b32 v5, s4; ds_add_u32 v20, v5; {WAIT}; s_barrier_signal -1; s_barrier_wait -1; ds_read_b32 v4, v20;
        {WAIT}; v_lshrrev_b32 v4, 5, v4"""
    yield from (Case(name, start + asm, "", "v4", [([], [1])], block=128, lds=512) for start in ("", leave))
    # Only one wave asks, and in a workgroup of one wave it is no instruction.
    asm = f"""v_cmp_gt_u32 vcc_lo, 32, v0; s_cbranch_vccz 1f; {name} -1; s_branch 2f; 1: s_barrier_signal -1;
        2: s_barrier_wait -1; s_barrier_signal -1; s_barrier_wait -1"""
    yield Case(name, asm, "v8", "v8", [([7], [7])], block=96)
    yield Case(name, f"{name} -1; s_barrier_wait -1", "scc", "scc", [([0], [0]), ([1], [1])], True)
    name = "s_get_barrier_state"
    yield Case(name, f"{name} s4, -1; {WAIT}; v_mov_b32 v4, s4", "", "v4", [([], [3 << 4 | 1])], block=96)
    yield Case("s_alloc_vgpr", "s_alloc_vgpr s8", "s8 scc", "scc", [([256, 0], [1]), ([257, 1], [0])], True)
    name, rows = "s_get_waveid_in_workgroup", [([], [i // 32]) for i in range(64)]
    yield Case(name, f"{name} s4; {WAIT}; v_mov_b32 v4, s4", "", "v4", rows, block=64)
    asm = """s_mov_b64 s[8:9], 0; s_mov_b64 s[10:11], 0; s_subvector_loop_begin s4, 2f;
        1: s_add_u32 s8, s8, 1; s_or_b32 s9, s9, exec_lo; s_or_b32 s10, s10, exec_hi;
        s_min_u32 s5, exec_lo, exec_hi; s_or_b32 s11, s11, s5; s_subvector_loop_end s4, 1b; 2:"""
    rows = table(subvector, [0, 1, ones(32)], [0, 1 << 31, ones(32)])
    for name in ("s_subvector_loop_begin", "s_subvector_loop_end"):
        yield Case(name, asm, "exec_lo exec_hi", "s8 s9 s10 s11 exec_lo exec_hi", rows, True, wave=64)


def launch() -> Iterator[Case]:
    """What a wave is told of its workgroup, and how many VGPRs it may have."""
    for block in (32, 64):
        asm = "s_getreg_b32 s4, hwreg(2, 11, 1); v_mov_b32 v4, s4"
        yield Case("s_getreg_b32", asm, "", "v4", [([], [int(block > 32)])], block=block)
    for targets, first, index in ((RDNA1, 1 << 31, 0), (RDNA2 + GFX11, 1 << 31, 1 << 20), (RDNA4, 0, 0)):
        rows: list[Row] = [([], [2 | (index | 1 << 6 if i >= 32 else first)]) for i in range(64)]
        yield Case("v_mov_b32", "v_mov_b32 v4, s1", "", "v4", rows, targets=targets, block=64, rsrc2=GROUP_SIZE)
    for rsrc2 in (0, GROUP_Y):
        rows = [([], [bool(rsrc2) << 30 | i // 32 << 25]) for i in range(64)]
        yield Case("v_mov_b32", "v_mov_b32 v4, ttmp8", "", "v4", rows, targets=RDNA4, block=64, rsrc2=rsrc2)
    asm = "s_alloc_vgpr 128; s_mov_b32 m0, 100; v_movreld_b32 v8, v8; v_movrels_b32 v4, v8"
    yield Case("s_alloc_vgpr", asm, "v8", "v4", table(lambda a: a, edges(32)), rsrc2=DYNAMIC_VGPRS)


def multiprocessor_ids() -> Iterator[Case]:
    """HIP's `__smid` joins these fields, first to last. The executor puts workgroup i on multiprocessor i mod 64."""
    wgp = [(23, 18, 2), (23, 16, 1), (23, 10, 4)]
    rows: list[Row] = [([], [i % 64]) for i in range(70)]
    for targets, rsrc1, fields in [
        (BEFORE12, WGP_MODE, [(4, 13, 2), (4, 8, 4)]),
        (ALL, WGP_MODE, wgp),
        (ALL, 0, [*wgp, (23, 8, 1)]),
    ]:
        asm = "s_mov_b32 s4, 0"
        for register, first, size in fields:
            asm += (
                f"; s_getreg_b32 s5, hwreg({register}, {first}, {size}); s_lshl_b32 s4, s4, {size}; s_or_b32 s4, s4, s5"
            )
        yield Case("s_getreg_b32", asm, "", "s4", rows, True, targets, rsrc1=rsrc1)


def cases() -> Iterator[Case]:
    yield from (*map(branch, BRANCHES), *jumps(), *modes(), *waves(), *launch(), *multiprocessor_ids())
    unchanged = table(lambda a, scc: [a, a, scc], edges(32)[3:5], [0, 1])
    for hint in HINTS.split(";"):
        asm = f"v_mov_b32 v0, s0; {descriptor() * ('s[20' in hint)} {hint}; v_readfirstlane_b32 s4, v0"
        yield Case(hint.split()[0], asm, "s0 scc", "s0 s4 scc", unchanged, True)
    for trap in TRAPS.split(";"):
        yield Case(trap.split()[0], trap, "s8", "", [([0], [])], True, traps=True)
    for name in ("s_endpgm", "s_endpgm_saved", "s_endpgm_ordered_ps_done"):
        asm = f"global_store_dword v1, v8, s[2:3]; {name}; global_store_dword v1, v0, s[2:3]"
        yield Case(name, asm, "cell v8", "cell", table(lambda _, a: a, [7], edges(32)))
    asm = "global_store_dword v1, v8, s[2:3]; s_sendmsg sendmsg(MSG_DEALLOC_VGPRS); s_endpgm"
    yield Case("s_sendmsg", asm, "cell v8", "cell", table(lambda _, a: a, [7], edges(32)), targets=GFX11_UP)
    # A clock's value is open, but it overwrites both words and does not run backwards.
    time = ", sendmsg(MSG_RTN_GET_REALTIME)"
    asm = f"s_sendmsg_rtn_b32 s4{time}; {WAIT}; s_sendmsg_rtn_b32 s5{time}; {WAIT}; s_sub_u32 s4, s5, s4; s_cmp_ge_i32 s4, 0"
    yield Case("s_sendmsg_rtn_b32", asm, "s4 s5", "scc", [([1, 0], [1])], True)
    for name, which in (("s_memtime", ""), ("s_memrealtime", ""), ("s_sendmsg_rtn_b64", time)):
        asm = f"""{name} s[4:5]{which}; {WAIT}; {name} s[6:7]{which}; {WAIT}; s_sub_u32 s8, s6, s4; s_subb_u32 s8, s7, s5;
            s_cselect_b32 s8, 1, 0; s_cmp_eq_u32 s5, -1"""
        yield Case(name, asm, "s[4:5] s[6:7]", "s8 scc", [([-1, 0], [0, 0])], True)
