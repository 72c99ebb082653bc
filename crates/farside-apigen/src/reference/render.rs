//! The reference's two formats.

use super::{Block, Entry, INTRODUCTION, MANUAL_SECTION, constants};
use roff::{Roff, roman};

pub fn markdown(chapters: &[(&str, Vec<Entry>)]) -> String {
    let block = |block: &Block| match block {
        Block::Text(text) => format!("\n{}\n", text.replace('*', "\\*")),
        Block::Code(code) => format!("\n```c\n{code}```\n"),
    };
    let mut text = format!("# API reference\n\n{INTRODUCTION}\n\n## Constants\n");
    text += &block(&constants());
    for (name, entries) in chapters {
        text += &format!("\n## {}{}\n", name[..1].to_uppercase(), &name[1..]);
        for entry in entries {
            text += &format!("\n### {}\n\n{}.\n", entry.title, entry.summary);
            text.extend(entry.blocks.iter().map(block));
        }
    }
    text
}

pub fn manual_page(entry: &Entry) -> String {
    let mut page = Roff::new();
    let source = concat!("Farside ", env!("CARGO_PKG_VERSION"));
    page.control("TH", [&entry.title, MANUAL_SECTION, "\"\"", source]);
    page.control("nh", []).control("ad", ["l"]);
    page.control("SH", ["NAME"]);
    let names = entry.all_names().join(", ");
    page.text([roman(format!("{names} - {}", entry.summary))]);
    page.control("SH", ["SYNOPSIS"]);
    page.text([roman(format!("#include <{}>", entry.header))]);
    page.control("SH", ["DESCRIPTION"]);
    page.text([roman(format!("{}.", entry.summary))]);
    for block in &entry.blocks {
        page.control("PP", []);
        match block {
            Block::Text(text) => _ = page.text([roman(text)]),
            Block::Code(code) => {
                page.control("EX", [])
                    .text([roman(code.trim_end())])
                    .control("EE", []);
            }
        }
    }
    page.control("SH", ["SEE ALSO"]);
    page.text([roman("farside(3), oshcc(1), oshrun(1)")]);
    page.render()
}
