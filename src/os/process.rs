//! Naming a process so that neither a zombie nor a reused pid is mistaken for it.

use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

use rustix::fd::AsFd;

pub struct Process {
    pub pid: u32,
    /// When it started, in the system's own units. Like the pid, this survives `exec`.
    pub start: u64,
    zombie: bool,
}

pub static HOST: LazyLock<String> = LazyLock::new(system::host);

/// As `pid:[4026531836]`; empty where there are no PID namespaces.
pub static PID_NAMESPACE: LazyLock<String> = LazyLock::new(|| {
    let link = std::fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    link.to_string_lossy().into_owned()
});

pub fn current() -> io::Result<Process> {
    system::inspect(None)
}

/// Whether that process still runs. In doubt, it does.
pub fn lives(pid: u32, start: Option<u64>) -> bool {
    match system::inspect(Some(pid)) {
        Ok(found) => !found.zombie && start.is_none_or(|start| start == found.start),
        Err(e) => e.kind() != io::ErrorKind::NotFound && e.raw_os_error() != Some(libc::ESRCH),
    }
}

/// The terminal on any of our standard streams.
pub fn tty() -> Option<PathBuf> {
    let (input, output, errors) = (io::stdin(), io::stdout(), io::stderr());
    let mut streams = [input.as_fd(), errors.as_fd(), output.as_fd()].into_iter();
    let terminal = streams.find(|fd| rustix::termios::isatty(fd))?;
    Some(super::path::from_bytes(rustix::termios::ttyname(terminal, []).ok()?.into_bytes()))
}

#[cfg(target_os = "linux")]
mod system {
    use std::io::{self, Read};

    use super::Process;

    pub fn host() -> String {
        rustix::system::uname().nodename().to_string_lossy().into_owned()
    }

    pub fn inspect(pid: Option<u32>) -> io::Result<Process> {
        let path = pid.map_or("/proc/self/stat".into(), |pid| format!("/proc/{pid}/stat"));
        let mut stat = [0; 1024];
        let length = fs_err::File::open(&path)?.file().read(&mut stat)?;
        parse(&String::from_utf8_lossy(&stat[..length]))
            .ok_or_else(|| io::Error::other(format!("{path}: unknown format")))
    }

    fn parse(stat: &str) -> Option<Process> {
        // The second field is the program's name in brackets, and may hold anything.
        let mut fields = stat.rsplit_once(") ")?.1.split(' ');
        Some(Process {
            pid: stat.split_once(' ')?.0.parse().ok()?,
            zombie: matches!(fields.next()?, "Z" | "X"),
            start: fields.nth(18)?.parse().ok()?,
        })
    }
}

#[cfg(target_os = "macos")]
mod system {
    use std::io;

    use super::Process;

    /// A Mac's name follows its network, so it cannot identify the machine.
    pub fn host() -> String {
        "macos".into()
    }

    pub fn inspect(pid: Option<u32>) -> io::Result<Process> {
        let pid = pid.unwrap_or_else(std::process::id);
        let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::uninit();
        let size = size_of_val(&info) as libc::c_int;
        // SAFETY: the buffer has the size that we state, and is read only if the call filled all of it.
        let info = unsafe {
            if libc::proc_pidinfo(pid as _, libc::PROC_PIDTBSDINFO, 0, info.as_mut_ptr().cast(), size) != size {
                return Err(io::Error::last_os_error());
            }
            info.assume_init()
        };
        let start = info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec;
        Ok(Process { pid, start, zombie: info.pbi_status == libc::SZOMB })
    }
}
