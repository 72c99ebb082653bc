//! `farside install`, and the ways that builds find what it installs.

use farside_tests::{Job, TempDir, command, requires, root, scratch, source};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

fn installing(prefix: &Path) -> Job {
    Job::command(command("farside"))
        .args(["install", "--prefix"])
        .arg(prefix)
}

/// A scratch folder, and an installation in it under an awkward name.
fn installed() -> (TempDir, PathBuf) {
    let folder = scratch();
    let prefix = folder.path().join("Zoë's tools #1");
    installing(&prefix).run().assert_success().assert_quiet();
    (folder, prefix)
}

fn assert_sums(launcher: &Path, program: &Path) {
    let job = Job::command(launcher).args(["-n", "3"]).arg(program);
    job.run().assert_success().assert_stdout("sum 6\n");
}

#[test]
fn an_installation_compiles_and_runs_with_its_own_files() {
    let (folder, prefix) = installed();
    let (program, cache) = (folder.path().join("sum"), folder.path().join("cache"));
    Job::command(prefix.join("bin/oshcc"))
        .env("FARSIDE_CACHE_DIR", &cache)
        .arg(source("install/sum.c"))
        .arg("-o")
        .arg(&program)
        .run()
        .assert_success();
    assert_sums(&prefix.join("bin/oshrun"), &program);
    let loaded = Job::command("ldd").arg(&program).run();
    loaded.assert_stdout_contains(prefix.join("lib/libfarside.so.0").to_str().unwrap());
    assert!(!cache.exists());
}

#[test]
fn a_relative_prefix_is_recorded_in_full() {
    let folder = scratch();
    installing(Path::new("./here/"))
        .current_dir(&folder)
        .run()
        .assert_success();
    let text = fs::read_to_string(folder.path().join("here/lib/pkgconfig/farside.pc")).unwrap();
    let first = text.lines().next().unwrap();
    assert!(
        first.starts_with("prefix=/") && first.ends_with("/here"),
        "{text}"
    );
}

#[test]
fn a_staged_installation_records_its_final_prefix() {
    let folder = scratch();
    let (prefix, staging) = (folder.path().join("final"), folder.path().join("staging"));
    let job = installing(&prefix).arg("--destdir").arg(&staging);
    job.run().assert_success();
    let staged = staging.join(prefix.strip_prefix("/").unwrap());
    let text = fs::read_to_string(staged.join("lib/pkgconfig/farside.pc")).unwrap();
    assert!(
        text.contains("/final\n") && !text.contains("staging"),
        "{text}"
    );
    assert!(staged.join("bin/oshrun").exists() && !prefix.exists());
}

#[test]
fn pkg_config_gives_working_flags() {
    requires!("pkg-config");
    let (folder, prefix) = installed();
    let program = folder.path().join("sum");
    for package in ["farside", "farside-static"] {
        // `eval` reads the backslashes before spaces, as the shell under `make` does.
        let script = r#"eval "cc \"\$1\" -o \"\$2\" $(pkg-config --cflags --libs "$3")""#;
        Job::command("bash")
            .args(["-c", script, "bash"])
            .args([&source("install/sum.c"), &program])
            .arg(package)
            .env("PKG_CONFIG_PATH", prefix.join("lib/pkgconfig"))
            .run()
            .assert_success();
        assert_sums(&command("oshrun"), &program);
        assert_loads_library(&program, package == "farside");
    }
}

fn assert_loads_library(program: &Path, expected: bool) {
    let loaded = Job::command("ldd").arg(program).run();
    let holds = loaded.assert_success().stdout.contains("libfarside") == expected;
    loaded.assert(holds, "libfarside in the shared build alone");
}

#[test]
fn cmake_finds_both_libraries_and_the_launcher() {
    requires!("cmake", "make");
    let (folder, prefix) = installed();
    let cmake = Job::command("cmake").current_dir(&folder).timeout(180);
    let configure = cmake.clone().env("CMAKE_PREFIX_PATH", prefix);
    configure.arg(source("install")).run().assert_success();
    let build = cmake.args(["--build", "."]);
    build.run().assert_success();
    for name in ["shared", "static"] {
        assert_sums(&command("oshrun"), &folder.path().join(name));
        assert_loads_library(&folder.path().join(name), name == "shared");
    }
    let launch = build.args(["--target", "launch"]).run();
    launch.assert_success().assert_stdout_contains("sum 6\n");
}

