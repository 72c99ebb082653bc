//! GASNet and the active messages of `shmemx.h`, on one node and on two.

use farside_tests::{Build, Job, Program, command, prefix, requires, root, scratch, source};
use std::collections::BTreeSet;
use std::fs;

const EVERYTHING: &str = "-DGASNET_SEGMENT_EVERYTHING";

fn build(name: &str, mode: &str) -> Build {
    Build::new(format!("gasnet/{name}.c")).flags([&format!("-DGASNET_{mode}"), "-pthread"])
}

fn job(program: &Program, pes: usize, hosts: usize) -> Job {
    let job = program.job(pes).env("HOSTS", hosts.to_string());
    job.flags((hosts > 1).then(|| format!("--virtual-nodes={hosts}")))
}

#[track_caller]
fn passes(job: Job) {
    job.run()
        .assert_success()
        .assert_quiet()
        .assert_stdout("done\n");
}

/// Three PEs on two hosts have a neighbour and a stranger.
#[track_caller]
fn passes_everywhere(program: &Program, arguments: &[&str]) {
    for (pes, hosts) in [(1, 1), (2, 1), (3, 2)] {
        passes(job(program, pes, hosts).args(arguments));
    }
}

#[test]
fn the_core_interface_works() {
    passes_everywhere(&build("core", "SEQ").compile(), &[]);
}

/// From 9 PEs senders ring bells, and from 17 the longest messages travel in pieces. Small buffers
/// make the network cut them up too.
#[test]
fn messages_fit_through_small_rings_and_packets() {
    let program = build("core", "SEQ").compile();
    passes(job(&program, 17, 1));
    passes(job(&program, 2, 2).env("FARSIDE_NETWORK_BUFFERS", "1M"));
}

#[test]
fn the_extended_interface_works() {
    passes_everywhere(&build("extended", "PARSYNC").compile(), &[]);
}

#[test]
fn any_address_is_a_target_in_everything_mode() {
    passes(job(&build("core", "SEQ").flag(EVERYTHING).compile(), 3, 2));
    let program = build("extended", "SEQ").flag(EVERYTHING).compile();
    passes(job(&program, 3, 2));
    passes(job(&program, 2, 1).arg("confined"));
}

#[test]
fn collectives_work_among_nodes_and_threads() {
    let program = build("collectives", "PAR").compile();
    passes_everywhere(&program, &[]);
    passes(job(&program, 2, 2).arg("3"));
    passes(job(&program, 6, 1).arg("3"));
}

#[test]
fn threads_share_a_node_with_openshmem() {
    passes_everywhere(&build("threads", "PAR").compile(), &[]);
}

#[test]
fn the_tools_work_without_a_job() {
    let program = build("tools", "SEQ").compile();
    passes(program.alone());
    let read = |text| program.alone().arg("SIZE").env("SIZE", text).run();
    for (text, size) in [
        ("", "5\n"),
        (" 3 ", "3072\n"),
        ("0.5GB", "536870912\n"),
        ("7b", "7\n"),
    ] {
        read(text).assert_stdout(size);
    }
    for text in ["big", "3 KiB", "1e30", "nan", "4MM", "k"] {
        read(text)
            .assert_stdout("")
            .assert_stderr_contains(&format!("SIZE=\"{text}\" is not a size"));
    }
}

#[test]
fn the_test_programs_make_every_call() {
    let mut called = BTreeSet::new();
    let builds = ["core", "extended", "collectives", "tools", "crashes", "am"]
        .map(|name| build(name, "PAR"));
    for build in builds
        .into_iter()
        .chain([build("threads", "PAR").flag(EVERYTHING)])
    {
        let object = build.flags(["-O0", "-c"]).compile();
        let symbols = Job::command("nm")
            .args(["-u", "-j"])
            .arg(object.path())
            .run();
        called.extend(
            symbols
                .assert_success()
                .sorted_lines()
                .into_iter()
                .map(str::to_owned),
        );
    }
    for part in ["am", "gasnet", "gasnet_coll", "gasnet_tools", "gasnet_vis"] {
        let exports =
            fs::read_to_string(root().join(format!("crates/farside-capi/c/exports/{part}.map")))
                .unwrap();
        let names = exports
            .lines()
            .filter_map(|line| line.trim().strip_suffix(';'));
        let routines: Vec<_> = names.filter(|name| name.starts_with(['g', 's'])).collect();
        let missed: Vec<_> = routines
            .iter()
            .filter(|&&name| !called.contains(name))
            .collect();
        assert!(
            !routines.is_empty() && missed.is_empty(),
            "no test calls {missed:?}"
        );
    }
}

