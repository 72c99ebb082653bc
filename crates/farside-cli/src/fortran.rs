//! What `oshfort` adds for gfortran. A compiled module suits only the compiler that made it, so
//! each compiler builds the shipped source on first use.

pub mod short_names;

use crate::compiler::joined;
use crate::{files, location};
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The module's source under `include`, and then what it includes.
const SOURCES: [&str; 5] = [
    "farside/shmem.f90",
    "farside/module_names.fh",
    "farside/module_procedures.fh",
    "farside/recovery_names.fh",
    "farside/recovery_procedures.fh",
];

/// No debug information: a mistake's source line is the first one on the stack that has any.
const FLAGS: [&str; 5] = ["-O1", "-g0", "-fPIC", "-frecursive", "-c"];

const MODULE: &str = "shmem.mod";
const ARCHIVE: &str = "libfarside_module.a";

#[derive(Default)]
pub struct Additions {
    pub compile: Vec<OsString>,
    pub link: Vec<OsString>,
}

/// Programs that include `shmem.fh` need no module, so failing to build it is only a warning.
pub fn additions(compiler: &[OsString], prefix: &Path) -> Additions {
    let mut additions = Additions::default();
    let version = run(command(compiler).arg("--version")).unwrap_or_default();
    if !version.contains("GNU Fortran") {
        return additions;
    }
    // SHPALLOC and SHMEM_PTR are of no use without these.
    additions.compile.push("-fcray-pointer".into());
    match module(compiler, &version, &prefix.join("include")) {
        Ok(folder) => {
            additions.compile.push(joined("-I", &folder));
            additions.link = vec![joined("-L", &folder), format!("-l:{ARCHIVE}").into()];
        }
        Err(error) => eprintln!("farside: warning: `use shmem` is not available: {error:#}"),
    }
    additions
}

pub fn warn_of_wide_defaults(arguments: &[OsString]) {
    for flag in ["-fdefault-integer-8", "-fdefault-real-8"] {
        if arguments.iter().any(|argument| argument == flag) {
            eprintln!(
                "farside: warning: despite {flag}, the routines in shmem.fh take INTEGER, \
                 LOGICAL and REAL to have 4 bytes"
            );
        }
    }
}

/// The folder that holds this compiler's module and its archive.
fn module(compiler: &[OsString], version: &str, include: &Path) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    (compiler, version, FLAGS, std::env::consts::ARCH).hash(&mut hasher);
    for source in SOURCES.map(|name| include.join(name)) {
        let text = fs::read(&source).with_context(|| format!("cannot read {}", source.display()));
        text?.hash(&mut hasher);
    }
    let name = format!("fortran-{:016x}", hasher.finish());
    location::in_cache("build the Fortran module", |cache| {
        let folder = cache.join(&name);
        let is_built = || [MODULE, ARCHIVE].iter().all(|f| folder.join(f).exists());
        if !is_built() {
            let lock = fs::create_dir_all(&folder)
                .and_then(|()| File::create(folder.join("lock")))
                .with_context(|| format!("cannot write in {}", folder.display()))?;
            // The lock only saves a parallel make from repeating the work.
            let _ = lock.lock();
            if !is_built() {
                build(compiler, include, &folder)?;
            }
        }
        Ok(folder)
    })
}

fn build(compiler: &[OsString], include: &Path, folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let object = scratch.path().join("shmem.o");
    run(command(compiler)
        .args(FLAGS)
        .args([joined("-I", include), joined("-J", scratch.path())])
        .arg(include.join(SOURCES[0]))
        .arg("-o")
        .arg(&object))?;
    run(Command::new("ar")
        .arg("rcsD")
        .args([scratch.path().join(ARCHIVE), object]))?;
    for name in [ARCHIVE, MODULE] {
        files::write(
            &folder.join(name),
            &fs::read(scratch.path().join(name))?,
            files::DATA,
        )?;
    }
    Ok(())
}

pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{program} failed:\n{messages}");
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
