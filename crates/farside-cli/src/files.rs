//! Replacing files by rename, so that readers see a whole file and running jobs keep the old one.

use anyhow::{Context, Result};
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use tempfile::Builder;

pub const DATA: u32 = 0o644;
pub const PROGRAM: u32 = 0o755;

/// Leaves an identical file alone, so that `make` sees no reason to rebuild.
pub fn write(path: &Path, content: &[u8], mode: u32) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content) {
        return Ok(());
    }
    replace(path, |folder| {
        let mut builder = Builder::new();
        let builder = builder.permissions(Permissions::from_mode(mode));
        let mut file = builder.tempfile_in(folder)?;
        file.write_all(content)?;
        // Closed before the rename, since a file that is open for writing cannot be run.
        Ok(file.into_temp_path().persist(path)?)
    })
}

pub fn link(path: &Path, target: &str) -> Result<()> {
    if fs::read_link(path).is_ok_and(|old| old == Path::new(target)) {
        return Ok(());
    }
    replace(path, |folder| {
        let link = Builder::new().make_in(folder, |name| symlink(target, name))?;
        Ok(link.persist(path)?)
    })
}

fn replace(path: &Path, create_in: impl FnOnce(&Path) -> io::Result<()>) -> Result<()> {
    let folder = path.parent().expect("every file is under a prefix");
    fs::create_dir_all(folder)
        .and_then(|()| create_in(folder))
        .with_context(|| format!("cannot write {}", path.display()))
}