#[test]
fn a_mistake_names_its_rule() {
    let program = build("mistakes", "SEQ").compile();
    let in_handlers = [
        ("request-in-handler", "a handler must not send a request"),
        ("two-replies", "a request's handler may reply only once"),
        (
            "unregistered",
            "PE 0 sent an active message for handler 222, which this PE has not registered",
        ),
        ("reply-to-reply", "a reply's handler must not send anything"),
        ("deadlock", "waits for a handler to make the condition true"),
    ];
    let others = [
        ("poll-in-handler", "a handler must not poll"),
        ("barrier-in-handler", "a handler must not wait"),
        (
            "large-request",
            "the payload is 40000 bytes, but this active message carries at most 32768",
        ),
        ("large-reply", "the payload is 40000 bytes"),
        (
            "reply-with-lock",
            "release its handler-safe locks before it replies",
        ),
        (
            "return-with-lock",
            "release its handler-safe locks before it returns",
        ),
        (
            "send-with-lock",
            "holds a handler-safe lock or is in a no-interrupt section must not send",
        ),
        ("recursive-lock", "must not be locked recursively"),
        ("unlock-order", "in the reverse order"),
        ("nested-section", "no-interrupt sections must not be nested"),
        ("old-token", "a token is valid only in the handler"),
        ("reserved", "handler 17 is not registered"),
        (
            "no-such-node",
            "there is no node 2: the job has nodes 0 to 1",
        ),
        ("long-outside", "are not in the segment of node 1"),
        ("put-outside", "the 8 bytes at dest"),
        ("wide-value", "nbytes is 9"),
        (
            "unequal-lists",
            "the local list has 4 bytes, but the remote list has 8",
        ),
        ("nested-region", "access regions must not be nested"),
        ("sync-in-region", "inside an access region"),
        ("two-notifies", "has been notified already"),
        ("no-notify", "has not been notified"),
        ("no-sync-mode", "exactly one of GASNET_COLL_IN_NOSYNC"),
        ("no-such-root", "the root is 2"),
        (
            "unequal-sizes",
            "sent 4 bytes in a collective in which this node expects 5",
        ),
    ];
    let cases = in_handlers.iter().chain(&others).map(|case| (case, 1));
    for ((mistake, rule), hosts) in cases.chain(in_handlers.iter().map(|case| (case, 2))) {
        let outcome = job(&program, 2, hosts).arg(mistake).run();
        outcome.assert_status(1).assert_stderr_count(rule, 1);
    }
    let outcome = program.job(2).arg("refusals").run();
    outcome
        .assert_success()
        .assert_stderr_count("not a multiple of GASNET_PAGESIZE", 2);
}

#[test]
fn an_exit_reaches_the_other_nodes_as_sigquit() {
    for hosts in [1, 2] {
        let outcome = job(&build("mistakes", "SEQ").compile(), 2, hosts)
            .arg("exit")
            .run();
        outcome.assert_status(7).assert_stdout("told to quit\n");
    }
}

#[test]
fn an_exit_waits_for_the_output_and_the_status_of_slower_nodes() {
    let program = build("endings", "SEQ").compile();
    for (pes, hosts) in [(2, 1), (3, 2)] {
        for (way, status, output) in [
            ("usage", 2, "usage\n"),
            ("late-output", 0, "result\n"),
            ("early-failure", 3, ""),
            ("late-failure", 3, ""),
        ] {
            let outcome = job(&program, pes, hosts).arg(way).run();
            outcome.assert_status(status).assert_stdout(output);
        }
    }
}

#[test]
fn a_terminating_signal_reaches_the_client_as_sigquit() {
    let program = build("endings", "SEQ").compile();
    let run = |way| program.job(1).arg(way).run();
    run("terminated")
        .assert_status(9)
        .assert_stdout("told to quit\n");
    run("terminated-unaware")
        .assert_status(143)
        .assert_stdout("");
}

