//! The `farside-apsp` that `cargo install` makes. It runs the real one, which is built beside the
//! library so that the runtime is compiled only once.

use rustix::fs::{MemfdFlags, memfd_create};
use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn run() -> io::Result<Infallible> {
    let mut program = File::from(memfd_create("farside-apsp", MemfdFlags::CLOEXEC)?);
    program.write_all(include_bytes!(concat!(env!("OUT_DIR"), "/apsp")))?;
    let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
    Err(command
        .arg0("farside-apsp")
        .args(std::env::args_os().skip(1))
        .exec())
}

fn main() -> ExitCode {
    let Err(error) = run();
    eprintln!("farside-apsp: cannot run from memory: {error}; use the one from `farside install`");
    ExitCode::FAILURE
}
