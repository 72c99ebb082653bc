//! The facts of the installed C library: its exports, and what its headers declare.

use super::Facts;
use crate::packages;
use crate::process::{command, output, run};
use anyhow::{Result, ensure};
use farside_tests::tools::on_path;
use farside_tests::{prefix, root, scratch};
use serde_json::Value;
use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

const HEADERS: &str = "#define GASNET_PAR\n\
    #include <shmemx.h>\n#include <pshmem.h>\n#include <gasnet.h>\n\
    #include <gasnet_coll.h>\n#include <gasnet_tools.h>\n#include <gasnet_vis.h>\n\
    #include <hooks.h>\n";

/// Names of the interface start with one of these. Inline code compiles those of `farside` into programs.
const PUBLIC: [&str; 12] = [
    "shmem",
    "_shmem",
    "pshmem",
    "gasnet_",
    "gasnett_",
    "gasnete_",
    "farside_checker",
    "farside_fast_path",
    "farside_gasnet_entry",
    "farside_gasnet_patience",
    "farside_gasnet_table",
    "farside_region_bit",
];

/// The constants that `oshcc --check` compiles into programs, and that the library shares.
const OF_HOOKS: [&str; 5] = ["SLOTS", "SITE_SHIFT", "LOAD", "STORE", "EXTENSIBLE"];

/// Marks a size or an offset. The baseline has those of x86-64.
const LAYOUT: &str = ": on x86-64 ";

pub fn applies(fact: &str) -> bool {
    cfg!(target_arch = "x86_64") || !fact.contains(LAYOUT)
}

fn is_public(name: &str) -> bool {
    let lower = name.to_lowercase();
    PUBLIC.iter().any(|start| lower.starts_with(start)) || OF_HOOKS.contains(&name)
}

fn clang(source: &Path) -> Command {
    let mut clang = command("clang");
    // Only an optimising compiler sees the tables that inline code reads.
    clang.args(["-std=gnu11", "-O1", "-w", "-I"]);
    clang.arg(prefix().join("include")).arg(source);
    clang
        .arg("-I")
        .arg(root().join("crates/farside-capi/hooks"));
    clang
}

pub fn facts() -> Result<Facts> {
    packages::require(&[on_path("clang", &["clang"])])?;
    let folder = scratch();
    let source = folder.path().join("headers.c");
    fs::write(&source, HEADERS)?;
    let tree = output(clang(&source).args(["-fsyntax-only", "-Xclang", "-ast-dump=json"]))?;
    let mut found = Declarations {
        exports: exports()?,
        ..Declarations::default()
    };
    found.read(&serde_json::from_str(&tree)?);
    let mut facts = found.facts;
    facts.extend(macros(&source)?);
    let exports = found.exports.iter();
    facts.extend(exports.flat_map(|(name, export)| export.facts(name)));

    let (probe, questions) = (folder.path().join("probe"), found.questions.concat());
    let text = format!("{HEADERS}#include <stdio.h>\nint main(void) {{\n{questions}}}\n");
    fs::write(&source, text)?;
    run(clang(&source).arg("-o").arg(&probe))?;
    facts.extend(output(&mut command(probe))?.lines().map(String::from));
    facts.retain(|fact| applies(fact));
    Ok(facts)
}

struct Export {
    /// A variable's, in hexadecimal. Copy relocation fixes it in every program.
    size: Option<String>,
    /// Fortran's routines have none in C.
    declared_type: Option<String>,
}

impl Export {
    fn facts(&self, name: &str) -> Vec<String> {
        let declared = self.declared_type.as_deref().unwrap_or("undeclared");
        let size = self.size.iter();
        let mut facts = vec![format!("{name}: exported {declared}")];
        facts.extend(size.map(|size| format!("{name}{LAYOUT}0x{size} bytes")));
        facts
    }
}

fn exports() -> Result<BTreeMap<String, Export>> {
    let mut nm = command("nm");
    nm.args(["--dynamic", "--defined-only", "--portability"]);
    let listing = output(nm.arg(prefix().join("lib/libfarside.so")))?;
    // A line is "NAME KIND ADDRESS SIZE".
    let parse = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let is_variable = ["B", "D", "R", "V"].contains(words.get(1)?);
        let export = Export {
            size: words
                .get(3)
                .filter(|_| is_variable)
                .map(|&size| size.into()),
            declared_type: None,
        };
        Some((words[0].to_owned(), export))
    };
    let exports: BTreeMap<_, _> = listing.lines().filter_map(parse).collect();
    ensure!(
        exports.contains_key("shmem_init"),
        "nm's list has an unknown form"
    );
    Ok(exports)
}

