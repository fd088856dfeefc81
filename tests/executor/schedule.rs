//! Each freedom of a schedule: a racy program that some seed exposes, beside its repair, which none does.

use rdna2ptx::device::Cpu;

use crate::harness::{Kernel, kernel};

/// Checks a program that gives `expected` with no schedule, but not under every seed.
#[track_caller]
fn is_exposed(racy: Kernel<'_>, count: u32, expected: impl Fn(u32) -> u32) {
    let expected: Vec<u32> = (0..count).map(expected).collect();
    assert!(racy.run().starts_with(&expected));
    assert!(racy.scheduled().any(|words| !words.unwrap().starts_with(&expected)));
}

/// Neighbours swap values through shared memory.
fn swap(qualifier: &str, between: &str, distance: u32) -> String {
    format!(
        ".shared .u32 s[64]; mov.u32 %r0, s; mad.lo.u32 %r1, %t, 4, %r0; xor.b32 %r2, %t, {distance};
        mad.lo.u32 %r2, %r2, 4, %r0; st{qualifier}.shared.u32 [%r1], %t; {between}
        ld{qualifier}.shared.u32 %r3, [%r2]; st.u32 [%mine], %r3;"
    )
}

#[test]
fn threads_of_a_warp_drift_apart() {
    is_exposed(kernel(32, &swap(".volatile", "", 1)), 32, |t| t ^ 1);
    kernel(32, &swap("", "bar.warp.sync -1;", 1)).each(|t| t ^ 1);
    kernel(64, &swap("", "bar.sync 0;", 32)).each(|t| t ^ 32);
}

#[test]
fn a_vote_does_not_order_memory() {
    is_exposed(kernel(32, &swap("", "vote.sync.any.pred %p0, 1, -1;", 1)), 32, |t| t ^ 1);
}

#[test]
fn a_message_between_blocks_needs_a_device_fence_on_each_side() {
    let message = |release: &str, acquire: &str| {
        format!(
            "setp.eq.u32 %p0, %b, 0; @%p0 bra READ; st.u32 [%out+8], 7; {release} st.volatile.u32 [%out+4], 1; ret;
            READ: ld.volatile.u32 %r0, [%out+4]; setp.eq.u32 %p0, %r0, 0; @%p0 bra READ;
            {acquire} ld.u32 %r0, [%out+8]; st.u32 [%out], %r0;"
        )
    };
    let fence = "fence.acq_rel.gpu;";
    for (release, acquire) in [("", fence), (fence, ""), ("membar.cta;", fence), (fence, "bar.sync 0;")] {
        is_exposed(Kernel { grid: [2, 1, 1], ..kernel(1, &message(release, acquire)) }, 1, |_| 7);
    }
    Kernel { grid: [2, 1, 1], ..kernel(1, &message(fence, "membar.gl;")) }.gives(1, |_| 7);
}

/// Two blocks of one thread, which run `first` and `second`.
fn join_blocks(first: &str, second: &str) -> String {
    format!("setp.eq.u32 %p0, %b, 1; @%p0 bra SECOND; {first} ret; SECOND: {second}")
}

fn find_outcome(body: &str, create_executor: fn(u64) -> Cpu, outcome: &[u32]) -> bool {
    let kernel = Kernel { grid: [2, 1, 1], ..kernel(1, body) };
    (0..64).any(|seed| kernel.launch(create_executor(seed)).unwrap().0.starts_with(outcome))
}

const WAIT: &str = "WAIT: ld.volatile.u32 %r0, [%out+8]; setp.eq.u32 %p0, %r0, 0; @%p0 bra WAIT; fence.acq_rel.gpu;";

#[test]
fn a_store_passes_a_load_that_it_does_not_depend_on() {
    for (between, flag, passes) in
        [("", "1", true), ("membar.cta;", "1", false), ("add.u32 %r1, %r0, 1;", "%r1", false)]
    {
        let reader =
            format!("ld.global.u32 %r0, [%out+12]; {between} st.volatile.u32 [%out+8], {flag}; st.u32 [%out], %r0;");
        let body = join_blocks(&reader, &format!("{WAIT} st.volatile.u32 [%out+12], 7;"));
        assert_eq!(find_outcome(&body, Cpu::with_schedule, &[7]), passes, "{reader}");
    }
}

#[test]
fn a_load_passes_a_store_unless_the_fence_is_sequential() {
    for (fence, passes) in [("fence.acq_rel.gpu", true), ("fence.sc.cta", true), ("fence.sc.gpu", false)] {
        let [first, second] = [(8, 12), (12, 8)].map(|(own, other)| {
            format!(
                "st.volatile.u32 [%out+{own}], 1; {fence}; ld.volatile.u32 %r0, [%out+{other}]; st.u32 [%mine], %r0;"
            )
        });
        assert_eq!(find_outcome(&join_blocks(&first, &second), Cpu::with_schedule, &[0, 0]), passes, "{fence}");
    }
}

