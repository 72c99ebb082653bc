//! Builds the libraries that programs link, and embeds them and their headers in the command,
//! because `cargo install` installs nothing but binaries.

mod library;
mod payload;

use anyhow::{Context, Result};
use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("cargo sets OUT_DIR")?);
    let package = env::current_dir()?;
    let root = package.ancestors().nth(2).context("no workspace")?;

    for name in ["AR", "CC", "CFLAGS", "CLIPPY_ARGS", "NM", "OBJCOPY"] {
        println!("cargo::rerun-if-env-changed={name}");
    }
    if env::var_os("CLIPPY_ARGS").is_some() {
        // Clippy produces no command, so there is nothing to embed the libraries in.
        println!("cargo::rerun-if-changed=build");
        fs::write(out.join("apsp"), [])?;
        return payload::write(&out, &[]);
    }
    // Any crate may become part of the runtime. The steps below redo only what has changed.
    for path in ["Cargo.lock", "Cargo.toml", "crates"] {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
    }

    let work = work_folder(&out);
    fs::create_dir_all(&work)?;
    let lock = File::create(work.join("lock"))?;
    // Some cluster file systems have no locks, and a single build needs none.
    let _ = lock.lock();

    let mut files = library::build(root, &work, &out)?;
    let capi = root.join("crates/farside-capi");
    for folder in [capi.join("include"), capi.join("fortran")] {
        for header in files_under(&folder)? {
            files.push((
                Path::new("include").join(header.strip_prefix(&folder)?),
                header,
            ));
        }
    }
    payload::write(&out, &files)
}

/// The runtime is optimized whatever the command's profile, so all profiles share one build of it,
/// beside them in the target directory.
fn work_folder(out: &Path) -> PathBuf {
    let build = out.ancestors().take(4).find(|f| f.ends_with("build"));
    let target = build.and_then(|build| build.ancestors().nth(2));
    target.unwrap_or(out).join("farside-runtime")
}

fn files_under(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| folder.display().to_string())? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        }
        match entry.path() {
            path if path.is_dir() => files.extend(files_under(&path)?),
            path => files.push(path),
        }
    }
    files.sort();
    Ok(files)
}
