//! shmem4py's release, unchanged, against its own tests.

use farside_tests::{Job, prefix, requires, target_dir};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;

const RELEASE: &str = "shmem4py==1.0.0";
const SOURCE: &str = "shmem4py-1.0.0";
const TESTS: usize = 110;

/// A folder with a virtual environment and the release's source. It is rebuilt when the headers
/// change; the library is found at run time.
fn installation() -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (RELEASE, prefix()).hash(&mut hasher);
    for folder in ["include", "include/farside"] {
        let entries = fs::read_dir(prefix().join(folder)).unwrap();
        let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        files.retain(|file| file.extension().is_some_and(|e| e == "h"));
        files.sort();
        for file in files {
            fs::read(file).unwrap().hash(&mut hasher);
        }
    }
    let digest = hasher.finish().to_string();
    let folder = target_dir().join("farside-tests/shmem4py");
    let stamp = folder.join("digest");
    if fs::read_to_string(&stamp).is_ok_and(|found| found == digest) {
        return folder;
    }

    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let run = |job: Job| _ = job.current_dir(&folder).timeout(600).run().assert_success();
    let path = format!(
        "{}/bin:{}",
        prefix().display(),
        std::env::var("PATH").unwrap()
    );
    let pip = || {
        let pip = Job::command(folder.join("venv/bin/pip")).arg("--no-cache-dir");
        // Optimising the generated bindings would take longer than all the rest.
        pip.env("PATH", &path)
            .env_remove("OSHCC")
            .env("CFLAGS", "-O0 -g0")
    };
    let archive = format!("./{SOURCE}.tar.gz");
    run(Job::command("python3").args(["-m", "venv", "venv"]));
    run(pip().args(["download", "--no-deps", "--no-binary=shmem4py", RELEASE]));
    run(pip().args(["install", "--no-compile", &archive, "numpy<2"]));
    run(Job::command("tar").args(["-xzf", &archive]));
    fs::write(stamp, digest).unwrap();
    folder
}

#[test]
fn shmem4py_passes_its_own_tests() {
    requires!("python", "libfabric");
    let folder = installation();
    for (pes, flags) in [(1, &[][..]), (3, &[]), (2, &["--virtual-nodes", "2"])] {
        Job::new(folder.join("venv/bin/python"), pes)
            .flags(flags)
            .args(["-m", "unittest", "discover", "-s", "test"])
            .current_dir(folder.join(SOURCE))
            .timeout(300)
            .run()
            .assert_success()
            .assert_stderr_count(&format!("Ran {TESTS} tests"), pes)
            // A missing feature of 1.5 would make this "OK (skipped=N)".
            .assert_stderr_count("OK\n", pes);
    }
}
