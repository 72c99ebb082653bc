//! Compiling test programs with the installed wrappers.

use crate::{Job, Outcome, command, prefix, root, scratch, target_dir};
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The path of a file in `tests/programs`. An absolute path stays as it is.
pub fn source(name: impl AsRef<Path>) -> PathBuf {
    root().join("tests/programs").join(name)
}

/// Compiles a file in `tests/programs` with the defaults of [`Build`].
#[track_caller]
pub fn program(name: impl AsRef<Path>) -> Program {
    Build::new(name).compile()
}

/// The compiler underneath the wrappers.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum Compiler {
    Gcc,
    Clang,
}

/// A compilation by `oshcc`, or by `oshc++` for a `.cpp` or `.cc` source. It uses gcc with
/// `-O2 -g -Wall -Wextra -Werror -pthread -I tests/programs`; the given flags follow the sources,
/// so they override these and may name libraries.
#[derive(Clone, Debug, Hash)]
#[must_use]
pub struct Build {
    sources: Vec<PathBuf>,
    flags: Vec<OsString>,
    compiler: Compiler,
    cxx: bool,
}

impl Build {
    /// Starts from a [`source`] file.
    pub fn new(name: impl AsRef<Path>) -> Self {
        let extension = name.as_ref().extension();
        Self {
            cxx: extension.is_some_and(|e| e == "cpp" || e == "cc"),
            sources: vec![source(name)],
            flags: Vec::new(),
            compiler: Compiler::Gcc,
        }
    }

    /// Adds another [`source`], object or library.
    pub fn source(mut self, name: impl AsRef<Path>) -> Self {
        self.sources.push(source(name));
        self
    }

    pub fn flag(self, flag: impl AsRef<OsStr>) -> Self {
        self.flags([flag])
    }

    pub fn flags(mut self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.flags
            .extend(flags.into_iter().map(|flag| flag.as_ref().into()));
        self
    }

    pub fn compiler(mut self, compiler: Compiler) -> Self {
        self.compiler = compiler;
        self
    }

    pub fn clang(self) -> Self {
        self.compiler(Compiler::Clang)
    }

    /// Compiles as C++, whatever the first source's name.
    pub fn cxx(mut self) -> Self {
        self.cxx = true;
        self
    }

    /// Compiles, unless the same sources, headers, flags and installation were compiled before.
    /// With `-c` or `-shared`, the result is an object or a library.
    #[track_caller]
    pub fn compile(&self) -> Program {
        let folder = target_dir().join(format!("farside-tests/programs/{:016x}", self.key()));
        let path = folder.join(self.sources[0].file_stem().expect("a source has a name"));
        fs::create_dir_all(&folder).expect("the target directory is writable");
        let lock = File::create(folder.join(".lock")).expect("the target directory is writable");
        lock.lock().expect("the target directory supports locks");
        if !path.exists() {
            let unfinished = folder.join(".unfinished");
            self.job(&unfinished).run().assert_success();
            fs::rename(unfinished, &path).expect("the compiler wrote its output");
        }
        Program(path)
    }

    /// Runs the compiler for its status and messages, and discards what it built.
    pub fn attempt(&self) -> Outcome {
        self.job(&scratch().path().join("a.out")).run()
    }

    fn job(&self, output: &Path) -> Job {
        let (wrapper, variable, compiler) = match (self.cxx, self.compiler) {
            (false, Compiler::Gcc) => ("oshcc", "FARSIDE_CC", "gcc"),
            (false, Compiler::Clang) => ("oshcc", "FARSIDE_CC", "clang"),
            (true, Compiler::Gcc) => ("oshc++", "FARSIDE_CXX", "g++"),
            (true, Compiler::Clang) => ("oshc++", "FARSIDE_CXX", "clang++"),
        };
        let mut job = Job::command(command(wrapper))
            .env(variable, compiler)
            .timeout(300)
            .args(["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", "-I"])
            .arg(source(""));
        for file in &self.sources {
            job = if self.cxx && file.extension().is_some_and(|e| e == "c") {
                job.args(["-x", "c++"]).arg(file).args(["-x", "none"])
            } else {
                job.arg(file)
            };
        }
        let job = job.args(&self.flags).arg("-o").arg(output);
        let links = |flag: &OsString| {
            !["-c", "-S", "-E", "-fsyntax-only"]
                .iter()
                .any(|f| flag == f)
        };
        job.args(self.flags.iter().all(links).then_some("-lm"))
    }

    #[track_caller]
    fn key(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        (self, surroundings()).hash(&mut hasher);
        for file in &self.sources {
            match fs::read(file) {
                Ok(content) => content.hash(&mut hasher),
                Err(error) => panic!("cannot read {}: {error}", file.display()),
            }
        }
        hasher.finish()
    }
}

/// A digest of what any program may include or link.
fn surroundings() -> u64 {
    static DIGEST: OnceLock<u64> = OnceLock::new();
    *DIGEST.get_or_init(|| {
        let mut hasher = DefaultHasher::new();
        // Installing leaves an unchanged file alone, so its date stands for its content.
        for folder in ["bin", "include", "lib"] {
            for file in files_under(&prefix().join(folder)) {
                let modified = file.metadata().and_then(|m| m.modified()).ok();
                (file, modified).hash(&mut hasher);
            }
        }
        for file in files_under(&source("")) {
            let compiled = |e: &OsStr| e == "c" || e == "cpp" || e == "cc";
            if !file.extension().is_some_and(compiled) {
                fs::read(&file).ok().hash(&mut hasher);
            }
        }
        hasher.finish()
    })
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.path() {
            path if path.is_dir() => files.extend(files_under(&path)),
            path => files.push(path),
        }
    }
    files.sort();
    files
}

/// What a [`Build`] made.
#[derive(Clone, Debug)]
pub struct Program(PathBuf);

impl Program {
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A job of `pes` PEs under `oshrun`.
    pub fn job(&self, pes: usize) -> Job {
        Job::new(self, pes)
    }

    /// The program with no launcher.
    pub fn alone(&self) -> Job {
        Job::command(self)
    }
}

impl AsRef<OsStr> for Program {
    fn as_ref(&self) -> &OsStr {
        self.0.as_os_str()
    }
}
