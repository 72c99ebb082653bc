//! Which C routines the module offers, and under which names.

use super::parameter;
use super::procedure::Procedure;
use crate::emit::syntax::lines;
use crate::model::{Constant, Routine};
use std::collections::BTreeMap;

/// C's type names, and their Fortran types.
const TYPES: [(&str, &str); 8] = [
    ("int8", "integer(c_int8_t)"),
    ("int16", "integer(c_int16_t)"),
    ("int32", "integer(c_int32_t)"),
    ("int64", "integer(c_int64_t)"),
    ("float", "real(c_float)"),
    ("double", "real(c_double)"),
    ("complexf", "complex(c_float_complex)"),
    ("complexd", "complex(c_double_complex)"),
];

/// The types that have no transfers in C, and travel by size.
const SIZED: [(&str, &str); 3] = [
    ("32", "logical(4)"),
    ("64", "complex(c_float_complex)"),
    ("128", "complex(c_double_complex)"),
];

const DEPRECATED: [&str; 9] = [
    "fetch", "set", "swap", "cswap", "finc", "inc", "fadd", "add", "wait",
];

pub const EXTENSIONS: [&str; 2] = ["recovery", "checkpoints"];

/// These are variadic, or take a string, a procedure or a logical.
const WRITTEN_BY_HAND: [&str; 7] = [
    "cleanup_pop",
    "cleanup_push",
    "pcontrol",
    "info_get_name",
    "protect",
    "register_crash_handler",
    "run_resilient",
];

pub fn procedures<'a>(routines: &'a [Routine<'a>]) -> Vec<Procedure<'a>> {
    let offered = routines.iter().filter(|routine| is_offered(routine));
    offered
        .filter_map(|routine| {
            let find = |types: &[(&str, &'static str)]| {
                let found = types.iter().find(|(name, _)| *name == routine.element.name);
                found.map(|&(_, fortran)| fortran)
            };
            let (name, element) = match routine.element.name {
                "" | "mem" => (routine.name.clone(), "type(*)"),
                // Fortran ignores case, and so cannot tell these from the constants.
                _ if routine.name.starts_with("shmem_signal_") => (
                    routine.name.replace("shmem_", "shmemx_"),
                    "integer(c_int64_t)",
                ),
                size if routine.element.bytes.is_some() => {
                    (routine.name.replace(size, ""), find(&SIZED)?)
                }
                _ => (routine.generic?.to_owned(), find(&TYPES)?),
            };
            let context_name = routine.name.replacen("shmem_", "shmem_ctx_", 1);
            let on_context = routines
                .iter()
                .find(|other| other.context && other.name == context_name);
            Some(Procedure {
                name,
                element,
                routine,
                on_context,
            })
        })
        .collect()
}

fn is_offered(routine: &Routine) -> bool {
    let Some(("shmem" | "shmemx", name)) = routine.name.split_once('_') else {
        return false;
    };
    let operation = routine.generic.and_then(|name| name.strip_prefix("shmem_"));
    let is_deprecated = operation.is_some_and(|operation| DEPRECATED.contains(&operation))
        || name.contains("cache")
        || name.starts_with("udcflush")
        || routine
            .signature()
            .parameters
            .iter()
            .any(|p| p.name == "pSync");
    !routine.context && !is_deprecated && !WRITTEN_BY_HAND.contains(&name)
}

pub fn names(constants: &[Constant], procedures: &[Procedure]) -> String {
    let is_current = |c: &&Constant| !c.name.contains("_SYNC_") && !c.name.contains("WRKDATA");
    let mut text = lines(constants.iter().filter(is_current), |constant| {
        parameter(constant, ", public")
    });
    let mut generics = BTreeMap::<&str, Vec<String>>::new();
    for procedure in procedures {
        generics
            .entry(&procedure.name)
            .or_default()
            .push(procedure.specific_name());
    }
    for (name, specifics) in generics {
        let specifics = lines(specifics, |specific| {
            format!("  module procedure {specific}")
        });
        text += &format!("\npublic :: {name}\ninterface {name}\n{specifics}end interface\n");
    }
    text
}

pub fn definitions(procedures: &[Procedure]) -> String {
    procedures.iter().map(Procedure::definition).collect()
}