#[test]
fn a_reduction_advances_during_a_barrier() {
    let program = build("endings", "SEQ").compile();
    passes(job(&program, 4, 1).arg("reduce"));
    passes(job(&program, 3, 2).arg("reduce"));
}

#[test]
fn a_client_survives_a_node_that_dies_in_a_flood() {
    let program = build("crashes", "SEQ").compile();
    for (way, hosts) in [
        ("shrink", 1),
        ("shrink", 2),
        ("blank", 1),
        ("replace", 1),
        ("replace", 2),
    ] {
        let outcome = job(&program, 3, hosts).arg(way).run();
        outcome.assert_success().assert_stdout("done\n");
    }
}

#[test]
fn openshmem_programs_have_active_messages() {
    let program = build("am", "SEQ").compile();
    passes(job(&program, 2, 1));
    passes(job(&program, 3, 2));
    for (mistake, rule) in [
        ("twice", "handler 0 is registered already"),
        ("range", "id is 256, but handlers have ids 0 to 255"),
        (
            "unregistered",
            "handler 9, which this PE has not registered",
        ),
    ] {
        program
            .job(2)
            .arg(mistake)
            .run()
            .assert_status(1)
            .assert_stderr_contains(rule);
    }
}

#[test]
fn the_example_counts_every_kmer() {
    let program = Build::new(root().join("examples/kmers.c")).compile();
    let count = |pes, hosts| job(&program, pes, hosts).arg("100000").run();
    let alone = count(1, 1);
    alone
        .assert_success()
        .assert_stdout_contains("99993 8-mers")
        .assert_stdout_contains(": correct");
    for outcome in [count(4, 1), count(3, 2)] {
        assert_eq!(
            outcome.assert_success().sorted_lines(),
            alone.sorted_lines()
        );
    }
    program
        .job(2)
        .arg("7")
        .run()
        .assert_status(2)
        .assert_stderr_count("usage: kmers", 1);
}

#[test]
fn clients_build_and_start_in_their_usual_ways() {
    requires!("make", "pkg-config", "g++");
    let (folder, hello) = (scratch(), source("gasnet/hello.c"));
    let client = folder.path().join("client");
    let start = |flags: &str| {
        let job = Job::command(command("gasnetrun_ofi")).args(flags.split(' '));
        job.arg(&client).arg("-n").env("GREETING", "hi").run()
    };

    let fragment = prefix().join("include/smp-conduit/smp-parsync.mak");
    let make = Job::command("make")
        .arg("-f")
        .arg(source("gasnet/Makefile"))
        .current_dir(&folder);
    let make = make.env("FRAGMENT", fragment).env("SOURCE", &hello);
    make.arg(format!("MANUAL_DEFINES={EVERYTHING}"))
        .run()
        .assert_success();
    start("-np 3 -spawner=ssh -E GREETING")
        .assert_stdout_contains("3 nodes on 1 hosts")
        .assert_stdout_contains(
            "CONDUIT=SMP,THREADMODEL=PARSYNC,SEGMENT=EVERYTHING,PTR=64bit, hi, -n\n",
        );

    let script = "cc -O2 -std=c99 -pedantic -Wall -Werror \"$0\" -o client $(pkg-config --cflags --libs gasnet-ofi-par)";
    let compile = Job::command("sh")
        .args(["-c", script])
        .arg(&hello)
        .current_dir(&folder);
    compile
        .env("PKG_CONFIG_PATH", prefix().join("lib/pkgconfig"))
        .run()
        .assert_success();
    start("-n 4 -N 2 --virtual-nodes=2 --")
        .assert_stdout_contains("4 nodes on 2 hosts")
        .assert_stdout_contains("CONDUIT=OFI,THREADMODEL=PAR,SEGMENT=FAST");
    start("-t -n 5 -N 2")
        .assert_stdout_contains("--pes=5")
        .assert_stdout_contains("--pes-per-node=3");
    start("-n 0")
        .assert_failure()
        .assert_stderr_contains("-n needs a positive number");
    start("-v")
        .assert_failure()
        .assert_stderr_contains("needs -n");

    let outcome = Build::new("gasnet/hello.c").attempt();
    outcome
        .assert_failure()
        .assert_stderr_contains("define exactly one of GASNET_SEQ");
}