#[test]
fn only_system_scope_reaches_a_polling_host() {
    let create_executor = |seed| Cpu::with_schedule(seed).with_polling_host();
    for (scope, fails) in [("gpu", true), ("sys", false)] {
        let writer = format!("st.u32 [%out+12], 7; fence.acq_rel.{scope}; st.volatile.u32 [%out+8], 1;");
        let body = join_blocks(&writer, &format!("{WAIT} ld.u32 %r0, [%out+12]; st.u32 [%out], %r0;"));
        assert_eq!(find_outcome(&body, create_executor, &[0]), fails, "fence of scope {scope}");
        let add = format!("atom.{scope}.add.u32 %r0, [%out], 1;");
        assert_eq!(find_outcome(&join_blocks(&add, &add), create_executor, &[1]), fails, "atomic of scope {scope}");
    }
}

#[test]
fn a_spin_on_a_weak_load_may_never_end() {
    let body = "setp.eq.u32 %p0, %t, 32; @%p0 st.u32 [%out], 1;
        SPIN: ld.u32 %r0, [%out]; setp.eq.u32 %p0, %r0, 0; @%p0 bra SPIN;";
    assert_eq!(kernel(33, body).run()[0], 1);
    assert!(
        kernel(33, body).scheduled().any(|result| result.is_err_and(|error| error.to_string().contains("never end")))
    );
}

#[test]
fn a_thread_sees_its_own_bytes_of_a_shared_word() {
    let body = ".shared .align 4 .b8 s[64]; mov.u32 %r0, s; add.u32 %r0, %r0, %t; st.shared.u8 [%r0], %t;
        ld.shared.u8 %r1, [%r0]; st.u32 [%mine], %r1;";
    kernel(64, body).each(|t| t);
}

#[test]
fn a_read_only_load_may_not_touch_written_bytes() {
    let (load, store) = ("ld.global.nc.u8 %r0, [%out+1];", "st.u8 [%out+1], 1;");
    for body in [format!("{store} {load}"), format!("{load} {store}")] {
        assert!(
            kernel(1, &body).scheduled().all(|result| result.is_err_and(|e| e.to_string().contains("both writes")))
        );
    }
    kernel(1, &format!("st.u8 [%out], 1; {load}")).each(|_| 1);
}

#[test]
fn approximations_wander_within_their_bounds() {
    type Function = fn(f64) -> f64;
    // An instruction, what it approximates, and the error allowed at a result.
    let cases: [(&str, Function, Function); 8] = [
        ("rcp", f64::recip, |y| (y.log2().floor() - 23.0).exp2()),
        ("sqrt", f64::sqrt, |y| y * (-23f64).exp2()),
        ("rsqrt", |x| x.sqrt().recip(), |y| y * (-22.9f64).exp2()),
        ("sin", f64::sin, |_| (-20.5f64).exp2()),
        ("cos", f64::cos, |_| (-20.5f64).exp2()),
        ("lg2", f64::log2, |y| y.abs().max(1.0) * (-22f64).exp2()),
        ("ex2", f64::exp2, |y| 2.5 * (y.log2().floor() - 23.0).exp2()),
        ("tanh", f64::tanh, |y| y * (-11f64).exp2()),
    ];
    for (name, exact, bound) in cases {
        // Both halves of the block take the same inputs.
        let body = format!(
            "and.b32 %r0, %t, 63; cvt.rn.f32.u32 %r0, %r0; fma.rn.f32 %r0, %r0, 0.0625, 0.03125;
            {name}.approx.f32 %r0, %r0; st.u32 [%mine], %r0;"
        );
        let (approximate, mut wandered) = (kernel(128, &body), false);
        let plain = approximate.run();
        for words in approximate.scheduled().map(Result::unwrap) {
            assert_eq!(words[..64], words[64..128], "{name}");
            wandered |= words != plain;
            for (&word, t) in words.iter().zip(0..64) {
                let exact = exact(f64::from(t) / 16.0 + 0.03125);
                assert!((f64::from(f32::from_bits(word)) - exact).abs() <= bound(exact), "{name} in thread {t}");
            }
        }
        assert!(wandered, "{name}");
    }
}

#[test]
fn special_cases_do_not_wander() {
    let body = "cos.approx.f32 %r0, -0.0; ex2.approx.f32 %r1, 0.0; tanh.approx.f32 %r2, 0f7f800000;
        ex2.approx.f32 %r3, 3.0; st.v4.u32 [%out], {%r0, %r1, %r2, %r3};";
    kernel(1, body).gives(4, |word| [1f32, 1.0, 1.0, 8.0][word as usize].to_bits());
}

#[test]
fn a_seed_repeats_its_order() {
    let tickets = Kernel { grid: [3, 1, 1], ..kernel(64, "atom.add.u32 %r0, [%out+4092], 1; st.u32 [%mine], %r0;") };
    let orders = || tickets.scheduled().map(Result::unwrap).collect::<Vec<_>>();
    let first = orders();
    assert_eq!(first, orders());
    assert_ne!(first[0], first[1]);
}
