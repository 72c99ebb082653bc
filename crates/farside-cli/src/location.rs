//! Finding a folder that holds this build's `include` and `lib`.

use crate::payload;
use anyhow::{Context, Result, bail, ensure};
use farside_sys::settings::CACHE_DIR;
use rustix::fs::{StatVfsMountFlags, statvfs};
use std::env;
use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};

/// The installation around this command, or else a cache, which is filled on first use.
pub fn prefix() -> Result<PathBuf> {
    let command = env::current_exe().unwrap_or_default();
    let around = command.ancestors().nth(2);
    if let Some(prefix) = around.filter(|prefix| payload::is_installed(prefix)) {
        return Ok(prefix.into());
    }
    in_cache("unpack the library", unpacked_in)
}

/// What `fill` makes of the first cache folder in which it succeeds.
pub fn in_cache(purpose: &str, fill: impl Fn(&Path) -> Result<PathBuf>) -> Result<PathBuf> {
    if let Some(cache) = CACHE_DIR.value() {
        return fill(&path::absolute(cache)?).context(CACHE_DIR);
    }
    let folder = |name| {
        let path = env::var_os(name).map(PathBuf::from);
        path.filter(|path| path.is_absolute())
    };
    let home = folder("HOME").filter(|home| home.is_dir());
    let own = [folder("XDG_CACHE_HOME"), home.map(|h| h.join(".cache"))];
    let own = own.into_iter().flatten().map(|f| Ok(f.join("farside")));
    let public = [
        folder("TMPDIR"),
        Some("/var/tmp".into()),
        Some("/tmp".into()),
    ];
    let public = public.into_iter().flatten().map(|f| private_folder_in(&f));

    let mut problems = String::new();
    for cache in own.chain(public) {
        match cache.and_then(|cache| fill(&cache)) {
            Ok(prefix) => return Ok(prefix),
            Err(problem) => problems += &format!("\n  {problem:#}"),
        }
    }
    bail!("found nowhere to {purpose}; set {CACHE_DIR} to a folder{problems}")
}

fn unpacked_in(cache: &Path) -> Result<PathBuf> {
    let prefix = cache.join(format!("{}-{}", env!("CARGO_PKG_VERSION"), payload::DIGEST));
    check_name(&prefix, ":$")?;
    if !payload::is_unpacked(&prefix) {
        payload::unpack(&prefix)?;
    }
    let flags = statvfs(&prefix)?.f_flag;
    ensure!(
        !flags.contains(StatVfsMountFlags::NOEXEC),
        "{} is on a file system that forbids loading libraries (noexec)",
        cache.display()
    );
    Ok(prefix)
}

/// Anyone can write to `public`, so a folder found there must be ours alone before we load from it.
fn private_folder_in(public: &Path) -> Result<PathBuf> {
    let user = rustix::process::geteuid().as_raw();
    let folder = public.join(format!("farside-{user}"));
    let created = DirBuilder::new().mode(0o700).create(&folder);
    let found = fs::symlink_metadata(&folder)
        .map_err(|error| created.err().unwrap_or(error))
        .with_context(|| format!("cannot create {}", folder.display()))?;
    ensure!(
        found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0,
        "{} is not a folder that only you can change",
        folder.display()
    );
    Ok(folder)
}

/// Refuses a path with a control character, or one of `special`, for which the tools that read
/// library paths have no escape.
pub fn check_name(prefix: &Path, special: &str) -> Result<()> {
    let name = prefix.to_string_lossy();
    match name
        .chars()
        .find(|&c| c.is_control() || special.contains(c))
    {
        Some(bad) => bail!("{name:?} contains {bad:?}, which a library's path cannot hold"),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn a_folder_that_others_could_change_is_not_used() {
        let public = tempfile::tempdir().unwrap();
        let folder = private_folder_in(public.path()).unwrap();
        assert_eq!(private_folder_in(public.path()).unwrap(), folder);

        fs::set_permissions(&folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(private_folder_in(public.path()).is_err());

        fs::remove_dir(&folder).unwrap();
        symlink(public.path(), &folder).unwrap();
        assert!(private_folder_in(public.path()).is_err());
    }
}
