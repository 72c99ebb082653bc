//! The one table of Farside's C interface, and the generator of everything that follows from it:
//! prototypes, generics, inline forms, the library's wrappers, its version script, the Fortran
//! interfaces and the reference.

mod emit;
mod model;
pub mod reference;
mod table;

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::Path;

/// The crate that holds the generated files, relative to the workspace.
const CAPI: &str = "crates/farside-capi";

/// Brings the generated files of the workspace at `root` up to date.
pub fn write(root: &Path) -> Result<()> {
    for file in emit::files() {
        let path = root.join(CAPI).join(&file.path);
        // An untouched file keeps its time, so nothing is rebuilt.
        if holds(&path, &file.text) {
            continue;
        }
        path.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, &file.text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

/// Fails, naming the files, unless those of the workspace at `root` match the table.
pub fn check(root: &Path) -> Result<()> {
    let stale: Vec<String> = emit::files()
        .into_iter()
        .filter(|file| !holds(&root.join(CAPI).join(&file.path), &file.text))
        .map(|file| format!("{CAPI}/{}", file.path))
        .collect();
    ensure!(
        stale.is_empty(),
        "these files do not match the API table; run `cargo run -p farside-apigen`:\n  {}",
        stale.join("\n  ")
    );
    Ok(())
}

/// Every symbol that the shared library exports, sorted.
pub fn exported_symbols() -> Vec<String> {
    let mut symbols = standard_symbols();
    symbols.extend(
        table::extensions::all()
            .iter()
            .flat_map(model::Extension::exported_symbols),
    );
    symbols.sort();
    symbols
}

fn standard_symbols() -> Vec<String> {
    table::sections()
        .iter()
        .flat_map(model::Section::symbols)
        .chain(table::VARIABLES.iter().map(|&name| name.to_owned()))
        .chain(emit::fortran::symbols())
        .collect()
}

fn holds(path: &Path, text: &str) -> bool {
    fs::read(path).is_ok_and(|found| found == text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_symbol_is_defined_twice() {
        for pair in exported_symbols().windows(2) {
            assert_ne!(pair[0], pair[1]);
        }
    }

    #[test]
    fn check_names_a_stale_file_and_write_repairs_it() -> Result<()> {
        let root = tempfile::tempdir()?;
        assert!(check(root.path()).is_err());
        write(root.path())?;
        check(root.path())?;
        fs::write(
            root.path().join(CAPI).join("c/exports/standard.map"),
            "edited",
        )?;
        let complaint = check(root.path()).unwrap_err().to_string();
        assert!(complaint.ends_with(":\n  crates/farside-capi/c/exports/standard.map"));
        write(root.path())?;
        check(root.path())
    }

    #[test]
    fn the_committed_files_match_the_table() -> Result<()> {
        check(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
    }
}
