//! `cargo xtask generate`.

use crate::process::{self, command};
use anyhow::{Result, ensure};
use farside_tests::{prefix, root};
use std::collections::BTreeSet;

pub fn run(check: bool) -> Result<()> {
    if check {
        farside_apigen::check(root())?;
        check_exports()
    } else {
        farside_apigen::write(root())
    }
}

fn check_exports() -> Result<()> {
    let listing = process::output(
        command("nm")
            .args(["--dynamic", "--defined-only", "--portability"])
            .arg(prefix().join("lib/libfarside.so")),
    )?;
    // A line is "NAME@VERSION TYPE ...", and type A marks the name of a version itself.
    let exported: BTreeSet<_> = listing
        .lines()
        .filter(|line| line.split(' ').nth(1) != Some("A"))
        .filter_map(|line| line.split([' ', '@']).next())
        .map(String::from)
        .collect();
    let expected: BTreeSet<_> = farside_apigen::exported_symbols().into_iter().collect();
    ensure!(
        exported == expected,
        "libfarside.so differs from the API table\n  missing: {:?}\n  extra: {:?}",
        &expected - &exported,
        &exported - &expected,
    );
    println!(
        "The generated files and {} exports match the API table",
        exported.len()
    );
    Ok(())
}
