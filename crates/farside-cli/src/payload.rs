//! The headers and libraries that this command carries.

use crate::files;
use anyhow::Result;
use std::path::Path;

// Defines `FILES`, and `DIGEST`, which is their hash.
include!(concat!(env!("OUT_DIR"), "/payload.rs"));

pub const SONAME: &str = env!("SONAME");

/// What the static library needs after it on a link line.
pub const SYSTEM_LIBRARIES: &str = env!("SYSTEM_LIBRARIES");

/// The executable `farside-apsp`.
pub static APSP: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/apsp"));

const LINKER_NAME: &str = "lib/libfarside.so";
const DIGEST_FILE: &str = "lib/farside/digest";

/// The contents of the file that an installation holds at `path`.
pub fn file(path: &str) -> Option<&'static [u8]> {
    let found = FILES.iter().find(|(name, _)| *name == path);
    found.map(|&(_, content)| content)
}

/// Fills `include` and `lib` under `prefix`. Any number of processes may do so at once.
pub fn unpack(prefix: &Path) -> Result<()> {
    for (name, content) in FILES {
        files::write(&prefix.join(name), content, files::DATA)?;
    }
    files::link(&prefix.join(LINKER_NAME), SONAME)?;
    files::write(&prefix.join(DIGEST_FILE), DIGEST.as_bytes(), files::DATA)
}

/// Whether this very build is under `prefix`, with no file lost to a cleaner or a full disk.
pub fn is_unpacked(prefix: &Path) -> bool {
    let is_whole = |(name, content): &(&str, &[u8])| {
        let file = prefix.join(name).metadata();
        file.is_ok_and(|file| file.len() == content.len() as u64)
    };
    is_installed(prefix) && prefix.join(LINKER_NAME).exists() && FILES.iter().all(is_whole)
}

/// Whether this very build was put under `prefix`. A packager may since have stripped its files.
pub fn is_installed(prefix: &Path) -> bool {
    std::fs::read(prefix.join(DIGEST_FILE)).is_ok_and(|digest| digest == DIGEST.as_bytes())
}
