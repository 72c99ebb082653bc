use super::anywhere;
use super::support::script;
use farside_tests::network::Network;
use farside_tests::{Job, command, prefix, requires, scratch};
use std::fs;
use std::os::unix::fs::PermissionsExt;

#[test]
fn jobs_run_as_on_one_machine_whatever_the_login_prints() {
    requires!("namespaces", "sshd", "libfabric");
    let network = Network::new(2).with_sshd();
    let chatter = "echo Welcome; printf 'no newline'; echo warning >&2";
    fs::write(network.folder().join(".bashrc"), chatter).unwrap();
    let spread = |job: Job| network.head().enter(job.flags(["--host", "n1,n2"]));
    anywhere::jobs_run_as_on_one_machine(&spread);
    let outcome = spread(Job::new("true", 2)).run();
    outcome.assert_success().assert_stdout("").assert_quiet();
}

#[test]
fn signals_act_as_on_one_machine() {
    requires!("namespaces", "sshd");
    let network = Network::new(2).with_sshd();
    let spread = |job: Job| network.head().enter(job.flags(["--host", "n1,n2"]));
    anywhere::signals_reach_each_pe_once(&spread);
    anywhere::a_long_suspension_loses_no_node(&spread);
    anywhere::killing_the_launcher_leaves_nothing(&spread);
}

#[test]
fn a_host_file_places_pes_and_this_machine_needs_no_ssh() {
    requires!("namespaces", "sshd");
    let network = Network::new(2).with_sshd();
    let file = network.folder().join("machines");
    fs::write(&file, "# all\nn2 slots=2\nhead\nroot@n1:2\n").unwrap();
    let job = Job::command(command("oshrun"))
        .arg("-machinefile")
        .arg(file);
    let outcome = network.head().run(job.args(["-l", "uname", "-n"]));
    assert_eq!(
        outcome.assert_success().sorted_lines(),
        ["[0] n2", "[1] n2", "[2] head", "[3] n1", "[4] n1"]
    );
}

#[test]
fn a_remote_pe_has_the_launchers_environment_and_no_secret_in_it() {
    requires!("namespaces", "sshd");
    let network = Network::new(2).with_sshd();
    let variables = |flags: &[&str]| {
        let job = script(2, "umask; env | grep -v ^FARSIDE_TICKET=").flags(flags);
        let job = job.wrapper(["sh", "-c", r#"umask 027; exec "$@""#, "sh"]);
        let outcome = network.head().run(job);
        outcome.assert_success().sorted_lines().join("\n")
    };
    // Not `assert_eq`, which would print the environment.
    assert!(variables(&["--host=n1,n2"]) == variables(&[]));
}

#[test]
fn one_remote_node_explains_its_own_ending() {
    requires!("namespaces", "sshd");
    let network = Network::new(1).with_sshd();
    let job = farside_tests::program("cluster/ending.c").job(2);
    let outcome = network.head().run(job.arg("abort").flag("--host=n1"));
    outcome
        .assert_status(134)
        .assert_stderr_contains("PE 1 crashed with SIGABRT")
        .assert_stderr_count("farside: ", 1);
}

#[test]
fn a_node_that_cannot_start_is_named_and_no_pe_runs() {
    requires!("namespaces", "sshd");
    let network = Network::new(2).with_sshd();
    let (hidden, n2) = (scratch(), network.node(2));
    let refuses = |job: Job, hosts: &str, status: i32, messages: &[&str]| {
        let outcome = network.head().run(job.flags(["--host", hosts]));
        outcome.assert_status(status).assert_stdout("");
        for message in messages {
            outcome.assert_stderr_count(message, 1);
        }
    };
    let write_script = |name: &str, body: &str| {
        let path = hidden.path().join(name);
        n2.shell(
            &format!(r#"printf '#!/bin/sh\n%s\n' '{body}' >"$1""#),
            &[&path],
        );
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    };
    let echo = || script(2, "echo started");

    // The head has no sshd, and nobody has this address.
    let refused = ["cannot start node head: ssh exited", "Connection refused"];
    refuses(echo(), "n1,root@head", 1, &refused);
    let unreachable = ["cannot start node 10.77.0.9: ssh", "No route to host"];
    refuses(echo(), "n1,10.77.0.9", 1, &unreachable);

    let program = write_script("program", "echo started");
    let other = write_script("farside", r#"printf "\001farside-agent 0.0.1\n"; cat"#);
    n2.shell(r#"mount --bind "$1" "$2""#, &[&other, &command("farside")]);
    let version = ["cannot start node n2: it has version 0.0.1 of farside, but this is"];
    refuses(echo(), "n1,n2", 1, &version);
    n2.shell(r#"umount "$1""#, &[&command("farside")]);

    fs::create_dir(hidden.path().join("folder")).unwrap();
    n2.shell(r#"mount -t tmpfs none "$1""#, &[hidden.path()]);
    let missing = ["node n2: cannot run", "program: no such file"];
    refuses(Job::new(program, 2), "n1,n2", 127, &missing);
    let elsewhere = echo().current_dir(hidden.path().join("folder"));
    refuses(
        elsewhere,
        "n1,n2",
        1,
        &["node n2: cannot enter the working"],
    );

    n2.shell(r#"mount -t tmpfs none "$1""#, &[prefix()]);
    let absent = ["cannot start node n2: farside is not installed there"];
    refuses(echo(), "n1,n2", 1, &absent);
}

/// A remote shell that stays on this machine, and runs `prelude` first.
fn local_shell(prelude: &str) -> String {
    format!(r#"sh -c 'export HOST=$0; {prelude}; eval "$1"'"#)
}

#[test]
fn the_remote_shell_can_be_chosen() {
    let job =
        || script(2, r#"grep -z ^HOST= /proc/$PPID/environ | tr '\0' '\n'"#).flag("--host=a,b");
    for job in [
        job().flags(["--rsh", &local_shell(":")]),
        job().flags(["--mca", "plm_rsh_agent", &local_shell(":")]),
        job().env("FARSIDE_RSH", local_shell(":")),
    ] {
        let outcome = job.run();
        assert_eq!(
            outcome.assert_success().sorted_lines(),
            ["HOST=a", "HOST=b"]
        );
    }
    job()
        .flag("--rsh=no-such-shell")
        .run()
        .assert_status(1)
        .assert_stderr_contains("cannot run no-such-shell to start node a");
}

#[test]
fn a_login_that_hangs_is_given_up() {
    let shell = local_shell("echo waiting for home >&2; sleep 1000");
    let job = Job::new("true", 1).flags(["--host=a", "--node-timeout=0.2", "--rsh", &shell]);
    job.run().assert_status(1).assert_stderr_contains(
        "cannot start node a: sh got no answer in 2.4s\n  waiting for home",
    );
}

#[test]
fn info_names_the_interface_that_a_node_would_use() {
    requires!("namespaces", "libfabric");
    let network = Network::new(1);
    let (node, info) = (
        network.node(1),
        Job::command(command("farside")).arg("info"),
    );
    for (job, place) in [
        (info.clone(), format!(" on eth0 ({})", node.address)),
        (
            info.env("FARSIDE_INTERFACE", "lo"),
            " on lo (127.0.0.1)".into(),
        ),
    ] {
        let outcome = node.run(job);
        let is_choice = |line: &str| line.starts_with("  jobs use ") && line.ends_with(&place);
        outcome.assert(outcome.stdout.lines().any(is_choice), &place);
    }
}
