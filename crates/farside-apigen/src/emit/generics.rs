//! C11 generics and C++ overloads.

use super::syntax::{PREFIX, arguments, comma_separated, function, instantiate, lines};
use crate::model::{Routine, Signature};
use std::collections::BTreeMap;

/// For each generic name, its routines by their number of parameters.
pub type Generics<'a> = BTreeMap<&'a str, BTreeMap<usize, Vec<Routine<'a>>>>;

pub fn collect<'a>(routines: &[Routine<'a>]) -> Generics<'a> {
    let mut generics = Generics::new();
    for routine in routines {
        let Some(name) = routine.generic else {
            continue;
        };
        let arity = routine.signature().parameters.len();
        let choices = generics.entry(name).or_default().entry(arity).or_default();
        if choices
            .iter()
            .all(|other| other.element.builtin != routine.element.builtin)
        {
            choices.push(routine.clone());
        }
    }
    generics
}

/// Macros that choose by the number of arguments, and then by the type of the first pointer.
pub fn c11(generics: &Generics) -> String {
    let mut text = String::new();
    for (name, forms) in generics {
        let form_name = |arity: usize| format!("FARSIDE_{}_{arity}", name.to_uppercase());
        text += "\n";
        text += &lines(forms, |(&arity, choices)| {
            format!("#define {}{}", form_name(arity), selection(choices))
        });
        let most = forms.keys().copied().max().unwrap_or_default();
        let least = forms.keys().copied().min().unwrap_or_default();
        // Any other number of arguments reaches a form too, whose prototype then reports it.
        let by_count = comma_separated((1..=most).rev().map(|arity| {
            form_name(if forms.contains_key(&arity) {
                arity
            } else {
                least
            })
        }));
        text += &format!("#undef {name}\n#define {name}(...) ");
        text += &match forms.len() {
            1 => format!("{}(__VA_ARGS__)\n", form_name(most)),
            _ => format!("FARSIDE_AFTER_{most}(__VA_ARGS__, {by_count}, 0)(__VA_ARGS__)\n"),
        };
    }
    text
}

/// The parameters and the body of the macro that calls one of `choices`.
fn selection(choices: &[Routine]) -> String {
    let Routine {
        name,
        family,
        context,
        ..
    } = &choices[0];
    let position = family.signature(*context).first_typed();
    let Some(position) = position.filter(|_| choices.len() > 1) else {
        return format!("(...) {name}(__VA_ARGS__)");
    };
    let before: String = (0..position).map(|index| format!("a{index}, ")).collect();
    let associations = comma_separated(
        choices
            .iter()
            .map(|routine| format!("{}: {}", routine.element.c, routine.name)),
    );
    let pointer = if family.takes_volatile {
        "FARSIDE_DROP_TYPE(p)"
    } else {
        "p"
    };
    format!("({before}p, ...) _Generic(*(p), {associations})({before}{pointer}, __VA_ARGS__)")
}

pub fn overloads(generics: &Generics, routines: &[Routine]) -> String {
    let mut text = String::new();
    for (name, forms) in generics {
        text += &format!("\n#undef {name}");
        for choices in forms.values() {
            text += &forwarders(name, choices);
        }
    }
    text + "\n" + &routines.iter().map(standard_complex).collect::<String>()
}

fn forwarders(name: &str, choices: &[Routine]) -> String {
    let Routine {
        family, context, ..
    } = &choices[0];
    let mut signature = family.signature(*context);
    if family.takes_volatile {
        signature.parameters[0].c.insert_str(0, "volatile ");
    }
    let body = [
        format!(
            "FARSIDE_OVERLOAD {} {{",
            function(name, &signature, Some(PREFIX))
        ),
        format!("    return NAME({});", arguments(&signature)),
        "}".to_owned(),
    ];
    // A C function of the generic's name is already one of the overloads.
    let exists = |choice: &Routine| {
        !family.takes_volatile
            && family
                .routines()
                .iter()
                .any(|routine| routine.name == name && routine.signature() == choice.signature())
    };
    let uses: Vec<String> = choices
        .iter()
        .filter(|choice| !exists(choice))
        .map(|choice| format!("{}, {}", choice.name, choice.element.c))
        .collect();
    instantiate("NAME, T", &body, &uses)
}

/// The overloads of a routine on complex numbers, and of its generic, for `std::complex`.
fn standard_complex(routine: &Routine) -> String {
    let Some(part) = routine.element.part else {
        return String::new();
    };
    let open = || routine.family.signature(routine.context);
    let Signature { parameters, .. } = routine.signature();
    let passed = comma_separated(
        open()
            .parameters
            .iter()
            .zip(parameters)
            .map(|(open, closed)| {
                if open.is_typed() {
                    format!("reinterpret_cast<{}>({PREFIX}{})", closed.c, closed.name)
                } else {
                    format!("{PREFIX}{}", closed.name)
                }
            }),
    );
    let signature = open().of(&format!("farside_complex<{part}>"));
    lines(
        routine.generic.into_iter().chain([routine.name.as_str()]),
        |name| {
            format!(
                "FARSIDE_COMPLEX_OVERLOAD {} {{\n    return {}({passed});\n}}",
                function(name, &signature, Some(PREFIX)),
                routine.name
            )
        },
    )
}
