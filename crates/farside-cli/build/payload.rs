//! Writes the Rust source that embeds the libraries and headers.

use anyhow::Result;
use std::fmt::Write;
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

/// Each of `files` is a path in an installation, and the file to put there.
pub fn write(out: &Path, files: &[(PathBuf, PathBuf)]) -> Result<()> {
    let mut hasher = DefaultHasher::new();
    let mut source = String::from("static FILES: &[(&str, &[u8])] = &[\n");
    for (name, path) in files {
        (name, fs::read(path)?).hash(&mut hasher);
        writeln!(source, "    ({name:?}, include_bytes!({path:?})),")?;
    }
    let digest = hasher.finish();
    writeln!(source, "];\npub const DIGEST: &str = \"{digest:016x}\";")?;
    println!("cargo::rustc-env=SONAME={}", crate::library::SONAME);
    let libraries = crate::library::SYSTEM_LIBRARIES.join(" ");
    println!("cargo::rustc-env=SYSTEM_LIBRARIES={libraries}");
    Ok(fs::write(out.join("payload.rs"), source)?)
}
