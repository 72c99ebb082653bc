//! Crash handlers, repairs and resilient runs.

use crate::model::{Extension, Section};
use crate::table::single;

pub fn extension() -> Extension {
    let repair = |name, kind| single("int", name, "", &format!("farside_repair(ROUTINE, {kind})"));
    let handler = |name, body| single("void", name, "int errcode", body).local();
    let families = vec![
        single(
            "void",
            "shmemx_register_crash_handler",
            "shmemx_crash_handler_fn_t handler",
            "farside_register_crash_handler(ROUTINE, handler)",
        )
        .local(),
        handler(
            "shmemx_crash_handler_abort",
            "farside_global_exit(ROUTINE, errcode)",
        ),
        handler(
            "shmemx_crash_handler_break",
            "(farside_report_crash(errcode), farside_break_waits())",
        ),
        handler(
            "shmemx_crash_handler_report",
            "farside_report_crash(errcode)",
        ),
        single(
            "int",
            "shmemx_pe_crashed",
            "int pe",
            "farside_pe_crashed(ROUTINE, pe)",
        )
        .local(),
        single(
            "int",
            "shmemx_pe_my_incarnation",
            "",
            "farside_incarnation(ROUTINE)",
        )
        .local(),
        single(
            "int",
            "shmemx_ft_barrier_all",
            "",
            "farside_ft_barrier(ROUTINE)",
        ),
        repair("shmemx_ftshrink", "FARSIDE_SHRINK"),
        repair("shmemx_ftblank", "FARSIDE_BLANK"),
        repair("shmemx_ftreplace", "FARSIDE_REPLACE"),
        single(
            "int",
            "shmemx_run_resilient",
            "shmemx_body_fn_t body, void *argument",
            "farside_run_resilient(ROUTINE, body, argument)",
        )
        .local(),
        single(
            "void",
            "shmemx_cleanup_push",
            "shmemx_cleanup_fn_t cleanup, void *argument",
            "farside_cleanup_push(ROUTINE, cleanup, argument)",
        )
        .local(),
        single(
            "void",
            "shmemx_cleanup_pop",
            "int execute",
            "farside_cleanup_pop(ROUTINE, execute)",
        )
        .local(),
    ];
    Extension {
        section: Section {
            name: "recovery",
            families,
        },
        symbols: [
            "shmemx_error",
            "farside_run_resilient_with",
            "farside_prepare_to_leave",
        ]
        .map(String::from)
        .into(),
    }
}
