//! Reading the checkpoints in a directory. Each is a folder with one file for each PE.

use crc32c::crc32c_append;
use farside_proto::checkpoint::Id;
use farside_proto::checkpoint::format::{self, Contents, Flaw, Label, TRAILER_BYTES};

use std::fs::{self, File};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// Small enough to stay in the cache between the copy and the checksum.
pub const CHUNK_BYTES: usize = 512 << 10;

/// Why a checkpoint can't be used.
#[derive(Debug)]
pub struct Fault {
    pe: u32,
    cause: Cause,
}

#[derive(Debug)]
enum Cause {
    Flaw(Flaw),
    Stray,
    Unreadable(io::Error),
}

impl From<Flaw> for Cause {
    fn from(flaw: Flaw) -> Self {
        Self::Flaw(flaw)
    }
}

impl From<io::Error> for Cause {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error)
    }
}

impl Fault {
    /// Otherwise the checkpoint may well be whole, for another version of Farside or another user.
    pub fn is_damage(&self) -> bool {
        match &self.cause {
            Cause::Flaw(flaw) => !matches!(flaw, Flaw::Version(_)),
            Cause::Stray => true,
            Cause::Unreadable(error) => error.kind() != io::ErrorKind::PermissionDenied,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", part_name(self.pe))?;
        match &self.cause {
            Cause::Flaw(flaw) => flaw.fmt(f),
            Cause::Stray => f.write_str("belongs to another checkpoint or PE"),
            Cause::Unreadable(error) if error.kind() == io::ErrorKind::NotFound => {
                f.write_str("is missing")
            }
            Cause::Unreadable(error) => write!(f, "can't be read: {error}"),
        }
    }
}

fn folder_name(number: u64) -> String {
    format!("checkpoint-{number:06}")
}

pub fn part_name(pe: u32) -> String {
    format!("pe-{pe}")
}

/// Whether [`part_name`] gives this name.
pub fn is_part_name(name: &str) -> bool {
    let pe = name.strip_prefix("pe-").and_then(|pe| pe.parse().ok());
    pe.is_some_and(|pe| name == part_name(pe))
}

/// The names in a directory that are text, as all of ours are.
pub fn names(directory: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().into_string().ok());
    let names = fs::read_dir(directory)?.map(name);
    names.filter_map(Result::transpose).collect()
}

#[derive(Clone, Debug)]
pub struct Folder {
    pub number: u64,
    pub path: PathBuf,
}

impl Folder {
    pub fn new(directory: &Path, number: u64) -> Self {
        let path = directory.join(folder_name(number));
        Self { number, path }
    }

    /// The checkpoints in a directory, whole or not, the newest first.
    pub fn all(directory: &Path) -> io::Result<Vec<Self>> {
        let folder = |name: String| {
            let number = name.strip_prefix("checkpoint-")?.parse().ok()?;
            ((1..=Id::MAX_NUMBER).contains(&number) && name == folder_name(number))
                .then(|| Self::new(directory, number))
        };
        let mut all: Vec<Self> = names(directory)?.into_iter().filter_map(folder).collect();
        all.sort_by_key(|folder| std::cmp::Reverse(folder.number));
        Ok(all)
    }

    /// What the first part says of the whole.
    pub fn label(&self) -> Result<Label, Fault> {
        Ok(self.open(0, None)?.contents.manifest.label)
    }

    /// Opens a part, and checks all but its data.
    pub fn part(&self, pe: u32, label: Label) -> Result<Part, Fault> {
        self.open(pe, Some(label))
    }

    fn open(&self, pe: u32, label: Option<Label>) -> Result<Part, Fault> {
        let open = || -> Result<Part, Cause> {
            // Opening a FIFO would otherwise wait for a writer.
            let file = File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(self.path.join(part_name(pe)))?;
            let len = file.metadata()?.len();
            let start = |bytes: usize| -> Result<Vec<u8>, Cause> {
                let mut start = vec![0; (bytes as u64 <= len).then_some(bytes).ok_or(Flaw::Short)?];
                file.read_exact_at(&mut start, 0)?;
                Ok(start)
            };
            let header_bytes = format::header_bytes(&start(format::PREAMBLE_BYTES)?)?;
            let contents = Contents::parse(&start(header_bytes)?)?;
            let manifest = &contents.manifest;
            if manifest.number != pe || label.is_some_and(|label| label != manifest.label) {
                return Err(Cause::Stray);
            }
            match len.cmp(&(contents.bytes() + TRAILER_BYTES)) {
                std::cmp::Ordering::Less => Err(Flaw::Short.into()),
                std::cmp::Ordering::Greater => Err(Flaw::Long.into()),
                std::cmp::Ordering::Equal => Ok(Part { file, contents }),
            }
        };
        open().map_err(|cause| Fault { pe, cause })
    }

    /// Opens every part in turn.
    pub fn for_each_part(
        &self,
        mut visit: impl FnMut(Part) -> Result<(), Fault>,
    ) -> Result<Label, Fault> {
        let label = self.label()?;
        (0..label.pes).try_for_each(|pe| visit(self.part(pe, label)?))?;
        Ok(label)
    }
}

pub struct Part {
    file: File,
    pub contents: Contents,
}

impl Part {
    pub fn verify(&self) -> Result<(), Fault> {
        self.read(|_, _| ())
    }

    /// Hands over the whole part in pieces, each with its offset. They are good if this succeeds.
    pub fn read(&self, mut take: impl FnMut(usize, &[u8])) -> Result<(), Fault> {
        let mut read = || -> Result<(), Cause> {
            let len = self.contents.bytes() as usize;
            let (mut buffer, mut checksum) = (vec![0; CHUNK_BYTES.min(len)], 0);
            for offset in (0..len).step_by(CHUNK_BYTES) {
                let piece = &mut buffer[..CHUNK_BYTES.min(len - offset)];
                self.file.read_exact_at(piece, offset as u64)?;
                checksum = crc32c_append(checksum, piece);
                take(offset, piece);
            }
            let mut trailer = [0; TRAILER_BYTES as usize];
            self.file.read_exact_at(&mut trailer, len as u64)?;
            match trailer == checksum.to_le_bytes() {
                true => Ok(()),
                false => Err(Flaw::Checksum.into()),
            }
        };
        let pe = self.contents.manifest.number;
        read().map_err(|cause| Fault { pe, cause })
    }
}
