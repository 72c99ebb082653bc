//! `cargo xtask abi`: whatever the C library and the Rust crate once offered, they still do.
//!
//! Each is described as a set of facts, and a baseline in `abi` lists those that must stay true.

mod c;
mod rust;

use anyhow::{Context, Result, ensure};
use farside_tests::root;
use std::collections::BTreeSet;
use std::fs;

/// Lines of the form `SUBJECT: WHAT`.
type Facts = BTreeSet<String>;

const HEADING: &str = "# Every line must stay true. `cargo xtask abi --extend` adds to them.\n";
/// In a baseline, it starts a fact that also holds of the routine's profiling name.
const TWINS: &str = "[p]";

pub fn run(extend: bool) -> Result<()> {
    let c = c::facts().and_then(|facts| compare("abi/c.txt", &facts, c::applies, extend));
    compare("abi/rust.txt", &rust::facts()?, |_| true, extend).and(c)
}

fn compare(file: &str, facts: &Facts, applies: fn(&str) -> bool, extend: bool) -> Result<()> {
    let path = root().join(file);
    let text = fs::read_to_string(&path).with_context(|| format!("cannot read {file}"))?;
    let baseline = parse(&text);
    let broken = broken(&baseline, facts, applies);
    if !broken.is_empty() {
        eprintln!("{}", broken.join("\n"));
    }
    ensure!(
        broken.is_empty(),
        "{file} has lines that no longer hold. If such a change breaks no program, delete the \
         lines marked `-` from it, and run `cargo xtask abi --extend`"
    );
    let (kept, new) = (baseline.len(), facts.difference(&baseline).count());
    if extend {
        fs::write(path, render(&(&baseline | facts)))?;
        println!("{file}: added {new} facts to {kept}");
    } else {
        // An addition that is not listed could be removed again unnoticed.
        let unlisted = facts.difference(&baseline).filter(|fact| applies(fact));
        ensure!(
            unlisted.count() == 0,
            "{file} lacks {new} facts: run `cargo xtask abi --extend`"
        );
        println!("{file}: all {kept} facts hold");
    }
    Ok(())
}

/// Each fact of the baseline that is gone, with what is now true of its subject.
fn broken(baseline: &Facts, facts: &Facts, applies: fn(&str) -> bool) -> Vec<String> {
    let subject = |fact: &str| fact.split(": ").next().map(str::to_owned);
    let new: Vec<_> = facts.difference(baseline).collect();
    let explain = |old: &String| {
        let successors = new.iter().filter(|new| subject(new) == subject(old));
        let lines = successors.take(5).map(|new| format!("\n+ {new}"));
        format!("- {old}{}", lines.collect::<String>())
    };
    let gone = baseline.difference(facts).filter(|fact| applies(fact));
    gone.map(explain).collect()
}

fn parse(text: &str) -> Facts {
    let lines = text.lines().filter(|line| !line.starts_with("# "));
    let unfold = |line: &str| match line.strip_prefix(TWINS) {
        Some(fact) => vec![fact.to_owned(), format!("p{fact}")],
        None => vec![line.to_owned()],
    };
    lines.flat_map(unfold).collect()
}

fn render(facts: &Facts) -> String {
    let is_twin = |fact: &str| fact.strip_prefix('p').is_some_and(|f| facts.contains(f));
    let fold = |fact: &String| match facts.contains(&format!("p{fact}")) {
        true => format!("{TWINS}{fact}\n"),
        false => format!("{fact}\n"),
    };
    let lines = facts.iter().filter(|fact| !is_twin(fact)).map(fold);
    format!("{HEADING}{}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn additions_pass_but_removals_and_changes_do_not() {
        let baseline = parse("[p]put: void (int)\nLIMIT: 4\n");
        assert_eq!(parse(&render(&baseline)), baseline);
        let check = |now| broken(&baseline, &parse(now), |_| true);
        assert!(check("[p]put: void (int)\nLIMIT: 4\nget: int ()").is_empty());
        assert_eq!(check("put: void (int)\nLIMIT: 4"), ["- pput: void (int)"]);
        assert_eq!(
            check("[p]put: void (int)\nLIMIT: 5"),
            ["- LIMIT: 4\n+ LIMIT: 5"]
        );
    }
}
