//! Naming a process so that neither a zombie nor a reused pid is mistaken for it.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use nix::libc;
use nix::unistd::{isatty, ttyname};

pub struct Process {
    pub pid: u32,
    /// When it started, in the system's own units. Like the pid, this survives `exec`.
    pub start: u64,
    zombie: bool,
}

pub fn current() -> io::Result<Process> {
    system::inspect(None)
}

/// Whether that process still runs. One that cannot be inspected counts as running.
pub fn lives(pid: u32, start: Option<u64>) -> bool {
    match system::inspect(Some(pid)) {
        Ok(found) => !found.zombie && start.is_none_or(|start| start == found.start),
        Err(e) => e.kind() != io::ErrorKind::NotFound && e.raw_os_error() != Some(libc::ESRCH),
    }
}

/// When the process that has this pid now was started, by the clock.
pub fn started_at(pid: u32) -> io::Result<SystemTime> {
    Ok(UNIX_EPOCH + system::since_1970(system::inspect(Some(pid))?.start)?)
}

/// The terminal on any of our standard streams.
#[expect(clippy::disallowed_methods, reason = "it prints nothing")]
pub fn tty() -> Option<PathBuf> {
    let input = io::stdin();
    let output = io::stdout();
    let errors = io::stderr();
    let mut streams = [input.as_fd(), errors.as_fd(), output.as_fd()].into_iter();
    let terminal = streams.find(|fd| isatty(fd).unwrap_or(false))?;
    ttyname(terminal).ok()
}

#[cfg(target_os = "linux")]
mod system {
    use std::io::{self, Read};
    use std::time::Duration;

    use nix::unistd::{SysconfVar, sysconf};

    use super::Process;

    /// `start` is in clock ticks since the boot.
    pub fn since_1970(start: u64) -> io::Result<Duration> {
        let stat = fs_err::read_to_string("/proc/stat")?;
        let boot = stat.lines().find_map(|line| line.strip_prefix("btime ")?.parse::<u64>().ok());
        let seconds =
            boot.zip(sysconf(SysconfVar::CLK_TCK)?).map(|(boot, per_second)| boot + start / per_second as u64);
        seconds.map(Duration::from_secs).ok_or_else(|| io::Error::other("/proc/stat: unknown format"))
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
    use std::time::Duration;

    use nix::libc;

    use super::Process;

    pub fn since_1970(start: u64) -> io::Result<Duration> {
        Ok(Duration::from_micros(start))
    }

    /// The start of `struct kinfo_proc`, which the libc crate lacks, padded to its full size.
    #[repr(C)]
    struct KernelInfo {
        started: libc::timeval,
        _pointers: [usize; 2],
        _flags: libc::c_int,
        status: u8,
        _rest: [u8; 611],
    }
    const _: () = assert!(size_of::<KernelInfo>() == 648);

    /// Asks `sysctl`, since `proc_pidinfo` refuses to describe another user's process.
    pub fn inspect(pid: Option<u32>) -> io::Result<Process> {
        let pid = pid.unwrap_or_else(std::process::id);
        let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid as libc::c_int];
        let mut size = size_of::<KernelInfo>();
        // SAFETY: all zeros is a valid `KernelInfo`, and the buffer has the size that we state.
        let info = unsafe {
            let mut info: KernelInfo = std::mem::zeroed();
            if libc::sysctl(name.as_mut_ptr(), 4, (&raw mut info).cast(), &mut size, std::ptr::null_mut(), 0) != 0 {
                return Err(io::Error::last_os_error());
            }
            info
        };
        if size == 0 {
            return Err(io::ErrorKind::NotFound.into());
        }
        let start = info.started.tv_sec as u64 * 1_000_000 + info.started.tv_usec as u64;
        Ok(Process { pid, start, zombie: u32::from(info.status) == libc::SZOMB })
    }
}
