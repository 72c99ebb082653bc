//! A staged installation, and what it needs of the system.

use crate::process::{self, command};
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Tree {
    /// What stands for `/`. The folder above is scratch space.
    pub top: PathBuf,
    pub prefix: PathBuf,
}

/// What the binaries load.
pub struct Needs {
    /// The oldest glibc that has all their symbols is 2 and this.
    pub glibc_minor: u32,
    pub libgcc: bool,
}

impl Tree {
    pub fn new(top: PathBuf, prefix: &str) -> Self {
        let prefix = top.join(prefix.trim_start_matches('/'));
        Self { top, prefix }
    }

    /// The files and links under `folder`, sorted. All are relative to the prefix.
    pub fn entries(&self, folder: &str) -> Result<Vec<String>> {
        let mut entries = Vec::new();
        for entry in walkdir::WalkDir::new(self.prefix.join(folder)).sort_by_file_name() {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                let name = entry.path().strip_prefix(&self.prefix)?.to_str();
                entries.push(name.context("a name is not valid UTF-8")?.into());
            }
        }
        Ok(entries)
    }

    fn files_where(&self, folder: &str, wanted: impl Fn(&[u8]) -> bool) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for name in self.entries(folder)? {
            let path = self.prefix.join(name);
            if !path.is_symlink() && wanted(&fs::read(&path)?) {
                files.push(path);
            }
        }
        Ok(files)
    }

    pub fn binaries(&self, folder: &str) -> Result<Vec<PathBuf>> {
        self.files_where(folder, |content| content.starts_with(b"\x7fELF"))
    }

    pub fn files_that_mention(&self, text: &str) -> Result<Vec<PathBuf>> {
        self.files_where("", |content| {
            memchr::memmem::find(content, text.as_bytes()).is_some()
        })
    }

    pub fn needs(&self) -> Result<Needs> {
        let mut objdump = command("objdump");
        objdump.env("LC_ALL", "C").arg("--private-headers");
        Needs::parse(&process::output(objdump.args(self.binaries("")?))?)
    }
}

impl Needs {
    /// Refuses any library that a system with glibc may lack.
    fn parse(headers: &str) -> Result<Self> {
        const PROVIDED: &str =
            "ld-linux libc. libdl. libm. libpthread. librt. libutil. libfarside.";
        let mut needs = Self {
            glibc_minor: 17,
            libgcc: false,
        };
        for line in headers.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["NEEDED", "libgcc_s.so.1"] => needs.libgcc = true,
                ["NEEDED", name] if !PROVIDED.split(' ').any(|start| name.starts_with(start)) => {
                    bail!("the packages would need {name}, and cannot declare it")
                }
                [.., last] => {
                    let minor = last
                        .strip_prefix("GLIBC_2.")
                        .and_then(|v| v.split('.').next());
                    needs.glibc_minor = needs.glibc_minor.max(minor.unwrap_or("0").parse()?);
                }
                [] => {}
            }
        }
        Ok(needs)
    }
}

/// Gives `path`, once its folder exists.
pub fn with_folder(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    Ok(path)
}

pub fn write_program(path: &Path, text: &str) -> Result<()> {
    use std::os::unix::fs::PermissionsExt;
    fs::write(path, text)?;
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o755),
    )?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_symbol_decides_and_other_libraries_are_refused() {
        let headers = "  NEEDED libc.so.6\n 0x1 0x00 04 GLIBC_2.34\n 0x2 0x00 05 GLIBC_2.3.4\n";
        let needs = Needs::parse(headers).unwrap();
        assert_eq!((needs.glibc_minor, needs.libgcc), (34, false));
        assert!(Needs::parse("  NEEDED libgcc_s.so.1").unwrap().libgcc);
        assert!(Needs::parse("  NEEDED libcrypto.so.3").is_err());
    }
}
