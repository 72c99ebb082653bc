//! `shmem.fh` and the routines behind it.
//!
//! The header declares each routine as a generic interface over an alias. Only then may a program
//! declare the routine too, as some do and others don't. Its lines fit both source forms.

use super::parameter;
use crate::emit::definitions::{bind, for_each_routine};
use crate::emit::syntax::{finish, function, lines};
use crate::model::{Constant, Family, Routine};
use crate::table::fortran::{MODULE_SYMBOLS, families};

pub fn symbols() -> Vec<String> {
    let families = families();
    let routines = families.iter().flat_map(Family::routines);
    routines
        .flat_map(|routine| [alias(&routine), Some(routine.name)])
        .flatten()
        .map(|name| name + "_")
        .chain(MODULE_SYMBOLS.map(String::from))
        .collect()
}

/// None where the header has nothing to add, or would hide a string's length.
fn alias(routine: &Routine) -> Option<String> {
    let signature = routine.signature();
    let is_bare = signature.returns == "void" && signature.parameters.is_empty();
    let takes_text = signature.parameters.iter().any(|p| p.c == "char *");
    (!is_bare && !takes_text).then(|| format!("farside_{}", routine.name))
}

pub fn wrappers(families: &[Family]) -> String {
    let mut text = "#include \"fortran.h\"\n".to_owned();
    for family in families {
        let signature = family.signature(false);
        let bind = |code: &str| bind(code, &signature, false, "");
        let mut body = vec![function("NAME##_", &signature, Some("")) + " {"];
        body.extend(
            family
                .direct
                .iter()
                .map(|code| format!("    {}", bind(code))),
        );
        body.push(format!("    {}", finish(&signature, &bind(&family.body))));
        body.push("}".to_owned());
        if family.routines().iter().any(|r| alias(r).is_some()) {
            body.push("HEADER_ALIAS(NAME)".to_owned());
        }
        text += &for_each_routine(family, false, &body);
    }
    text
}

pub fn constants(constants: &[Constant]) -> String {
    let is_in_1_4 = |c: &&Constant| c.underscored || c.name.ends_with("SYNC_SIZE");
    lines(constants.iter().filter(is_in_1_4), |constant| {
        format!("      {}", parameter(constant, ""))
    })
}

pub fn interfaces(routines: &[Routine]) -> String {
    routines.iter().filter_map(interface).collect()
}

/// Arguments go unchecked, because the standard lets one routine take buffers of any type and
/// rank. As targets, they may change during a later call.
fn interface(routine: &Routine) -> Option<String> {
    let (name, alias, signature) = (&routine.name, alias(routine)?, routine.signature());
    let result = match signature.returns.as_str() {
        "void" => None,
        "int32_t" => Some("integer(4)"),
        "int64_t" | "void *" => Some("integer(8)"),
        "float" => Some("real(4)"),
        "double" => Some("real(8)"),
        "logical" => Some("logical(4)"),
        other => panic!("{name} returns {other}, which has no Fortran type"),
    };
    let kind = result.map_or("subroutine", |_| "function");
    let letters = ('a'..).take(signature.parameters.len());
    let dummies = letters.map(String::from).collect::<Vec<_>>().join(",");
    let mut text = format!("      interface {name}\n        {kind} {alias}({dummies})\n");
    if let Some(result) = result {
        text += &format!("          {result} {alias}\n");
    }
    if !dummies.is_empty() {
        text += &format!(
            "!GCC$ ATTRIBUTES NO_ARG_CHECK :: {dummies}\n          \
             integer, dimension(*), target :: {dummies}\n"
        );
    }
    Some(text + &format!("        end {kind}\n      end interface\n"))
}
