//! The programs that tests and lints need beyond Rust and a C compiler.

use std::env;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// Something that a system package provides.
pub struct Tool {
    /// The name given to [`requires!`](crate::requires).
    pub name: &'static str,
    /// The Debian packages that provide it.
    pub packages: &'static [&'static str],
    probe: Option<&'static str>,
}

/// A program on `PATH`.
pub const fn on_path(name: &'static str, packages: &'static [&'static str]) -> Tool {
    Tool {
        name,
        packages,
        probe: None,
    }
}

/// Something that is there if the shell command `probe` succeeds.
pub const fn probed(
    name: &'static str,
    packages: &'static [&'static str],
    probe: &'static str,
) -> Tool {
    Tool {
        name,
        packages,
        probe: Some(probe),
    }
}

/// Starts the line that announces a skipped test.
pub const SKIP_MARK: &str = "SKIPPED ";

/// The transport's stand-in for hardware is written against these.
pub const LIBFABRIC_HEADERS: Tool = probed(
    "libfabric headers",
    &["libfabric-dev"],
    "echo '#include <rdma/fabric.h>' | cc -E - >/dev/null",
);

/// Everything that a test may require. `cargo xtask test` installs what is missing.
pub const TOOLS: &[Tool] = &[
    on_path("chromium", &["chromium"]),
    on_path("clang", &["clang"]),
    on_path("clang++", &["clang"]),
    on_path("cmake", &["cmake"]),
    on_path("dpkg", &["dpkg"]),
    on_path("fish", &["fish"]),
    on_path("g++", &["g++"]),
    on_path("gdb", &["gdb"]),
    on_path("gfortran", &["gfortran"]),
    on_path("git", &["git"]),
    on_path("make", &["make"]),
    on_path("man", &["man-db"]),
    on_path("mpicc.mpich", &["mpich", "libmpich-dev"]),
    on_path("mpiexec.hydra", &["mpich"]),
    on_path("mpirun.openmpi", &["openmpi-bin"]),
    on_path("pkg-config", &["pkg-config"]),
    on_path("ps", &["procps"]),
    on_path("qemu-aarch64", &["qemu-user"]),
    on_path("ss", &["iproute2"]),
    on_path("strace", &["strace"]),
    on_path("taskset", &["util-linux"]),
    on_path("valgrind", &["valgrind"]),
    on_path("zsh", &["zsh"]),
    #[cfg(not(target_arch = "aarch64"))]
    probed(
        "aarch64 compiler",
        &["gcc-aarch64-linux-gnu", "libc6-dev-arm64-cross"],
        "echo '#include <stdio.h>' | aarch64-linux-gnu-gcc -E - >/dev/null",
    ),
    probed(
        "overlays",
        &["util-linux", "mount"],
        "unshare --mount mount -t overlay -o lowerdir=/usr:/etc probe /tmp",
    ),
    probed(
        "mpicc.openmpi",
        &["openmpi-bin", "libopenmpi-dev"],
        "test -e \"$(mpicc.openmpi --showme:incdirs | cut -d ' ' -f 1)/mpi.h\"",
    ),
    probed(
        "pmix",
        &["libpmix-dev"],
        "/sbin/ldconfig -p | grep -q 'libpmix.so '",
    ),
    probed(
        "libfabric",
        &["libfabric1"],
        "/sbin/ldconfig -p | grep -q libfabric.so.1",
    ),
    LIBFABRIC_HEADERS,
    probed(
        "namespaces",
        &["iproute2", "util-linux", "mount"],
        "unshare --net --uts --mount ip link add br0 type bridge",
    ),
    probed(
        "slurm",
        &["slurmctld", "slurmd", "slurm-client"],
        "PATH=$PATH:/usr/sbin; for p in slurmctld slurmd srun; do command -v $p >&2 || exit; done",
    ),
    probed(
        "sshd",
        &["openssh-server", "openssh-client"],
        "PATH=$PATH:/usr/sbin; command -v sshd >&2 && command -v ssh >&2",
    ),
    probed(
        "python",
        &["python3-venv", "python3-dev"],
        "python3 -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path(\"include\") + \"/Python.h\")'",
    ),
    probed(
        "asan",
        &["gcc"],
        r#"test -e "$(gcc -print-file-name=libasan.so)""#,
    ),
];

impl Tool {
    pub fn is_present(&self) -> bool {
        let Some(probe) = self.probe else {
            return is_on_path(self.name);
        };
        let mut shell = Command::new("sh");
        shell.args(["-c", probe]).stderr(Stdio::null());
        shell.status().is_ok_and(|status| status.success())
    }
}

pub fn is_on_path(program: impl AsRef<Path>) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&path).any(|folder| folder.join(&program).is_file())
}

/// The command that installs `packages`.
pub fn install_hint(packages: &[&str]) -> String {
    format!("sudo apt-get install {}", packages.join(" "))
}

/// Whether a skip counts as a failure.
pub fn in_ci() -> bool {
    env::var("CI").is_ok_and(|value| !matches!(value.as_str(), "" | "0" | "false"))
}

/// Whether the tool `name` from [`TOOLS`] is there. If not, the calling test is [skipped](skip).
#[must_use = "return from the test if the tool is missing, or use `requires!`"]
#[track_caller]
pub fn available(name: &str) -> bool {
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == name) else {
        panic!("add {name} to TOOLS in tests/src/tools.rs");
    };
    let present = tool.is_present();
    if !present {
        let hint = install_hint(tool.packages);
        skip(&format!("{name} is missing; run `{hint}`"));
    }
    present
}

/// Says that the calling test is skipped, and why. In CI it fails instead.
#[track_caller]
pub fn skip(reason: &str) {
    assert!(!in_ci(), "a skip is a failure in CI: {reason}");
    let thread = std::thread::current();
    let line = format!(
        "{SKIP_MARK}{}: {reason}\n",
        thread.name().unwrap_or("a test")
    );
    // The test runner hides `eprintln!` in a test that passes, but not a direct write.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

/// Returns from the test, with a visible notice, unless all these [`TOOLS`] are there. In CI a
/// missing tool fails the test.
#[macro_export]
macro_rules! requires {
    ($($name:expr),+) => {
        $(if !$crate::tools::available($name) {
            return;
        })+
    };
}
