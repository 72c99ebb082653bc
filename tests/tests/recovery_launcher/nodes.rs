//! The loss of whole nodes.

use super::story::{assert_incarnations, assert_log, process_of, resilient};
use super::support::{Process, Tracker};
use farside_tests::network::Network;
use farside_tests::{Running, Signal, requires};
use rustix::process::{Pid, kill_process};
use std::time::Duration;

fn parent(pid: Pid) -> Pid {
    let status = Process(pid).read("status");
    let id = status.lines().find_map(|line| line.strip_prefix("PPid:\t"));
    Pid::from_raw(id.unwrap().parse().unwrap()).unwrap()
}

/// Like [`process_of`], with the PE's agent and supervisor before it.
fn processes(job: &Running, pe: usize, entries: usize) -> [Pid; 3] {
    let pe = process_of(job, pe, entries);
    [parent(parent(pe)), parent(pe), pe]
}

#[test]
fn a_killed_node_goes_to_the_spare_and_then_to_a_survivor() {
    requires!("libfabric");
    let job = resilient(4, 4).flags(["--virtual-nodes=3", "--spare-nodes=1"]);
    let tracker = Tracker::new();
    let job = tracker
        .follow(job.flag("--kill=node:0@checkpoint:2"))
        .spawn();
    let [agent, ..] = processes(&job, 0, 8);
    kill_process(agent, Signal::KILL).unwrap();
    let outcome = job.wait();
    assert_incarnations(&outcome, &[3, 3, 1, 1]);
    assert_log(
        &outcome,
        &[
            "killing node virtual-0, for --kill node:0@checkpoint:2",
            "lost node virtual-0: its supervisor was killed by SIGKILL (signal 9)",
            "recovered in T: replaced PEs 0, 1 for a rollback; node 0 is now on virtual-2",
            "lost node virtual-2: its agent was killed by SIGKILL (signal 9)",
            "recovered in T: replaced PEs 0, 1 for a rollback; node 0 is now on virtual-1",
        ],
    );
    tracker.assert_nothing_left();
}

#[test]
fn losing_every_node_ends_the_job() {
    requires!("libfabric");
    let job = resilient(2, 2).flags([
        "--virtual-nodes=2",
        "--kill=node:0@checkpoint:2",
        "--kill=node:1@checkpoint:2",
    ]);
    let outcome = job.run();
    outcome
        .assert_status(137)
        .assert_stderr_count("lost node", 2);
    outcome.assert_stderr_contains("giving up: every node is lost\n");
}

#[test]
fn a_stopped_node_is_replaced_and_kills_its_pes_when_it_resumes() {
    requires!("namespaces", "sshd", "libfabric");
    let network = Network::new(2).with_sshd();
    let job = resilient(2, 2).flags(["--host=n1,n2", "--node-timeout=2"]);
    let job = network.head().enter(job).spawn();
    let stopped = processes(&job, 1, 2);
    let signal_all = |signal| stopped.map(|pid| kill_process(pid, signal));
    assert_eq!(signal_all(Signal::STOP), [Ok(()); 3]);
    job.wait_for_stdout("running", 4);
    // The agent may have killed the others before they get this.
    let _ = signal_all(Signal::CONT);
    job.wait_until("only sshd to be left", |_| {
        let names = network.node(2).processes();
        names.iter().all(|name| name.starts_with("sshd"))
    });
    kill_process(process_of(&job, 0, 2), Signal::KILL).unwrap();
    let outcome = job.wait();
    assert_incarnations(&outcome, &[2, 2]);
    outcome.assert_stdout_contains("done 1 incarnation 2 on n1\n");
    outcome.assert_stderr_count("lost node n2: it was silent for 2s\n", 1);
}

#[test]
fn a_brief_cut_loses_nothing_and_a_long_one_moves_the_node() {
    requires!("namespaces", "sshd", "libfabric");
    let network = Network::new(3).with_sshd();
    let job = resilient(2, 1).flags(["--host=n1,n2,n3", "--spare-nodes=1"]);
    let job = network.head().enter(job).spawn();
    process_of(&job, 0, 2);
    network.cut(2);
    std::thread::sleep(Duration::from_secs(1));
    network.mend(2);
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(job.stderr(), "");
    network.cut(2);
    job.wait_until("the node to kill its own PE", |_| {
        let names = network.node(2).processes();
        names.iter().all(|name| name.starts_with("sshd"))
    });
    let outcome = job.wait();
    assert_incarnations(&outcome, &[1, 2]);
    outcome.assert_stdout_contains("done 1 incarnation 2 on n3\n");
    assert_log(
        &outcome,
        &[
            "lost node n2: it was silent for 5s",
            "recovered in T: replaced PE 1 for a rollback; node 1 is now on n3",
        ],
    );
}

#[test]
fn a_spare_that_cannot_start_is_passed_over() {
    requires!("libfabric");
    // The remote shell stays on this machine.
    let shell = r#"sh -c '[ "$0" != broken ] && eval "$1"'"#;
    let job = resilient(2, 1).flags(["--host=a,b,broken", "--spare-nodes=1", "--rsh", shell]);
    let job = job.env("FARSIDE_INTERFACE", "lo");
    let outcome = job.flag("--kill=node:1@checkpoint:2").run();
    assert_incarnations(&outcome, &[1, 3]);
    outcome.assert_stderr_contains("cannot start node broken: sh exited with status 1\n");
    outcome.assert_stderr_contains("node 1 is now on a\n");
}

#[test]
fn slurm_restarts_a_node_on_the_spare() {
    requires!("namespaces", "slurm", "libfabric");
    let network = Network::new(3).with_slurm();
    let job = resilient(2, 1).flags(["--spare-nodes=1", "--kill=node:0@checkpoint:2"]);
    let job = network.head().enter(job);
    let outcome = job.wrapper(["salloc", "--quiet", "--no-kill", "-N3"]).run();
    assert_incarnations(&outcome, &[2, 1]);
    outcome.assert_stdout_contains("done 0 incarnation 2 on n3\n");
}
