//! Compiling the source file that `farside run` was given.

use crate::compiler::{self, Language};
use crate::compiler_line::CompilerLine;
use anyhow::{Context, Result, ensure};
use rustix::fs::{MemfdFlags, memfd_create};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

/// An executable that exists only in memory, and so vanishes however the job ends.
pub struct Compiled(File);

impl Compiled {
    /// A name by which this process's children can run it, without inheriting a descriptor.
    pub fn path(&self) -> Result<PathBuf> {
        let process = fs::canonicalize("/proc/self").context("/proc is not mounted")?;
        Ok(process.join(format!("fd/{}", self.0.as_raw_fd())))
    }
}

fn is_binary(file: &Path) -> bool {
    let mut start = [0; 4];
    let read = File::open(file).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && &start == b"\x7fELF"
}

/// Compiles `program` if it is a source file, with `--check` if it `instruments`.
pub fn compile_if_source(program: &OsStr, instruments: bool) -> Result<Option<Compiled>> {
    let source = Path::new(program);
    let language = match source.extension().and_then(OsStr::to_str) {
        Some("c") => Language::C,
        Some("cc" | "cpp" | "cxx" | "c++" | "C") => Language::Cxx,
        Some("f" | "f90" | "f95" | "f03" | "f08" | "F" | "F90") => Language::Fortran,
        _ => return Ok(None),
    };
    let found = fs::metadata(source);
    let found = found.with_context(|| format!("cannot read {}", source.display()))?;
    // Reading a pipe would take bytes from the compiler.
    if found.is_file() && is_binary(source) {
        return Ok(None);
    }

    let scratch = Scratch::create().context("cannot make a temporary folder; check TMPDIR")?;
    let output = scratch.folder.join("program");
    let mut words: Vec<OsString> = ["-O2", "-g", "-pthread", "-o"].map(Into::into).into();
    words.push(output.clone().into());
    // A compiler would read these first characters as a flag or a response file.
    words.push(match program.as_encoded_bytes()[0] {
        b'-' | b'@' => Path::new(".").join(source).into(),
        _ => program.into(),
    });
    words.push("-lm".into());
    words.extend(instruments.then(|| "--check".into()));
    if let Language::Fortran = language {
        words.extend(["-J".into(), scratch.folder.clone().into()]);
    }
    let mut command = compiler::command(language, &CompilerLine::parse(words)?)?;
    let status = command
        .env("TMPDIR", &scratch.folder)
        // This keeps the folder for as long as the compiler lives, and the job's input unread.
        .stdin(scratch.in_use.try_clone()?)
        .status()
        .map_err(|error| language.cannot_run(&command, error))?;
    ensure!(status.success(), "{} did not compile", source.display());

    // Kernels before 6.3 reject the EXEC flag, and later ones may demand it.
    let mut memory: File = memfd_create("program", MemfdFlags::CLOEXEC | MemfdFlags::EXEC)
        .or_else(|_| memfd_create("program", MemfdFlags::CLOEXEC))
        .context("cannot keep the program in memory; compile it with oshcc")?
        .into();
    io::copy(&mut File::open(output)?, &mut memory)?;
    Ok(Some(Compiled(memory)))
}

/// A folder for the compiler's files. A process outside our group makes and removes it, so that it
/// goes even if we are killed.
struct Scratch {
    folder: PathBuf,
    /// The folder goes after a line on this pipe, or when the last copy of it closes.
    in_use: PipeWriter,
    janitor: Child,
}

impl Scratch {
    const JANITOR: &str = r#"trap '' HUP INT TERM PIPE
        folder=$(mktemp -d) || exit
        printf '%s\0' "$folder"
        read -r _
        rm -rf -- "$folder""#;

    fn create() -> Result<Self> {
        let (release, in_use) = io::pipe()?;
        let mut janitor = Command::new("/bin/sh")
            .args(["-c", Self::JANITOR])
            .process_group(0)
            .stdin(release)
            .stdout(Stdio::piped())
            .spawn()?;
        let mut name = Vec::new();
        BufReader::new(janitor.stdout.take().expect("it is piped")).read_until(0, &mut name)?;
        ensure!(name.pop() == Some(0), "mktemp failed");
        Ok(Self {
            folder: OsString::from_vec(name).into(),
            in_use,
            janitor,
        })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = self.in_use.write_all(b"\n");
        let _ = self.janitor.wait();
    }
}
