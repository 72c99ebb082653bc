//! `farside install`.

use crate::{ALIASES, files, location, manual, payload};
use anyhow::{Context, Result};
use std::path::{self, PathBuf};

#[derive(clap::Args)]
pub struct Options {
    /// The folder to fill with bin, include, lib and share
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,

    /// Write the files under this folder, for a package that will put them in the prefix
    #[arg(long, value_name = "DIR")]
    destdir: Option<PathBuf>,

    /// Print nothing but errors
    #[arg(short, long)]
    quiet: bool,
}

/// Each is a path under `lib`, and its text.
const TEMPLATES: [(&str, &str); 4] = [
    (
        "pkgconfig/farside.pc",
        include_str!("../templates/farside.pc"),
    ),
    (
        "pkgconfig/farside-static.pc",
        include_str!("../templates/farside-static.pc"),
    ),
    (
        "cmake/Farside/FarsideConfig.cmake",
        include_str!("../templates/FarsideConfig.cmake"),
    ),
    (
        "cmake/Farside/FarsideConfigVersion.cmake",
        include_str!("../templates/FarsideConfigVersion.cmake"),
    ),
];

pub fn install(options: &Options) -> Result<()> {
    let prefix: PathBuf = path::absolute(&options.prefix)?.components().collect();
    // The loader, the linker, pkg-config or CMake gives each of these a meaning.
    location::check_name(&prefix, ":$,;\\\"")?;
    let name = prefix.to_str().context("the prefix is not valid UTF-8")?;
    let command = std::fs::read("/proc/self/exe").context("cannot read /proc/self/exe")?;

    let prefix = match &options.destdir {
        Some(staging) => staging.join(prefix.strip_prefix("/")?),
        None => prefix.clone(),
    };
    payload::unpack(&prefix)?;
    for (path, content) in manual::files()? {
        files::write(&prefix.join("share").join(path), &content, files::DATA)?;
    }
    let own = TEMPLATES.map(|(path, template)| (format!("lib/{path}"), template.to_owned()));
    for (path, template) in own.into_iter().chain(crate::gasnet::templates()) {
        let text = template
            .replace("@VERSION@", env!("CARGO_PKG_VERSION"))
            .replace("@SONAME@", payload::SONAME)
            .replace("@SYSTEM_LIBRARIES@", payload::SYSTEM_LIBRARIES)
            .replace("@PREFIX@", &escape_for_pkg_config(name));
        files::write(&prefix.join(path), text.as_bytes(), files::DATA)?;
    }
    let bin = prefix.join("bin");
    files::write(&bin.join("farside"), &command, files::PROGRAM)?;
    files::write(&bin.join("farside-apsp"), payload::APSP, files::PROGRAM)?;
    for (alias, _) in ALIASES {
        files::link(&bin.join(alias), "farside")?;
    }

    if !options.quiet && options.destdir.is_none() {
        println!("Installed Farside {} in {name}", env!("CARGO_PKG_VERSION"));
        let path = std::env::var_os("PATH").unwrap_or_default();
        if !std::env::split_paths(&path).any(|folder| folder == bin) {
            let quoted = shlex::try_quote(name)?;
            println!("To use it: export PATH={quoted}/bin:\"$PATH\"");
        }
    }
    Ok(())
}

fn escape_for_pkg_config(path: &str) -> String {
    let escaped = |c| " '#".contains(c).then_some('\\').into_iter().chain([c]);
    path.chars().flat_map(escaped).collect()
}
