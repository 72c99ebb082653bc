//! `farside checkpoints DIR`.

use super::draft::Draft;
use crate::error::{Context, Error};
use farside_proto::size::Bytes;
use farside_sys::checkpoints::disk::Folder;
use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

/// The end of the year 9999, after which a time can't be printed.
const LAST_TIME: u64 = 253_402_300_799;

/// Lists and verifies the checkpoints in a directory, the newest first. The exit status is 0 if
/// there are some, and all are whole.
pub fn list(directory: &Path) -> Result<u8, Error> {
    let step = format!("read {}", directory.display());
    let folders = Folder::all(directory).cannot(&step)?;
    let print = |text: String| match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("print the list"),
    };
    for draft in Draft::all(directory).cannot(&step)? {
        let name = name_of(&draft.path);
        print(format!("{name}: partial, being written or abandoned\n"))?;
    }
    let (mut whole, mut faulty) = (0, 0);
    for folder in &folders {
        let name = name_of(&folder.path);
        match describe(folder) {
            Ok(description) => {
                whole += 1;
                print(format!("{name}: whole, {description}"))?;
            }
            // A running job has just removed it.
            Err(_) if !folder.path.is_symlink() && !folder.path.exists() => {}
            Err(fault) => {
                faulty += 1;
                print(format!("{name}: {fault}\n"))?;
            }
        }
    }
    if whole == 0 {
        let directory = directory.display();
        return Err(Error::new(format!("{directory} holds no whole checkpoint")));
    }
    Ok((faulty > 0).into())
}

fn name_of(path: &Path) -> std::ffi::os_str::Display<'_> {
    path.file_name().unwrap_or_default().display()
}

fn describe(folder: &Folder) -> Result<String, String> {
    let (mut sizes, mut time) = (BTreeMap::<String, Vec<u64>>::new(), 0);
    let label = folder.for_each_part(|part| {
        let manifest = &part.contents.manifest;
        time = manifest.time.max(time);
        for region in &manifest.regions {
            let sizes = sizes.entry(region.name.clone()).or_default();
            sizes.push(region.bytes);
        }
        part.verify()
    });
    let pes = label
        .map_err(|fault| match fault.is_damage() {
            true => format!("damaged: {fault}"),
            false => format!("not readable: {fault}"),
        })?
        .pes;
    let total = Bytes(sizes.values().flatten().copied().map(u128::from).sum());
    let time =
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(time.min(LAST_TIME)));
    let plural = if pes == 1 { "" } else { "s" };
    let mut text = format!("{pes} PE{plural}, {total}, taken {time}\n");
    for (name, mut sizes) in sizes {
        sizes.resize(pes as usize, 0);
        sizes.sort_unstable();
        let (least, most) = (sizes[0], sizes[sizes.len() - 1]);
        let range = match least == most {
            true => most.to_string(),
            false => format!("{least} to {most}"),
        };
        writeln!(text, "    {name:?}: {range} bytes a PE").expect("a string takes any text");
    }
    Ok(text)
}
