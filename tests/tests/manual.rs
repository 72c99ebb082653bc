//! Manual pages, shell completions and the API reference.

use farside_tests::{Job, prefix, requires};
use std::fs;
use std::path::PathBuf;

fn shared(path: &str) -> PathBuf {
    prefix().join("share").join(path)
}

fn page(section: &str, name: &str) -> String {
    let man = Job::command("man").args(["--warnings", "--no-hyphenation", section, name]);
    let man = man.env("MANPATH", shared("man")).env("MANWIDTH", "200");
    let outcome = man.env("LC_ALL", "C.UTF-8").run();
    outcome.assert_success().assert_quiet().stdout.clone()
}

#[test]
fn every_command_has_a_page_with_every_flag() {
    requires!("man");
    for command in fs::read_dir(prefix().join("bin"))
        .unwrap()
        .map(Result::unwrap)
    {
        let page = page("1", command.file_name().to_str().unwrap());
        let help = Job::command(command.path()).arg("--help").run();
        let words = help.assert_success().stdout.split_whitespace();
        let flags: Vec<_> = words.filter(|word| word.starts_with("--")).collect();
        assert!(!flags.is_empty(), "{command:?} has no help");
        for flag in flags {
            let flag = flag.trim_end_matches(|c: char| !c.is_alphanumeric());
            assert!(page.contains(flag), "{command:?} lacks {flag}:\n{page}");
        }
    }
}

#[test]
fn the_reference_gives_prototypes_and_types() {
    requires!("man");
    let markdown = fs::read_to_string(shared("doc/farside/reference.md")).unwrap();
    for text in [page("3", "shmem_atomic_fetch_add"), markdown.clone()] {
        let prototype = "TYPE shmem_TYPENAME_atomic_fetch_add(TYPE *dest, TYPE value, int pe);";
        assert!(text.contains(prototype) && text.contains("longlong (long long)"));
    }
    assert!(page("3", "farside").contains("shmem_team_split_2d"));
    let extensions = fs::read_dir(prefix().join("include/farside/x")).unwrap();
    for header in extensions.map(|entry| entry.unwrap().file_name()) {
        if let Some(name) = header.to_str().unwrap().strip_suffix("_routines.h") {
            let (title, header, routine) = match name.starts_with("gasnet") {
                true => (format!("farside-{name}"), format!("<{name}.h>"), "gasnet_"),
                false => (format!("shmemx-{name}"), "<shmemx.h>".into(), "shmemx_"),
            };
            let text = page("3", &title);
            assert!(text.contains(&header) && text.contains(routine), "{text}");
            assert!(markdown.contains(&title));
        }
    }
}

#[test]
fn each_shell_completes_flags() {
    requires!("zsh", "fish");
    let bash = r#"source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        "_$1" "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}""#;
    for line in ["oshrun --virt", "farside run --virt"] {
        let name = line.split(' ').next().unwrap();
        let script = shared(&format!("bash-completion/completions/{name}"));
        let job = Job::command("bash").args(["-c", bash]).arg(script);
        job.args(line.split(' '))
            .run()
            .assert_stdout("--virtual-nodes\n");

        let fish = ["--no-config", "-c", "source $argv[1]; complete -C $argv[2]"];
        let script = shared(&format!("fish/vendor_completions.d/{name}.fish"));
        let outcome = Job::command("fish").args(fish).arg(script).arg(line).run();
        outcome.assert_stdout_contains("--virtual-nodes\t");

        // zsh completes only at a terminal, so this shows what the script would offer there.
        let zsh = r#"compdef() {}; _arguments() { print -l -- "$@"; state=farside line=(run) }
            source "$1"; "_$2""#;
        let script = shared(&format!("zsh/site-functions/_{name}"));
        let job = Job::command("zsh").args(["-fc", zsh, "zsh"]);
        job.arg(script)
            .arg(name)
            .run()
            .assert_stdout_contains("--virtual-nodes=[");
    }
}
