//! The two definitions of a routine: the library's, and the inline one in `shmem.h`.

use super::syntax::{PREFIX, arguments, finish, function, instantiate};
use crate::model::{Family, Section, Signature, replace_words};

/// The library's source file for `section`, whose macros and entry points are in `header`.
pub fn wrappers(section: &Section, header: &str) -> String {
    let mut text = format!("#include \"{header}\"\n");
    for family in &section.families {
        for context in [false, true] {
            let signature = family.signature(context);
            let bind = |code: &str| bind(code, &signature, context, "");
            let mut body = vec![function("p##NAME", &signature, Some("")) + " {"];
            body.extend(
                family
                    .direct
                    .iter()
                    .map(|attempt| format!("    {}", bind(attempt))),
            );
            body.extend(family.communicates.then(|| "    COMMUNICATES;".to_owned()));
            body.extend([
                format!("    {}", finish(&signature, &bind(&family.body))),
                "}".to_owned(),
                "REPLACEABLE(NAME)".to_owned(),
            ]);
            text += &for_each_routine(family, context, &body);
        }
    }
    text
}

pub fn inline_forms(sections: &[Section]) -> String {
    let mut text = String::new();
    for family in sections.iter().flat_map(|section| &section.families) {
        let Some(attempt) = &family.direct else {
            continue;
        };
        for context in [false, true] {
            let signature = family.signature(context);
            let fallback = format!("farside_library_##NAME({})", arguments(&signature));
            let body = [
                format!(
                    "FARSIDE_INLINE(NAME, {}) {{",
                    function("NAME", &signature, Some(PREFIX))
                ),
                format!("    {}", bind(attempt, &signature, context, PREFIX)),
                format!("    {}", finish(&signature, &fallback)),
                "}".to_owned(),
            ];
            text += &for_each_routine(family, context, &body);
        }
    }
    text
}

pub fn for_each_routine(family: &Family, context: bool, body: &[String]) -> String {
    let uses: Vec<String> = family
        .routines()
        .iter()
        .filter(|routine| routine.context == context)
        .map(|routine| {
            format!(
                "{}, {}, {}",
                routine.name,
                routine.element.c,
                routine.element.width()
            )
        })
        .collect();
    instantiate("NAME, T, WIDTH", body, &uses)
}

/// `code` from the table, as it reads inside a definition whose parameters have `prefix`.
pub fn bind(code: &str, signature: &Signature, context: bool, prefix: &str) -> String {
    replace_words(code, |word| match word {
        "" => None,
        "ROUTINE" => Some("#NAME".to_owned()),
        "CTX" if context => Some(format!("{prefix}ctx")),
        "CTX" => Some("SHMEM_CTX_DEFAULT".to_owned()),
        _ => signature
            .parameters
            .iter()
            .any(|parameter| parameter.name == word)
            .then(|| format!("{prefix}{word}")),
    })
}
