//! The API reference, as manual pages and as one Markdown file.

mod render;
mod summaries;

use crate::emit::syntax::function;
use crate::model::{Extension, Family, Spelling};
use crate::table;
use std::collections::BTreeSet;

/// Open MPI's pages have the same names in section 3.
const MANUAL_SECTION: &str = "3farside";

const INTRODUCTION: &str = "The C and C++ interface of Farside: OpenSHMEM 1.6 in shmem.h, and \
    extensions in shmemx.h. The OpenSHMEM specification defines the standard routines in full. \
    Each routine also has a profiling name with p in front, declared in pshmem.h. A wrong argument \
    ends the job with a message that names it.";

/// One topic: an operation in all its spellings, or an extension.
struct Entry {
    title: String,
    header: &'static str,
    summary: String,
    /// What a reader may look up to find it.
    names: Vec<String>,
    blocks: Vec<Block>,
}

enum Block {
    Text(String),
    Code(String),
}

/// Each file's path under `share`, and its text. `header` gives the text of a file under `include`.
pub fn files(header: impl Fn(&str) -> Option<String>) -> Vec<(String, String)> {
    let mut chapters: Vec<_> = table::sections()
        .iter()
        .map(|section| (section.name, standard_entries(&section.families)))
        .collect();
    let extensions = table::extensions::all();
    let extensions = extensions
        .iter()
        .filter_map(|e| extension_entry(e, &header));
    chapters.push(("extensions", extensions.collect()));

    let mut files = vec![(
        "doc/farside/reference.md".into(),
        render::markdown(&chapters),
    )];
    let overview = overview(&chapters);
    let entries = chapters.iter().flat_map(|(_, entries)| entries);
    files.extend(entries.chain([&overview]).map(|entry| {
        let path = format!("man/man3/{}.{MANUAL_SECTION}", entry.title);
        (path, render::manual_page(entry))
    }));
    files
}

fn overview(chapters: &[(&str, Vec<Entry>)]) -> Entry {
    let mut blocks = vec![Block::Text(INTRODUCTION.into()), constants()];
    for (name, entries) in chapters {
        let titles: Vec<_> = entries.iter().map(|entry| entry.title.as_str()).collect();
        blocks.push(Block::Text(format!(
            "Pages on {name}: {}.",
            titles.join(", ")
        )));
    }
    Entry {
        title: "farside".into(),
        header: "shmem.h",
        summary: "The OpenSHMEM library".into(),
        names: Vec::new(),
        blocks,
    }
}

fn constants() -> Block {
    let line = |c: &crate::model::Constant| format!("#define {} {}\n", c.name, c.value);
    Block::Code(table::CONSTANTS.iter().map(line).collect())
}

fn standard_entries(families: &[Family]) -> Vec<Entry> {
    let mut entries: Vec<Entry> = Vec::new();
    for family in families {
        let title = title(&family.spellings[0]);
        let index = entries.iter().position(|entry| entry.title == title);
        let index = index.unwrap_or_else(|| {
            let (summary, details) = summaries::of(&title).unwrap_or_default();
            entries.push(Entry {
                title,
                header: "shmem.h",
                summary,
                names: Vec::new(),
                blocks: details.into_iter().map(Block::Text).collect(),
            });
            entries.len() - 1
        });
        entries[index].add(family);
    }
    entries
}

/// An extension is described by the comments of its header.
fn extension_entry(
    extension: &Extension,
    header: impl Fn(&str) -> Option<String>,
) -> Option<Entry> {
    let (name, families) = (extension.section.name, &extension.section.families);
    let text = header(&format!("farside/x/{name}.h"));
    if text.is_none() && families.is_empty() {
        return None;
    }
    let is_public = |symbol: &&String| symbol.starts_with("shmemx_");
    let (title, header) = match name {
        "gasnet" => (format!("farside-{name}"), "gasnet.h"),
        "gasnet_coll" => (format!("farside-{name}"), "gasnet_coll.h"),
        "gasnet_vis" => (format!("farside-{name}"), "gasnet_vis.h"),
        _ => (format!("shmemx-{name}"), "shmemx.h"),
    };
    let mut entry = Entry {
        title,
        header,
        summary: summaries::of_extension(name).unwrap_or_default().into(),
        names: extension
            .symbols
            .iter()
            .filter(is_public)
            .cloned()
            .collect(),
        blocks: Vec::from_iter(text.map(|text| Block::Code(interface(&text)))),
    };
    families.iter().for_each(|family| entry.add(family));
    Some(entry)
}

/// A header's paragraphs, without the parts that only a compiler needs.
fn interface(header: &str) -> String {
    let (mut text, mut hidden_depth) = (String::new(), 0);
    for line in header.lines() {
        if line.starts_with("#if") && (hidden_depth > 0 || line.contains("__cplusplus")) {
            hidden_depth += 1;
        } else if hidden_depth > 0 {
            hidden_depth -= usize::from(line.starts_with("#endif"));
        } else if line.starts_with("#ifndef FARSIDE_X_") {
            text += "\n";
        } else if ![
            "#define FARSIDE_X_",
            "#include",
            "FARSIDE_BEGIN_C",
            "FARSIDE_END_C",
        ]
        .iter()
        .any(|start| line.starts_with(start))
        {
            text += &format!("{line}\n");
        }
    }
    let paragraphs = text.trim_end().trim_end_matches("#endif").split("\n\n");
    let is_public = |text: &&str| !text.is_empty() && !text.contains("Not part of the interface");
    let paragraphs = paragraphs.map(|text| text.trim_matches('\n'));
    Vec::from_iter(paragraphs.filter(is_public)).join("\n\n") + "\n"
}

