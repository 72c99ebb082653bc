//! A wheel that makes the Python environment itself the prefix.

use super::tree::{Tree, with_folder, write_program};
use super::{DESCRIPTION, PREFIX, SUMMARY, VERSION};
use crate::process::{self, command};
use crate::python;
use anyhow::{Context, Result, bail};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

const PACKER: &str = "wheel==0.45.1";
const ALIAS: &str = include_str!("../../packaging/alias");

pub fn pack(tree: &Tree, out: &Path) -> Result<PathBuf> {
    let (glibc, machine) = (tree.needs()?.glibc_minor, std::env::consts::ARCH);
    let tag = format!("py3-none-manylinux_2_{glibc}_{machine}");
    replace_links(tree)?;
    for file in tree.files_that_mention(PREFIX)? {
        relocate(&file, &tree.prefix)?;
    }

    let contents = tree.top.with_file_name("wheel");
    let place = |part: &str| with_folder(contents.join(format!("farside-{VERSION}.{part}")));
    fs::rename(tree.prefix.join("bin"), place("data/scripts")?)?;
    fs::rename(&tree.prefix, place("data/data")?)?;
    fs::write(
        place("dist-info/METADATA")?,
        format!(
            "Metadata-Version: 2.1\nName: farside\nVersion: {VERSION}\nSummary: {SUMMARY}\n\
             Classifier: Operating System :: POSIX :: Linux\n\
             Classifier: Topic :: System :: Distributed Computing\n\
             Description-Content-Type: text/plain\n\n{DESCRIPTION}\n"
        ),
    )?;
    fs::write(
        place("dist-info/WHEEL")?,
        format!("Wheel-Version: 1.0\nGenerator: xtask\nRoot-Is-Purelib: false\nTag: {tag}\n"),
    )?;
    // This writes the RECORD too.
    let packer = python::environment("python-packer", &[PACKER])?.join("bin/wheel");
    let mut packer = command(packer);
    packer.arg("pack").arg(contents).arg("--dest-dir").arg(out);
    process::output(packer.stdin(Stdio::null()))?;
    Ok(out.join(format!("farside-{VERSION}-{tag}.whl")))
}

/// A wheel cannot hold symbolic links.
fn replace_links(tree: &Tree) -> Result<()> {
    for name in tree.entries("")? {
        let path = tree.prefix.join(&name);
        let Ok(target) = fs::read_link(&path) else {
            continue;
        };
        let original = path.with_file_name(&target);
        fs::remove_file(&path)?;
        if name.starts_with("bin/") && target == Path::new("farside") {
            write_program(&path, ALIAS)?;
        } else if name.ends_with(".so") {
            fs::write(&path, format!("INPUT({})\n", target.display()))?;
        } else {
            fs::copy(original, path)?;
        }
    }
    Ok(())
}

/// Makes a file find the prefix from its own place, since pip chooses where that is.
fn relocate(file: &Path, prefix: &Path) -> Result<()> {
    let depth = file.strip_prefix(prefix)?.components().count() - 1;
    let up = "/..".repeat(depth);
    let text = fs::read_to_string(file).with_context(|| format!("{file:?} names its prefix"))?;
    let text = match file.extension().and_then(|extension| extension.to_str()) {
        Some("pc") => text.replace(PREFIX, &format!("${{pcfiledir}}{up}")),
        Some("mak") => format!(
            "FARSIDE_WHEEL_PREFIX := $(abspath $(dir $(lastword $(MAKEFILE_LIST))){up})\n{}",
            text.replace(PREFIX, "$(FARSIDE_WHEEL_PREFIX)")
        ),
        _ => bail!("{file:?} names its prefix, which a wheel cannot know"),
    };
    Ok(fs::write(file, text)?)
}
