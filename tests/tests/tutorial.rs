//! The programs in `docs/tutorial.md` compile, and its commands print what it shows.

use farside_tests::{Build, Job, command, requires, root, scratch};
use std::fs;

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    let chosen = fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    chosen.collect()
}

/// Lines in any order, without the time that a recovery took.
fn comparable(text: &str) -> Vec<&str> {
    let timeless = |line| str::split_once(line, " ms: ").map_or(line, |(_, rest)| rest);
    let mut lines: Vec<_> = text.lines().map(timeless).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn every_command_prints_what_is_shown() {
    requires!("libfabric");
    let page = fs::read_to_string(root().join("docs/tutorial.md")).unwrap();
    let (folder, sessions) = (scratch(), blocks(&page, "console").concat());
    let programs = blocks(&page, "c");
    assert!(!programs.is_empty());
    for program in programs {
        let name = program.split(' ').nth(1).unwrap();
        assert!(sessions.contains(name), "no command runs {name}");
        let file = folder.path().join(name);
        fs::write(&file, program).unwrap();
        Build::new(file)
            .flag("-fsyntax-only")
            .attempt()
            .assert_success();
    }
    for session in sessions.split("$ ").skip(1) {
        let (line, shown) = session.split_once('\n').unwrap();
        let mut words = line.split(' ');
        let job = Job::command(command(words.next().unwrap())).args(words);
        let outcome = job.current_dir(folder.path()).run();
        let printed = format!("{}{}", outcome.stdout, outcome.stderr);
        let is_as_shown = comparable(&printed) == comparable(shown);
        outcome.assert_success().assert(is_as_shown, shown);
    }
}
