//! The packages, installed away from the checkout.

use farside_tests::{Job, TempDir, prefix, requires, root, source, target_dir};
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A folder outside the checkout, with the package and what `use.sh` needs.
fn packed(format: &str) -> (TempDir, PathBuf) {
    let folder = TempDir::with_prefix("farside-package-").unwrap();
    let dist = Job::command(env!("CARGO_BIN_EXE_xtask")).args(["dist", format, "--out"]);
    let outcome = dist.arg(folder.path()).timeout(1200).run();
    let package = outcome.assert_success().stdout.trim_end().into();
    let files = "packages/use.sh packages/debian.sh install/sum.c install/CMakeLists.txt";
    for file in files
        .split(' ')
        .map(source)
        .chain([root().join("examples/heat.c")])
    {
        fs::copy(&file, folder.path().join(file.file_name().unwrap())).unwrap();
    }
    (folder, package)
}

fn run(folder: &TempDir, job: Job) -> String {
    let outcome = job.current_dir(folder).timeout(300).run();
    outcome.assert_success().stdout.clone()
}

/// The names of the files under `top`, less any ending that Debian's manual pages get.
fn names(top: &Path) -> BTreeSet<String> {
    let entries = walkdir::WalkDir::new(top).into_iter().map(Result::unwrap);
    let files = entries.filter(|entry| !entry.file_type().is_dir());
    let name = |file: walkdir::DirEntry| file.file_name().to_string_lossy().into_owned();
    let plain = |name: String| name.trim_end_matches(".gz").replace(".1farside", ".1");
    files.map(name).map(plain).collect()
}

fn assert_whole_and_anonymous(unpacked: &Path) {
    let missing = &names(prefix()) - &names(unpacked);
    assert!(missing.is_empty(), "the package lacks {missing:?}");
    let patterns = [
        "-e",
        "/.cargo/",
        "-e",
        &format!("{}/crates", root().display()),
    ];
    let search = Job::command("grep").arg("-rlF").args(patterns);
    search.arg(unpacked).run().assert_status(1);
}

#[test]
fn the_wheel_works_in_a_virtual_environment() {
    requires!("python", "cmake", "make", "pkg-config", "man", "libfabric");
    let (folder, wheel) = packed("wheel");
    // Unpacking checks every file against the RECORD.
    let packer = target_dir().join("python-packer/bin/wheel");
    run(
        &folder,
        Job::command(packer)
            .args(["unpack", "-d", "unpacked"])
            .arg(&wheel),
    );
    assert_whole_and_anonymous(&folder.path().join("unpacked"));

    let venv = folder.path().join("venv");
    let pip = |verb: &[&str]| Job::command(venv.join("bin/pip")).args(verb);
    run(
        &folder,
        Job::command("python3").args(["-m", "venv"]).arg(&venv),
    );
    run(&folder, pip(&["install", "--no-index"]).arg(&wheel));
    let activated = Job::command("bash")
        .args(["-c", ". venv/bin/activate && bash use.sh \"$VIRTUAL_ENV\""])
        .env("PKG_CONFIG_PATH", venv.join("lib/pkgconfig"));
    run(&folder, activated);
    run(&folder, pip(&["uninstall", "--yes", "farside"]));
    let left = &names(prefix()) & &names(&venv);
    assert!(left.is_empty(), "pip left {left:?}");
}

#[test]
fn the_debian_package_works_beside_other_packages() {
    requires!(
        "dpkg",
        "overlays",
        "cmake",
        "make",
        "pkg-config",
        "man",
        "libfabric"
    );
    let (folder, package) = packed("deb");
    let deb = |verb: &str| Job::command("dpkg-deb").arg(verb).arg(&package);
    run(&folder, deb("--extract").arg("unpacked"));
    assert_whole_and_anonymous(&folder.path().join("unpacked"));
    assert!(run(&folder, deb("--field").arg("Recommends")).contains("libfabric1"));

    let isolated = Job::command("unshare").args(["--mount", "bash", "debian.sh"]);
    run(&folder, isolated.args([&package, root(), &target_dir()]));
}
