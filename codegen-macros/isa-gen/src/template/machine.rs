//! The closed set of things that a template can ask of the translator itself. The tables cannot add to it.

/// A wave's named state: the name in templates, its type, and the group that a row declares.
pub const STATE: [(&str, &str, &str); 9] = [
    ("scc", "bool", "scc"),
    ("exec_lo", "u32", "exec"),
    ("exec_hi", "u32", "exec"),
    ("vcc_lo", "u32", "vcc"),
    ("vcc_hi", "u32", "vcc"),
    ("m0", "u32", "m0"),
    ("round_mode", "u32", "mode"),
    ("denorm_mode", "u32", "mode"),
    ("other_mode", "u32", "mode"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Needs {
    /// Only the IR builder.
    Builder,
    /// The builder's MODE.
    Mode,
    /// The wave.
    Wave,
    /// The wave's EXEC.
    Exec,
    /// It acts, so a run-time `if` guards it.
    Effect,
    /// It may write any register.
    Registers,
}

/// Each is a method of the same name on the IR's `Builder` or the lifter's `Wave`, which document them.
pub const PRIMITIVES: &[(&str, &str, &str, Needs)] = &[
    ("sm", "", "u32", Needs::Builder),
    ("mode", "", "u32", Needs::Mode),
    ("same", "any16, any16", "bool", Needs::Builder),
    ("same", "any32, any32", "bool", Needs::Builder),
    ("same", "any64, any64", "bool", Needs::Builder),
    ("are_halves", "u32, u32", "bool", Needs::Builder),
    ("looks_whole", "f32", "bool", Needs::Builder),
    ("never_signals", "any16", "bool", Needs::Builder),
    ("never_signals", "any32", "bool", Needs::Builder),
    ("never_signals", "any64", "bool", Needs::Builder),
    ("wave_size", "", "u32", Needs::Wave),
    ("wave_index", "", "u32", Needs::Wave),
    ("wave_count", "", "u32", Needs::Wave),
    ("multiprocessor_index", "", "u32", Needs::Wave),
    ("is_wgp_mode", "", "bool", Needs::Wave),
    ("half", "", "u32", Needs::Wave),
    ("in_first_half", "u32", "u32", Needs::Wave),
    ("next_pc", "", "u64", Needs::Wave),
    ("active", "", "bool", Needs::Exec),
    ("active_lanes", "", "u32", Needs::Exec),
    ("override_mask", "bool", "()", Needs::Exec),
    ("whole", "register, u32, u32", "u32", Needs::Wave),
    ("read_relative", "register, u32", "u32", Needs::Wave),
    ("write_relative", "register, u32, u32", "()", Needs::Registers),
    ("global", "u64", "ptr", Needs::Wave),
    ("flat", "u64", "ptr", Needs::Wave),
    ("lds", "u32", "ptr", Needs::Wave),
    ("scratch", "u32", "ptr", Needs::Effect),
    ("aperture", "bool", "u32", Needs::Wave),
    ("is_scratch", "u32", "bool", Needs::Wave),
    ("is_lds", "ptr", "bool", Needs::Wave),
    ("within", "ptr, bool", "ptr", Needs::Wave),
    ("signalled", "bool", "()", Needs::Wave),
    ("has_elections", "", "bool", Needs::Wave),
    ("trap", "", "()", Needs::Effect),
];
