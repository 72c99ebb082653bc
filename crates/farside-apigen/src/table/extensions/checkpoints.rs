//! Checkpoints of named memory.

use crate::model::{Extension, Section};
use crate::table::single;

pub fn extension() -> Extension {
    let families = vec![
        single(
            "int",
            "shmemx_protect",
            "const char *name, void *address, size_t bytes",
            "farside_protect(ROUTINE, name, address, bytes)",
        )
        .local(),
        single(
            "int",
            "shmemx_checkpoint",
            "",
            "farside_checkpoint(ROUTINE)",
        ),
        single("int", "shmemx_rollback", "", "farside_rollback(ROUTINE)"),
    ];
    Extension {
        section: Section {
            name: "checkpoints",
            families,
        },
        symbols: Vec::new(),
    }
}
