//! The name of a working directory's folder under `projects/`.

use std::path::Path;

const LONGEST: usize = 200;

pub fn name(cwd: &Path) -> String {
    let (cwd, stem) = (cwd.to_string_lossy(), stem(cwd));
    if cwd.encode_utf16().count() <= LONGEST {
        return stem;
    }
    let hash = cwd.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    let quotients = std::iter::successors(Some(hash.unsigned_abs()), |n| (*n >= 36).then_some(n / 36));
    let digits: Vec<char> = quotients.filter_map(|n| char::from_digit(n % 36, 36)).collect();
    format!("{stem}-{}", String::from_iter(digits.iter().rev()))
}

/// How the names for `dir` and for everything under it begin.
pub fn stem(dir: &Path) -> String {
    let plain = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    dir.to_string_lossy().encode_utf16().take(LONGEST).map(plain).collect()
}
