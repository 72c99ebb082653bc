//! Nodes that die, stop or lose their link.

use super::support::{Process, Tracker, script};
use farside_tests::network::Network;
use farside_tests::{Job, Running, Signal, program, requires};
use rustix::process::kill_process;
use std::time::Duration;

/// Two virtual nodes, each with a PE that has a child in another session.
fn sleepers(tracker: &Tracker) -> Running {
    let job =
        script(2, "setsid sleep 1000 & wait").flags(["--virtual-nodes=2", "--node-timeout=2"]);
    let job = tracker.follow(job).spawn();
    job.wait_until("two sleepers", |_| tracker.named("sleep").len() == 2);
    job
}

#[test]
fn losing_a_nodes_own_process_ends_the_job_and_leaves_nothing() {
    for (name, signal, status, message) in [
        (
            "farside-agent",
            Signal::KILL,
            1,
            "its agent was killed by SIGKILL",
        ),
        ("farside-agent", Signal::STOP, 1, "it was silent for 2s"),
        (
            "farside-node",
            Signal::KILL,
            137,
            "its supervisor was killed by SIGKILL",
        ),
    ] {
        let tracker = Tracker::new();
        let job = sleepers(&tracker);
        kill_process(tracker.named(name)[0].0, signal).unwrap();
        job.wait()
            .assert_status(status)
            .assert_stderr_contains("node virtual-")
            .assert_stderr_contains(message)
            .assert_stderr_count("farside: ", 1);
        tracker.assert_nothing_left();
    }
}

#[test]
fn freezing_every_process_loses_no_node() {
    // The remote shell stays on this machine, but the agents take it for another.
    let job = Job::new("cat", 2).flags(["--host=a,b", "--node-timeout=2"]);
    let job = job.flags(["--rsh", r#"sh -c 'eval "$1"'"#]).open_stdin();
    let tracker = Tracker::new();
    let mut job = tracker.follow(job).spawn();
    job.write_stdin("before\n");
    job.wait_for_stdout("before", 1);
    let signal_all = |signal| {
        for Process(pid) in tracker.processes() {
            // The second node is done, and its processes may just have gone.
            let _ = kill_process(pid, signal);
        }
    };
    signal_all(Signal::STOP);
    std::thread::sleep(Duration::from_secs(3));
    signal_all(Signal::CONT);
    job.write_stdin("after\n");
    job.close_stdin();
    let outcome = job.wait();
    outcome.assert_success().assert_stdout("before\nafter\n");
}

#[test]
fn a_busy_node_is_not_lost() {
    requires!("taskset");
    let job = Job::new("bash", 32).args(["-c", "while ((SECONDS < 4)); do :; done"]);
    let job = job.flags(["--virtual-nodes=2", "--node-timeout=2"]);
    let mask = std::fs::read_to_string("/proc/self/status").unwrap();
    let (_, cpus) = mask.split_once("Cpus_allowed_list:\t").unwrap();
    let first: String = cpus.chars().take_while(char::is_ascii_digit).collect();
    let outcome = job.wrapper(["taskset", "-c", &first]).run();
    outcome.assert_success().assert_quiet();
}

#[test]
fn a_cut_link_is_named_before_the_pes_complain_and_both_sides_clean_up() {
    requires!("namespaces", "sshd", "libfabric");
    let network = Network::new(2).with_sshd();
    let job = program("cluster/ending.c").job(2).flag("--host=n1,n2");
    let job = network.head().enter(job).spawn();
    job.wait_for_stdout("running", 2);
    network.cut(2);
    job.wait_until("only sshd to be left", |_| {
        let mut names = network.nodes().iter().flat_map(|node| node.processes());
        names.all(|name| name.starts_with("sshd"))
    });
    job.wait()
        .assert_status(1)
        .assert_stderr_contains("farside: lost node n2: it was silent for 5s\n")
        .assert_stderr_count("farside: ", 1);
    assert_eq!(network.head().processes(), [""; 0]);
}

#[test]
fn a_link_that_drops_briefly_loses_nothing() {
    requires!("namespaces", "sshd");
    let network = Network::new(1).with_sshd();
    let job = Job::new("cat", 1).flag("--host=n1").open_stdin();
    let mut job = network.head().enter(job).spawn();
    job.write_stdin("before\n");
    job.wait_for_stdout("before", 1);
    network.cut(1);
    job.write_stdin("during\n");
    job.close_stdin();
    std::thread::sleep(Duration::from_millis(500));
    network.mend(1);
    let outcome = job.wait();
    outcome.assert_success().assert_stdout("before\nduring\n");
}
