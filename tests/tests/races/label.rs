//! What the comments of a program in `programs/races` say about it.

use farside_tests::source;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;

pub struct Label {
    pub path: PathBuf,
    pub kind: String,
    pub pes: usize,
    pub needs_instrumenting: bool,
    /// For each finding, the lines that it must name.
    pub faults: Vec<BTreeSet<u64>>,
}

impl Label {
    /// The labels of the files that end in `extension`.
    pub fn all(extension: &str) -> Vec<Self> {
        let entries = fs::read_dir(source("races")).unwrap();
        let paths: BTreeSet<_> = entries.map(|entry| entry.unwrap().path()).collect();
        let chosen = |path: &PathBuf| path.extension().is_some_and(|e| e == extension);
        let labels: Vec<_> = paths.into_iter().filter(chosen).map(Self::read).collect();
        assert!(!labels.is_empty(), "no program ends in .{extension}");
        labels
    }

    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let field = |name: &str| match text.split_once(&format!(" {name}: ")) {
            Some((_, rest)) => rest.split([';', '\n']).next().unwrap(),
            None => panic!("{path:?} does not give its {name}"),
        };
        let mut faults = BTreeMap::<_, BTreeSet<_>>::new();
        for (number, line) in (1..).zip(text.lines()) {
            if let Some((_, fault)) = line.split_once("// FAULT").or(line.split_once("! FAULT")) {
                faults.entry(fault).or_default().insert(number);
            }
        }
        assert!(!faults.is_empty(), "{path:?} marks no line");
        Self {
            kind: field("kind").into(),
            pes: field("pes").parse().unwrap(),
            needs_instrumenting: match field("needs") {
                "oshrun --check" => false,
                "oshcc --check" => true,
                other => panic!("{path:?} needs {other:?}"),
            },
            faults: faults.into_values().collect(),
            path,
        }
    }

    pub fn name(&self) -> &str {
        self.path.file_stem().unwrap().to_str().unwrap()
    }

    /// Whether the fault may end the job or damage its memory.
    pub fn is_destructive(&self) -> bool {
        let kinds = [
            "overrun",
            "use-after-free",
            "collective-mismatch",
            "unlock-not-held",
        ];
        kinds.contains(&self.kind.as_str())
    }
}