#[test]
fn installing_over_another_version_leaves_its_jobs_running() {
    let (_folder, prefix) = installed();
    let replaced = ["bin/farside", "lib/libfarside.so.0"].map(|file| prefix.join(file));
    for file in &replaced {
        // A child writes, so that no other test's fork can hold the command open for writing.
        let append = Job::command("sh").args(["-c", r#"echo older >>"$0""#]);
        append.arg(file).run().assert_success();
    }
    let job = Job::command(prefix.join("bin/oshrun")).args(["-n", "2"]);
    let mut job = job
        .arg(source("install/sum.c"))
        .arg("wait")
        .open_stdin()
        .spawn();
    job.wait_for_stdout("waiting", 1);

    let inode = |file: &PathBuf| file.metadata().unwrap().ino();
    let header = prefix.join("include/shmem.h");
    let (before, header_before) = (replaced.each_ref().map(inode), inode(&header));
    installing(&prefix).run().assert_success();
    for (file, before) in replaced.iter().zip(before) {
        assert_ne!(inode(file), before, "{file:?} was not replaced");
        assert!(!fs::read(file).unwrap().ends_with(b"older\n"));
    }
    assert_eq!(inode(&header), header_before, "an unchanged file is kept");

    job.write_stdin("\n");
    job.wait().assert_success().assert_stdout_contains("sum 3");
    let again = Job::command(prefix.join("bin/farside"));
    again
        .args(["install", "--prefix"])
        .arg(&prefix)
        .run()
        .assert_success();
}

#[test]
fn an_unusable_prefix_is_refused_with_the_reason() {
    let folder = scratch();
    for (name, reason) in [
        ("a:b", "contains ':'"),
        ("a\nb", r"contains '\n'"),
        ("$x", "contains '$'"),
    ] {
        let outcome = installing(&folder.path().join(name)).run();
        outcome.assert_failure().assert_stderr_contains(reason);
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    let outcome = installing(&source("install/sum.c")).run();
    outcome
        .assert_failure()
        .assert_stderr_contains("cannot write");
    outcome.assert_stderr_contains("Not a directory");
}

#[test]
fn cargo_install_from_git_outlives_the_clone() {
    requires!("git");
    let folder = scratch();
    let [clone, target, installed] = ["clone", "target", "root"].map(|f| folder.path().join(f));
    // The working tree, so that uncommitted changes are tested.
    let snapshot = r#"set -e
        git init -q "$0"
        git --git-dir="$0/.git" --work-tree=. add .gitignore Cargo.* crates tests xtask
        git -C "$0" -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false \
            commit -qm snapshot"#;
    Job::command("sh")
        .args(["-c", snapshot])
        .arg(&clone)
        .current_dir(root())
        .run()
        .assert_success();

    // A home of its own holds cargo's checkout, and borrows the user's registry and settings.
    let home = folder.path().join("home");
    fs::create_dir(&home).unwrap();
    let users_home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let users_home = users_home.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
    for name in ["registry", "config", "config.toml"] {
        if users_home.join(name).exists() {
            std::os::unix::fs::symlink(users_home.join(name), home.join(name)).unwrap();
        }
    }
    Job::command(env!("CARGO"))
        .args([
            "install",
            "--locked",
            "--git",
            &format!("file://{}", clone.display()),
        ])
        .args(["farside-cli", "--root"])
        .arg(&installed)
        .env("CARGO_HOME", &home)
        .env("CARGO_TARGET_DIR", &target)
        .unoptimised()
        .timeout(900)
        .run()
        .assert_success();
    for gone in [clone, home, target] {
        fs::remove_dir_all(gone).unwrap();
    }

    let farside = Job::command(installed.join("bin/farside")).env("XDG_CACHE_HOME", folder.path());
    let apsp = farside
        .clone()
        .args(["run", "-n", "2"])
        .arg(installed.join("bin/farside-apsp"));
    let paths = apsp
        .args(["-", "--groups=1", "--out=-"])
        .stdin("0 1 7\n")
        .run();
    paths.assert_success().assert_stdout("0\t7\ninf\t0\n");
    let outcome = farside
        .args(["run", "-n", "3"])
        .arg(source("install/sum.c"))
        .run();
    outcome.assert_success().assert_stdout("sum 6\n");
}
