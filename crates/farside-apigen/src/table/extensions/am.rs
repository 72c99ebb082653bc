//! The active messages of `shmemx.h`.

use super::gasnet::local;
use crate::model::{Extension, Section};
use crate::table::single;

pub fn extension() -> Extension {
    let families = vec![
        local(
            "void",
            "shmemx_am_register",
            "int id, shmemx_am_handler_t handler, void *context",
            "farside_am_register(ROUTINE, id, handler, context)",
        ),
        single(
            "void",
            "shmemx_am_request",
            "int id, const void *payload, size_t bytes, int pe",
            "farside_am_request(ROUTINE, id, payload, bytes, pe)",
        ),
        local(
            "void",
            "shmemx_am_reply",
            "shmemx_am_token_t token, int id, const void *payload, size_t bytes",
            "farside_am_reply(ROUTINE, token, id, payload, bytes)",
        ),
        local(
            "int",
            "shmemx_am_source",
            "shmemx_am_token_t token",
            "farside_am_source(ROUTINE, token)",
        ),
        single("int", "shmemx_am_poll", "", "farside_am_poll(ROUTINE)"),
        single("void", "shmemx_am_quiet", "", "farside_am_quiet(ROUTINE)"),
        local(
            "void",
            "shmemx_am_start_progress_thread",
            "",
            "farside_am_start_progress_thread(ROUTINE)",
        ),
    ];
    Extension {
        section: Section {
            name: "am",
            families,
        },
        symbols: Vec::new(),
    }
}
