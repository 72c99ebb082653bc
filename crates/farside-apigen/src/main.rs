//! Regenerates the C interface of this workspace.

use std::path::Path;

fn main() -> anyhow::Result<()> {
    farside_apigen::write(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../.."))
}
