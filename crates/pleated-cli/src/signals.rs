//! Cleanup when the process is interrupted.

use std::process;

/// Runs `clean_up` on SIGINT, SIGTERM or SIGHUP, then exits with code 130 while still holding what
/// it returned. A signal that the process inherited as ignored, as under `nohup`, stays ignored.
pub fn exit_on_interrupt<T>(clean_up: impl Fn() -> T + Send + 'static) -> Result<(), ctrlc::Error> {
    preserve_ignored_signals(|| {
        ctrlc::set_handler(move || {
            let _guard = clean_up();
            process::exit(130);
        })
    })
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "no safe API reads a signal's disposition")]
fn preserve_ignored_signals<T>(install_handler: impl FnOnce() -> T) -> T {
    let is_ignored = |&signal: &libc::c_int| {
        // SAFETY: zero bytes are a valid `sigaction`, and with no new action the call only writes
        // the current one to it.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action.sa_sigaction == libc::SIG_IGN
        }
    };
    let signals = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
    let ignored: Vec<_> = signals.into_iter().filter(is_ignored).collect();
    let result = install_handler();
    for signal in ignored {
        // SAFETY: `SIG_IGN` runs no code.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    result
}

#[cfg(not(unix))]
fn preserve_ignored_signals<T>(install_handler: impl FnOnce() -> T) -> T {
    install_handler()
}
