//! The files that have a line for each name.

use super::generics::Generics;
use super::syntax::{function, lines};
use crate::model::{Constant, Routine};

pub fn constants(constants: &[Constant]) -> String {
    let underscored = constants.iter().filter(|constant| constant.underscored);
    lines(constants, |Constant { name, value, .. }| {
        format!("#define {name} {value}")
    }) + &lines(underscored, |Constant { name, .. }| {
        format!("#define _{name} {name}")
    })
}

pub fn prototypes<'a>(routines: &[Routine<'a>], name: impl Fn(&Routine<'a>) -> String) -> String {
    lines(routines, |routine| {
        function(&name(routine), &routine.signature(), None) + ";"
    })
}

/// The macros that let a routine take a pointer to volatile.
pub fn volatile_on(routines: &[Routine]) -> String {
    let routines = routines
        .iter()
        .filter(|routine| routine.family.takes_volatile);
    lines(routines, |routine| {
        let name = &routine.name;
        let parameters = routine.signature().parameters;
        let pointee = parameters[0].c.trim_end_matches([' ', '*']);
        let (rest, passed) = match parameters.len() {
            1 => ("", ""),
            _ => (", ...", ", __VA_ARGS__"),
        };
        format!("#define {name}(p{rest}) {name}(FARSIDE_DROP_VOLATILE({pointee}, p){passed})")
    })
}

pub fn volatile_off(routines: &[Routine], generics: &Generics) -> String {
    let macros = routines.iter().filter(|routine| {
        routine.family.takes_volatile && !generics.contains_key(routine.name.as_str())
    });
    lines(macros, |routine| format!("#undef {}", routine.name))
}

pub fn inlined(routines: &[Routine]) -> String {
    let inlined = routines
        .iter()
        .filter(|routine| routine.family.direct.is_some());
    lines(inlined, |routine| format!("INLINED({})", routine.name))
}
