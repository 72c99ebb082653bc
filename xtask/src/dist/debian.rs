//! A Debian package that can be installed beside Open MPI's.

use super::tree::{Tree, with_folder, write_program};
use super::{DESCRIPTION, SUMMARY, VERSION};
use crate::packages;
use crate::process::{self, command};
use anyhow::Result;
use farside_tests::tools::on_path;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

const SCRIPTS: [(&str, &str); 2] = [
    ("postinst", include_str!("../../packaging/postinst")),
    ("prerm", include_str!("../../packaging/prerm")),
];

pub fn pack(tree: &Tree, out: &Path) -> Result<PathBuf> {
    packages::require(&[on_path("dpkg-deb", &["dpkg"])])?;
    let architecture = process::output(command("dpkg").arg("--print-architecture"))?;
    let architecture = architecture.trim();
    let control = control(tree, architecture)?;
    move_shared_files(tree)?;
    add_ways_in(tree)?;

    let checksums = "find usr -type f -print0 | LC_ALL=C sort -z | xargs -0 md5sum";
    let checksums = process::output(command("sh").args(["-c", checksums]).current_dir(&tree.top))?;
    let metadata = |name| with_folder(tree.top.join("DEBIAN").join(name));
    fs::write(metadata("control")?, control)?;
    fs::write(metadata("md5sums")?, checksums)?;
    for (name, text) in SCRIPTS {
        write_program(&metadata(name)?, text)?;
    }
    let package = out.join(format!("farside_{VERSION}_{architecture}.deb"));
    let flags = ["--root-owner-group", "-Zgzip", "-z6", "--build"];
    process::output(command("dpkg-deb").args(flags).args([&tree.top, &package]))?;
    Ok(package)
}

fn control(tree: &Tree, architecture: &str) -> Result<String> {
    let needs = tree.needs()?;
    let glibc = needs.glibc_minor;
    let libgcc = if needs.libgcc { ", libgcc-s1" } else { "" };
    let name = env::var("DEBFULLNAME").unwrap_or("Farside developers".into());
    let address = env::var("DEBEMAIL").unwrap_or("farside@example.invalid".into());
    let mut kibibytes = 0;
    for entry in tree.entries("")? {
        kibibytes += tree
            .prefix
            .join(entry)
            .symlink_metadata()?
            .len()
            .div_ceil(1024);
    }
    let description = DESCRIPTION.replace('\n', "\n ");
    // libfabric and PMIx are loaded on demand, so a job on one node needs neither.
    Ok(format!(
        "Package: farside
Version: {VERSION}
Architecture: {architecture}
Maintainer: {name} <{address}>
Installed-Size: {kibibytes}
Depends: libc6 (>= 2.{glibc}){libgcc}, gcc | c-compiler, libc6-dev | libc-dev
Recommends: libfabric1, g++ | c++-compiler, gfortran, openssh-client | ssh-client
Suggests: libpmix2, slurm-client
Section: devel
Priority: optional
Description: {SUMMARY}
 {description}
"
    ))
}

/// Puts manual pages, completions and documents where the system looks for them.
fn move_shared_files(tree: &Tree) -> Result<()> {
    for name in tree.entries("share")? {
        let is_page = name.starts_with("share/man/");
        let mut place = name.replace("zsh/site-functions", "zsh/vendor-completions");
        // Other packages have pages such as oshrun.1.
        if is_page && !name.contains("farside") {
            place += "farside";
        }
        let place = with_folder(tree.top.join("usr").join(place))?;
        fs::rename(tree.prefix.join(name), &place)?;
        if is_page {
            process::run(command("gzip").arg("-9n").arg(place))?;
        }
    }
    Ok(fs::remove_dir_all(tree.prefix.join("share"))?)
}

/// Lets the shell, pkg-config and CMake find the installation with no setting. Names that another
/// package may own are left to `postinst`.
fn add_ways_in(tree: &Tree) -> Result<()> {
    let outside = |name: &str| with_folder(tree.top.join("usr").join(name));
    for name in tree.entries("")? {
        if name.starts_with("bin/farside") {
            symlink(format!("../lib/farside/{name}"), outside(&name)?)?;
        } else if name.starts_with("lib/pkgconfig/farside") {
            symlink(format!("../farside/{name}"), outside(&name)?)?;
        } else if name.starts_with("lib/cmake/Farside/") {
            // CMake would look for the libraries around a link, not around its target.
            let text = format!("include(\"${{CMAKE_CURRENT_LIST_DIR}}/../../farside/{name}\")\n");
            fs::write(outside(&name)?, text)?;
        }
    }
    Ok(())
}
