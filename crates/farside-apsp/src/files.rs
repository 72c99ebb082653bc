//! The job's scratch folder, and the files that it writes.

use crate::input::Source;
use crate::options::Options;
use crate::spool::TABLES;
use anyhow::{Context, Result, ensure};
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Whether a path is read or written just once, in order.
fn is_stream(path: &Path) -> bool {
    let is_special = |it: fs::Metadata| !it.is_file() && !it.is_dir();
    let is_descriptor = [
        "/dev/fd",
        "/dev/stdin",
        "/dev/stdout",
        "/dev/stderr",
        "/proc",
    ];
    path == Path::new("-")
        || is_descriptor.iter().any(|start| path.starts_with(start))
        || path.metadata().is_ok_and(is_special)
}

pub enum Output {
    Stream(PathBuf),
    /// It is replaced only once the new one is whole.
    File(PathBuf),
}

impl Output {
    fn new(path: &Path) -> Result<Self> {
        if is_stream(path) {
            return Ok(Self::Stream(path.into()));
        }
        let resolve = || {
            ensure!(!path.is_dir(), "it is a folder");
            let path = std::path::absolute(path)?;
            let (folder, name) = path
                .parent()
                .zip(path.file_name())
                .context("it has no name")?;
            let folder = folder.canonicalize()?;
            let path = path.canonicalize().unwrap_or_else(|_| folder.join(name));
            let written = if path.exists() { &path } else { &folder };
            rustix::fs::access(written, rustix::fs::Access::WRITE_OK)?;
            Ok(Self::File(path))
        };
        resolve().with_context(|| format!("cannot write {}", path.display()))
    }

    fn path(&self) -> &Path {
        let (Self::Stream(path) | Self::File(path)) = self;
        path
    }

    pub fn is_stdout(&self) -> bool {
        ["-", "/dev/stdout"].map(Path::new).contains(&self.path())
    }
}

pub struct Files {
    /// Where the scratch folder is.
    parent: PathBuf,
    /// Hidden, and different for each job.
    name: String,
    pub tables: [Option<Output>; TABLES],
    pub graph: Option<Output>,
}

impl Files {
    pub fn plan(options: &Options, job: u64) -> Result<Self> {
        let output = |path: &Option<PathBuf>| path.as_deref().map(Output::new).transpose();
        let tables = [output(&options.distances)?, output(&options.predecessors)?];
        let graph = output(&options.saved_graph)?;
        let mut taken = match &options.source {
            Source::File { path, .. } if !is_stream(path) => Vec::from_iter(path.canonicalize()),
            _ => Vec::new(),
        };
        let outputs = || tables.iter().chain([&graph]).flatten();
        for path in outputs()
            .map(Output::path)
            .filter(|&path| path != Path::new("/dev/null"))
        {
            ensure!(
                !taken.iter().any(|it| it == path),
                "{} is named twice",
                path.display()
            );
            taken.push(path.into());
        }
        let beside = outputs().find_map(|output| match output {
            Output::File(path) => Some(path.parent()?.into()),
            Output::Stream(_) => None,
        });
        Ok(Self {
            parent: options
                .scratch
                .clone()
                .or(beside)
                .unwrap_or_else(std::env::temp_dir),
            name: format!(".farside-apsp-{job:016x}"),
            tables,
            graph,
        })
    }

    fn folder(&self) -> PathBuf {
        self.parent.join(&self.name)
    }

    pub fn create_folder(&self) -> Result<()> {
        match fs::create_dir(self.folder()) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            outcome => {
                outcome.with_context(|| format!("cannot write in {}", self.parent.display()))
            }
        }
    }

    pub fn remove_folder(&self) {
        // Another PE may be doing the same.
        let _ = fs::remove_dir_all(self.folder());
    }

    pub fn spool(&self, pe: usize) -> PathBuf {
        self.folder().join(format!("rows-{pe}"))
    }

    /// Points `source` at a copy if it can be read only once. One PE `makes` the copy.
    pub fn keep_input(&self, source: &mut Source, makes: bool) -> Result<()> {
        let Source::File { name, path } = source else {
            return Ok(());
        };
        if is_stream(name) {
            *path = self.folder().join("input");
            let copy = || match name == Path::new("-") {
                true => io::copy(&mut io::stdin(), &mut File::create(&path)?),
                false => io::copy(&mut File::open(&name)?, &mut File::create(&path)?),
            };
            makes
                .then(copy)
                .transpose()
                .with_context(|| name.display().to_string())?;
        }
        Ok(())
    }

    /// Refuses a job whose rows can't fit, at even one digit a number.
    pub fn check_room(&self, vertices: usize) -> Result<()> {
        let needed = 2 * (vertices as u64).pow(2) * self.tables.iter().flatten().count() as u64;
        // Some file systems give no figures.
        let disk = rustix::fs::statvfs(&self.parent)
            .ok()
            .filter(|disk| disk.f_blocks != 0);
        let free = disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize));
        ensure!(
            needed <= free,
            "the rows of {vertices} vertices take at least {} MB, but {} has {} MB free",
            needed / 1_000_000,
            self.parent.display(),
            free / 1_000_000
        );
        Ok(())
    }

    /// Has `fill` write an output, unless this job has written it before a crash.
    pub fn write(
        &self,
        output: &Output,
        label: &str,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let [begun, done] =
            ["begun", "done"].map(|state| self.folder().join(format!("{label}-{state}")));
        if done.exists() {
            return Ok(());
        }
        let finish = |sink: &mut dyn Write| {
            let mut sink = BufWriter::with_capacity(1 << 18, sink);
            fill(&mut sink)?;
            anyhow::Ok(sink.flush()?)
        };
        let write = || {
            match output {
                Output::Stream(path) => {
                    ensure!(!begun.exists(), "the PE that was writing it has crashed");
                    File::create(begun)?;
                    match output.is_stdout() {
                        true => finish(&mut io::stdout().lock())?,
                        false => finish(&mut File::options().append(true).open(path)?)?,
                    }
                }
                Output::File(path) => {
                    let draft = path.with_file_name(format!("{}-{label}", self.name));
                    let written = finish(&mut File::create(&draft)?)
                        .and_then(|()| Ok(fs::rename(&draft, path)?));
                    written.inspect_err(|_| drop(fs::remove_file(&draft)))?;
                }
            }
            anyhow::Ok(File::create(done).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", output.path().display()))
    }
}
