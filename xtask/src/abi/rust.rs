//! The facts of the `farside` crate, from the pages that rustdoc writes. Unlike the source, they
//! show what macros generate and what is `Send`, and unlike rustdoc's JSON they need no nightly.

use super::Facts;
use crate::process;
use anyhow::{Result, ensure};
use farside_tests::{cargo, target_dir};
use std::fs;
use walkdir::WalkDir;

/// Later compilers may add automatic traits, or drop the unstable ones.
const AUTOMATIC_TRAITS: [&str; 3] = [" Send for ", " Sync for ", " Unpin for "];
const UNSTABLE_TRAIT: &str = " StructuralPartialEq for ";
/// Their details are another crate's business.
const REEXPORTS: [&str; 2] = ["trait.Pod", "trait.Zeroable"];

pub fn facts() -> Result<Facts> {
    let folder = target_dir().join("doc/farside");
    let mut doc = cargo();
    doc.args(["doc", "--quiet", "--package=farside", "--no-deps"]);
    process::run(
        doc.args(["--all-features", "--target-dir"])
            .arg(target_dir()),
    )?;
    let mut facts = Facts::new();
    for file in WalkDir::new(&folder) {
        let file = file?.into_path();
        let name = file.strip_prefix(&folder)?.to_string_lossy();
        if let Some(item) = name.strip_suffix(".html") {
            facts.extend(read_page(item, &fs::read_to_string(&file)?));
        }
    }
    ensure!(!facts.is_empty(), "rustdoc's pages have an unknown form");
    Ok(facts)
}

/// `item` is a path such as `op/struct.Sum`. Indexes and redirections give nothing.
fn read_page(item: &str, page: &str) -> Facts {
    let mut facts = Facts::new();
    let Some(declaration) = between(page, "item-decl\"><code>", "</code></pre>") else {
        return facts;
    };
    let subject = item.replace('/', "::").replace('.', " ");
    // Fields, variants and a trait's methods follow one by one, so that more can be added.
    let head = plain(declaration.split('{').next().unwrap_or_default());
    let head = match subject.contains("constant ") {
        true => cut(&head, " = ").0,
        false => cut(&head, "(/* private").0.trim_end_matches(';'),
    };
    let head = head.replace("]pub ", "] pub ");
    facts.insert(format!("{subject}: {head}"));
    if REEXPORTS.contains(&item) || subject.contains("type ") {
        return facts;
    }

    let (page, _) = cut(page, "id=\"blanket-implementations\"");
    let (page, automatic) = cut(page, "id=\"synthetic-implementations\"");
    let (own, traits) = cut(page, "id=\"trait-implementations\"");
    // What comes through `Deref` is on its target's page.
    let written = [cut(own, "id=\"deref-methods").0, traits].concat();
    let mut block = String::new();
    for line in signatures(&written).filter(|line| !line.contains(UNSTABLE_TRAIT)) {
        if line.starts_with("impl") {
            block = format!("{line} ");
            facts.insert(format!("{subject}: {line}"));
        } else if !block.contains(" for ") || line.starts_with("type ") {
            // The methods of another crate's trait are that crate's business.
            facts.insert(format!("{subject}: {block}{{ {line} }}"));
        }
    }
    let is_kept = |line: &String| AUTOMATIC_TRAITS.iter().any(|name| line.contains(name));
    let automatic = signatures(automatic).filter(is_kept);
    facts.extend(automatic.map(|line| format!("{subject}: {line}")));
    for field in written.split("id=\"structfield.").skip(1) {
        let field = between(field, "<code>", "</code>").map(plain);
        facts.extend(field.map(|field| format!("{subject}: {{ {field} }}")));
    }
    facts
}

fn cut<'a>(text: &'a str, mark: &str) -> (&'a str, &'a str) {
    text.split_once(mark).unwrap_or((text, ""))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn signatures(html: &str) -> impl Iterator<Item = String> {
    let headers = html.split("class=\"code-header\">").skip(1);
    headers.map(|rest| plain(rest.split("</h").next().unwrap_or_default()))
}

/// The text of `html` on one line, without the names of parameters, which callers never write.
fn plain(html: &str) -> String {
    let html = html.replace("<div", " <div").replace('ⓘ', "");
    let pieces = html
        .split('<')
        .map(|p| p.split_once('>').map_or(p, |p| p.1));
    let text = pieces.collect::<String>().replace("&nbsp;", " ");
    let text = text.replace("&lt;", "<").replace("&gt;", ">");
    let text = text.replace("&#39;", "'").replace("&amp;", "&");
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let text = text.replace("( ", "(").replace(", )", ")");
    let mut kept = String::new();
    for piece in text.trim_end_matches(',').split_inclusive(": ") {
        let before_name = piece.strip_suffix(": ").map(|piece| {
            piece.trim_end_matches(|c: char| c.is_lowercase() || c.is_numeric() || c == '_')
        });
        let is_parameter = |before: &&str| before.ends_with('(') || before.ends_with(", ");
        kept += before_name.filter(is_parameter).unwrap_or(piece);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_loses_its_markup_layout_and_parameter_names() {
        let html = "pub fn <a href=\"#x\">put</a>&lt;T: Pod&gt;(\n &amp;self,\n pe2: usize,\n)\
            <div class=\"where\">where\n T: Send,</div>";
        assert_eq!(
            plain(html),
            "pub fn put<T: Pod>(&self, usize) where T: Send"
        );
    }
}
