//! The debug log, which `CLAUDEBOX_LOG=debug` turns on. Any layer writes to it with `log::debug!`, and names no value of
//! a variable, a setting or an argument, since those may be secrets.

use log::{LevelFilter, Log, Metadata, Record};

use super::print::{note, warn};

const VARIABLE: &str = "CLAUDEBOX_LOG";

pub fn start() {
    let Some(level) = std::env::var_os(VARIABLE).filter(|level| !level.is_empty()) else { return };
    match level.to_string_lossy().parse::<LevelFilter>() {
        Ok(level) => {
            log::set_max_level(level);
            _ = log::set_logger(&Stderr);
        }
        Err(_) => warn(format_args!("{VARIABLE} is `{}`; set it to `debug` for a log", level.display())),
    }
}

struct Stderr;

impl Log for Stderr {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            note(format_args!("{}: {}", record.level().as_str().to_lowercase(), record.args()));
        }
    }

    fn flush(&self) {}
}