#[derive(Default)]
struct Declarations {
    exports: BTreeMap<String, Export>,
    facts: Facts,
    /// Statements of C that print the facts that only a compiler can work out.
    questions: Vec<String>,
}

fn children(node: &Value) -> impl Iterator<Item = &Value> {
    node["inner"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn type_of(node: &Value) -> &str {
    text(&node["type"]["qualType"])
}

impl Declarations {
    fn read(&mut self, unit: &Value) {
        // Clang lists a structure just before the typedef that names it.
        let mut previous = &Value::Null;
        for node in children(unit) {
            let name = text(&node["name"]);
            match text(&node["kind"]) {
                "FunctionDecl" | "VarDecl" => match self.exports.get_mut(name) {
                    Some(export) => export.declared_type = Some(type_of(node).into()),
                    None if is_public(name) => self.state(name, type_of(node)),
                    None => {}
                },
                "RecordDecl" if is_public(name) => {
                    self.lay_out(&format!("{} {name}", text(&node["tagUsed"])), node);
                }
                "TypedefDecl" if is_public(name) => {
                    self.state(name, &format!("typedef {}", type_of(node)));
                    if children(node).any(|named| named["ownedTagDecl"]["id"] == previous["id"]) {
                        self.lay_out(name, previous);
                    }
                }
                "EnumDecl" => {
                    let names = children(node).map(|constant| text(&constant["name"]));
                    for name in names.filter(|name| is_public(name)) {
                        self.ask(&format!("{name}: %ld"), name);
                    }
                }
                _ => {}
            }
            previous = node;
        }
    }

    fn state(&mut self, subject: &str, what: &str) {
        self.facts.insert(format!("{subject}: {what}"));
    }

    fn ask(&mut self, format: &str, number: &str) {
        let statement = format!("printf(\"{format}\\n\", (long)({number}));\n");
        self.questions.push(statement);
    }

    fn lay_out(&mut self, name: &str, record: &Value) {
        if record["completeDefinition"] != true {
            return;
        }
        let (size, alignment) = (format!("sizeof({name})"), format!("_Alignof({name})"));
        self.ask(&format!("{name}{LAYOUT}%ld bytes"), &size);
        self.ask(&format!("{name}{LAYOUT}aligned to %ld"), &alignment);
        for field in children(record).filter(|node| node["kind"] == "FieldDecl") {
            let member = text(&field["name"]);
            // New fields may take the place of a reserve.
            if !member.is_empty() && !member.contains("reserve") {
                let subject = format!("{name}.{member}");
                let offset = format!("offsetof({name}, {member})");
                self.state(&subject, type_of(field));
                self.ask(&format!("{subject}{LAYOUT}at %ld"), &offset);
            }
        }
    }
}

/// Every public macro's name, and the expansion of those that are constants.
fn macros(source: &Path) -> Result<Facts> {
    let (mut facts, mut uses) = (Facts::new(), String::new());
    for line in output(clang(source).args(["-E", "-dM"]))?.lines() {
        let head = line.split(' ').nth(1).unwrap_or_default();
        let (name, has_parameters) = head.split_once('(').map_or((head, false), |h| (h.0, true));
        if is_public(name) && has_parameters {
            facts.insert(format!("{name}: a macro with parameters"));
        } else if is_public(name) {
            uses += &format!("@\"{name}\" {name}\n");
        }
    }
    fs::write(source, format!("{HEADERS}{uses}"))?;
    for line in output(clang(source).args(["-E", "-P"]))?.lines() {
        if let Some((name, value)) = line.strip_prefix("@\"").and_then(|l| l.split_once('"')) {
            let value: String = value.split_whitespace().collect();
            let is_number = value.contains(|c: char| c.is_ascii_digit());
            // Versions, and descriptions of the build, are meant to change.
            let is_constant = is_number && !name.contains("VERSION") && !value.contains('"');
            let what = if is_constant { &value } else { "a macro" };
            facts.insert(format!("{name}: {what}"));
        }
    }
    Ok(facts)
}
