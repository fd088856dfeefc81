//! Ctrl-C, and the other signals that ask a command to end.

/// `ctrlc` takes all of its signals or none. Those that are ignored, as under `nohup` or in a background job, stay so.
#[cfg(unix)]
pub fn catch(handler: fn()) {
    use libc::{SIG_IGN, SIGHUP, SIGINT, SIGTERM};
    // SAFETY: this only reads a signal's action, into a struct for which zeros are valid.
    let is_ignored = |&signal: &libc::c_int| unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == SIG_IGN
    };
    let ignored: Vec<_> = [SIGINT, SIGTERM, SIGHUP].into_iter().filter(is_ignored).collect();
    _ = ctrlc::set_handler(handler);
    // SAFETY: no code is installed.
    ignored.into_iter().for_each(|signal| _ = unsafe { libc::signal(signal, SIG_IGN) });
}

#[cfg(not(unix))]
pub fn catch(handler: fn()) {
    _ = ctrlc::set_handler(handler);
}
