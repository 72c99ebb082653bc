//! Pieces of C.

use crate::model::Signature;

/// What goes before each identifier in a header, to keep programs' macros off it.
pub const PREFIX: &str = "farside_";

/// `name` declared with the type `c`.
pub fn declare(c: &str, name: &str) -> String {
    let space = if c.ends_with('*') || name.is_empty() {
        ""
    } else {
        " "
    };
    format!("{c}{space}{name}")
}

pub fn comma_separated(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

pub fn lines<T>(items: impl IntoIterator<Item = T>, line: impl Fn(T) -> String) -> String {
    items.into_iter().map(|item| line(item) + "\n").collect()
}

/// A function's declarator. Its parameters are unnamed unless there is a `prefix` for them.
pub fn function(name: &str, signature: &Signature, prefix: Option<&str>) -> String {
    let parameters = comma_separated(signature.parameters.iter().map(|parameter| {
        let name = prefix.map(|prefix| format!("{prefix}{}", parameter.name));
        declare(&parameter.c, &name.unwrap_or_default())
    }));
    let parameters = if parameters.is_empty() {
        "void"
    } else {
        &parameters
    };
    format!("{}({parameters})", declare(&signature.returns, name))
}

/// The prefixed parameters, passed on.
pub fn arguments(signature: &Signature) -> String {
    let parameters = signature.parameters.iter();
    comma_separated(parameters.map(|parameter| format!("{PREFIX}{}", parameter.name)))
}

/// The statement that ends a function with `call`.
pub fn finish(signature: &Signature, call: &str) -> String {
    let keyword = if signature.returns.ends_with("void") {
        ""
    } else {
        "return "
    };
    format!("{keyword}{call};")
}

/// Defines a macro of `parameters`, uses it with each of `uses`, and removes it.
pub fn instantiate(parameters: &str, body: &[String], uses: &[String]) -> String {
    if uses.is_empty() {
        return String::new();
    }
    format!(
        "\n#define FARSIDE_EACH({parameters}) \\\n    {}\n{}#undef FARSIDE_EACH\n",
        body.join(" \\\n    "),
        lines(uses, |arguments| format!("FARSIDE_EACH({arguments})"))
    )
}
