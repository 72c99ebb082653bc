//! A user's project that depends on the `farside` crate by its git URL. The crate's own tests are
//! in `crates/farside`.

use farside_tests::{Job, command, requires, root, source, target_dir};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

/// Commits the working tree with a fixed date, so that cargo rebuilds only after a change.
const PREPARE: &str = r#"set -e
    rm -rf "$0/farside" "$0/user"
    mkdir -p "$0"
    cp -R "$1" "$0/user"
    cp Cargo.lock "$0/user"
    export GIT_DIR="$0/farside" GIT_WORK_TREE=. GIT_AUTHOR_DATE="@1 +0000" GIT_COMMITTER_DATE="@1 +0000"
    git init -q
    git add .gitignore Cargo.* bench crates tests xtask
    git -c user.name=test -c user.email=test@localhost -c commit.gpgsign=false commit -qm snapshot
    git config --unset core.worktree
    git config core.bare true"#;

#[test]
fn a_project_runs_alone_under_oshrun_and_with_a_runner_and_unsound_code_does_not_compile() {
    requires!("git");
    let folder = target_dir().join("farside-tests/rust");
    let prepare = Job::command("sh")
        .args(["-c", PREPARE])
        .arg(&folder)
        .arg(source("rust"));
    prepare.current_dir(root()).run().assert_success();
    let project = folder.join("user");
    let manifest = format!(
        "[package]\nname = \"rust-user\"\nedition = \"2024\"\n[workspace]\n\
         [dependencies]\nfarside = {{ git = \"file://{}/farside\" }}\n",
        folder.display()
    );
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    // In the checkout's target directory, most dependencies are built already.
    let cargo = Job::command(env!("CARGO"))
        .current_dir(&project)
        .timeout(600);
    let cargo = cargo.env("CARGO_TARGET_DIR", target_dir());

    cargo
        .clone()
        .arg("run")
        .run()
        .assert_success()
        .assert_stdout("sum 1\n");
    let program = target_dir().join("debug/rust-user");
    let job = Job::new(&program, 3);
    job.run().assert_success().assert_stdout("sum 6\n");
    job.flags(["--virtual-nodes", "2"])
        .run()
        .assert_success()
        .assert_stdout("sum 6\n");
    let runner = format!(
        "target.'cfg(all())'.runner = [{:?}, '-n', '4']",
        command("oshrun")
    );
    let with_runner = cargo.clone().args(["run", "--config", &runner]).run();
    with_runner.assert_success().assert_stdout("sum 10\n");
    let libraries = Job::command("ldd").arg(&program).run();
    libraries.assert(
        !libraries.assert_success().stdout.contains("farside"),
        "no C library",
    );

    for example in ["borrows", "types"] {
        assert_errors_as_marked(&cargo, &project, example);
    }
}

/// Each line with `//~ ERROR` must have that error, and no other line any.
fn assert_errors_as_marked(cargo: &Job, project: &Path, example: &str) {
    let build = [
        "build",
        "--message-format=short",
        "--color=never",
        "--example",
        example,
    ];
    let (outcome, file) = (
        cargo.clone().args(build).run(),
        format!("examples/{example}.rs"),
    );
    let errors: Vec<(usize, &str)> = (outcome.stderr.lines())
        .filter_map(|line| line.strip_prefix(&file)?[1..].split_once(':'))
        .map(|(number, error)| (number.parse().unwrap(), error))
        .collect();
    let text = fs::read_to_string(project.join(&file)).unwrap();
    let marks = (1..)
        .zip(text.lines())
        .filter_map(|(number, line)| Some((number, line.split_once("//~ ")?.1)));
    let mut unexpected = BTreeSet::from_iter(errors.iter().map(|&(number, _)| number));
    for (number, mark) in marks {
        let is_refused = errors
            .iter()
            .any(|&(at, error)| at == number && error.contains(mark));
        outcome.assert(is_refused, format!("{mark} at {file}:{number}"));
        unexpected.remove(&number);
    }
    outcome
        .assert_failure()
        .assert(unexpected.is_empty(), format!("no error at {unexpected:?}"));
}
