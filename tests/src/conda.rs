//! Versions of packages that Debian lacks.

use crate::{Job, target_dir, tools};
use std::fs::{self, File};
use std::path::PathBuf;

/// The folder that holds Open MPI 5 and libfabric 2.
pub fn prefix() -> Option<PathBuf> {
    environment("conda", &["openmpi=5", "libfabric=2"])
}

/// The folder that holds `packages`. The first call for a `name` installs them from conda-forge.
/// Without micromamba, it skips the test and gives `None`.
pub fn environment(name: &str, packages: &[&str]) -> Option<PathBuf> {
    let folder = target_dir().join("farside-tests").join(name);
    let (prefix, stamp) = (folder.join("prefix"), folder.join("installed"));
    fs::create_dir_all(&folder).expect("the target directory is writable");
    let lock = File::create(folder.join("lock")).expect("the target directory is writable");
    lock.lock().expect("the target directory supports locks");
    if !stamp.exists() {
        if !tools::is_on_path("micromamba") {
            tools::skip(&format!(
                "put micromamba on PATH, to get {packages:?} from conda-forge"
            ));
            return None;
        }
        let _ = fs::remove_dir_all(&prefix);
        let create = ["create", "-y", "-q", "-c", "conda-forge", "-p"];
        let install = Job::command("micromamba").args(create).arg(&prefix);
        install.args(packages).timeout(600).run().assert_success();
        File::create(stamp).expect("the target directory is writable");
    }
    Some(prefix)
}