fn title(spelling: &Spelling) -> String {
    spelling.pattern.replace("_{}_", "_").replace("{}", "")
}

impl Entry {
    fn add(&mut self, family: &Family) {
        let routines = family.routines().into_iter();
        self.names.extend(routines.map(|routine| routine.name));
        // Each list of types follows all the prototypes that use it.
        let mut groups: Vec<(Option<String>, String)> = Vec::new();
        for spelling in &family.spellings {
            let (legend, code) = (legend(spelling), prototypes(family, spelling));
            match groups.iter_mut().find(|(other, _)| *other == legend) {
                Some((_, earlier)) => *earlier += &code,
                None => groups.push((legend, code)),
            }
        }
        for (legend, code) in groups {
            match self.blocks.last_mut() {
                Some(Block::Code(earlier)) if legend.is_none() => *earlier += &code,
                _ => self.blocks.push(Block::Code(code)),
            }
            self.blocks.extend(legend.map(Block::Text));
        }
    }

    /// The title, and then the other names once each.
    fn all_names(&self) -> Vec<&str> {
        let mut seen = BTreeSet::new();
        let names = [&self.title].into_iter().chain(&self.names);
        names
            .map(String::as_str)
            .filter(|&name| seen.insert(name))
            .collect()
    }
}

fn is_sized(spelling: &Spelling) -> bool {
    spelling.types[0].bytes.is_some()
}

fn prototypes(family: &Family, spelling: &Spelling) -> String {
    let (placeholder, element) = match spelling.types[..] {
        [only] => (only.name, only.c),
        _ if is_sized(spelling) => ("SIZE", "void"),
        _ => ("TYPENAME", "TYPE"),
    };
    let name = spelling.pattern.replace("{}", placeholder);
    let line = |name: &str, context| {
        function(name, &family.signature(context).of(element), Some("")) + ";\n"
    };
    let mut text = line(&name, false);
    if spelling.contexts {
        text += &line(&name.replacen('_', "_ctx_", 1), true);
    }
    if let Some(generic) = spelling
        .generic
        .as_ref()
        .filter(|&generic| *generic != name)
    {
        let context = if spelling.contexts {
            ", with or without ctx"
        } else {
            ""
        };
        text += &format!("/* In C11 and C++, also {generic}{context}. */\n");
    }
    text
}

/// What the placeholder in a spelling's prototypes stands for.
fn legend(spelling: &Spelling) -> Option<String> {
    let describe = |element: &crate::model::Type| match element.bytes {
        Some(_) if element.name == "mem" => "mem (8)".to_owned(),
        Some(_) => element.name.to_owned(),
        None if element.c == element.name => element.name.to_owned(),
        None => format!("{} ({})", element.name, element.c),
    };
    let list: Vec<_> = spelling.types.iter().map(describe).collect();
    let subject = match is_sized(spelling) {
        true => "SIZE, in bits",
        false => "TYPENAME (TYPE)",
    };
    (list.len() > 1).then(|| format!("{subject}: {}.", list.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_standard_operation_has_a_summary() {
        for section in table::sections() {
            for entry in standard_entries(&section.families) {
                assert!(!entry.summary.is_empty(), "{} has none", entry.title);
            }
        }
    }

    #[test]
    fn an_extension_has_a_summary_and_shows_only_its_interface() {
        let header = "/* About. */\n#ifndef FARSIDE_X_A_H\n#define FARSIDE_X_A_H\n\n#include \"b.h\"\n\n\
            FARSIDE_BEGIN_C\n\nint shown;\n\n/* Not part of the interface. */\nint hidden;\n\n\
            #ifdef __cplusplus\n#if 1\n#endif\nint hidden;\n#endif\n\n#ifdef NAMES\n#endif\n\n#endif\n";
        let shown = "/* About. */\n\nint shown;\n\n#ifdef NAMES\n#endif\n";
        assert_eq!(interface(header), shown);
        let extensions = table::extensions::all();
        for entry in extensions
            .iter()
            .filter_map(|e| extension_entry(e, |_| None))
        {
            assert!(!entry.summary.is_empty(), "{} has none", entry.title);
        }
    }

    #[test]
    fn every_routine_is_named_on_a_page_of_its_own_path() {
        let files = files(|_| None);
        let paths: BTreeSet<_> = files.iter().map(|(path, _)| path).collect();
        assert_eq!(paths.len(), files.len());
        let words = files
            .iter()
            .flat_map(|(_, text)| text.split([' ', ',', '\n']));
        let words: BTreeSet<_> = words.collect();
        let extensions = table::extensions::all().into_iter().map(|e| e.section);
        for section in table::sections().into_iter().chain(extensions) {
            for routine in section.routines() {
                assert!(words.contains(routine.name.as_str()), "{}", routine.name);
            }
        }
    }
}
