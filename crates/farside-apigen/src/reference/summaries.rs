//! What each standard operation and each extension does.

/// Endings that make a variant of an operation, with what they change.
const VARIANTS: [(&str, &str); 2] = [
    (
        "_nbi",
        "It may return early: its buffers are in use until the next shmem_quiet.",
    ),
    (
        "_vector",
        "Each variable is compared with its own element of cmp_values.",
    ),
];

/// A one-line summary of the operation `title`, and further paragraphs.
pub fn of(title: &str) -> Option<(String, Vec<String>)> {
    for (ending, change) in VARIANTS {
        if let Some((summary, mut details)) = title.strip_suffix(ending).and_then(of) {
            details.push(change.into());
            return Some((summary, details));
        }
    }
    let name = title.strip_prefix("shmem_").unwrap_or(title);
    let text = with_operator(name).or_else(|| listed(name).map(String::from))?;
    Some(match text.split_once(". ") {
        Some((summary, rest)) => (summary.into(), vec![format!("{rest}.")]),
        None => (text, Vec::new()),
    })
}

pub fn of_extension(name: &str) -> Option<&'static str> {
    listed(&format!("extension {name}"))
}

fn listed(name: &str) -> Option<&'static str> {
    let mut lines = include_str!("summaries.txt").lines();
    lines.find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

/// The list has one line for all operators, with OP in the operator's place.
fn with_operator(name: &str) -> Option<String> {
    let words: Vec<_> = name.split('_').collect();
    let (operator, result) = [
        ("and", "bitwise and"),
        ("or", "bitwise or"),
        ("xor", "bitwise exclusive or"),
        ("max", "maximum"),
        ("min", "minimum"),
        ("sum", "sum"),
        ("prod", "product"),
    ]
    .into_iter()
    .find(|(operator, _)| words.contains(operator))?;
    Some(listed(&name.replace(operator, "OP"))?.replace("OP", result))
}
