use super::support::{Process, Tracker, script};
use farside_tests::{Build, Job, Running, Signal, command, program, requires};
use rustix::process::kill_process;

fn on_terminal(job: Job) -> Running {
    let terminal = Build::new("launcher/on_terminal.c")
        .flag("-lutil")
        .compile();
    job.wrapper([terminal])
        .env("TERM", "dumb")
        .open_stdin()
        .spawn()
}

/// A shell with job control, in which `line` has been typed.
fn type_in_shell(tracker: &Tracker, line: &str) -> Running {
    let shell = Job::command("bash").args(["--norc", "--noediting", "+o", "history", "-i"]);
    let shell = shell.env("PS1", "shell> ").env("OSHRUN", command("oshrun"));
    let mut shell = on_terminal(tracker.follow(shell));
    shell.wait_for_stdout("shell> ", 1);
    shell.write_stdin(format!("{line}\n"));
    shell
}

#[test]
fn pe_0_prompts_and_reads_while_the_others_print() {
    let text = r#"test -t 1 || exit 9; [ $FARSIDE_PE = 0 ] || { sleep 0.2; exec echo news; }
        printf 'name? '; read name; echo "hello $name""#;
    let mut job = on_terminal(script(3, text));
    job.wait_for_stdout("name? ", 1);
    job.wait_for_stdout("news\r\n", 2);
    job.write_stdin("you\n");
    job.wait()
        .assert_success()
        .assert_stdout_contains("hello you\r\n");
}

#[test]
fn keys_and_the_shells_signals_reach_each_pe_once() {
    let (tracker, pe) = (Tracker::new(), program("launcher/list_signals.c"));
    let mut shell = type_in_shell(&tracker, &format!("$OSHRUN -n 3 '{}'", pe.path().display()));
    let got = |signal: Signal| format!("got {}.", signal.as_raw());
    shell.wait_for_stdout("ready", 3);
    for (keys, signal) in [
        ("\x03", Signal::INT),
        ("\x1a", Signal::TSTP),
        ("bg\n", Signal::CONT),
        ("kill -TERM %1\n", Signal::TERM),
        ("kill -USR1 $(jobs -p)\n", Signal::USR1),
        ("kill -USR2 %1; wait %1; exit\n", Signal::USR2),
    ] {
        shell.write_stdin(keys);
        shell.wait_for_stdout(&got(signal), 3);
    }
    let outcome = shell.wait();
    outcome.assert_success().assert(
        outcome.stdout.matches("got ").count() == 18,
        "no signal twice",
    );
}

#[test]
fn a_background_job_stops_to_read_and_goes_on_in_the_foreground() {
    let tracker = Tracker::new();
    let mut shell = type_in_shell(&tracker, "$OSHRUN -n 2 sed -e s/in/out/ -e q &");
    shell.wait_until("the launcher to stop", |_| {
        tracker.named("oshrun").iter().any(Process::is_stopped)
    });
    shell.write_stdin("fg; exit\ninput\n");
    shell
        .wait()
        .assert_success()
        .assert_stdout_contains("output");
}

#[test]
fn killing_the_shells_job_or_the_witness_leaves_nothing() {
    for kill_witness in [false, true] {
        let tracker = Tracker::new();
        let mut shell = type_in_shell(&tracker, "$OSHRUN -n 3 sh -c 'setsid sleep 1000 & wait' &");
        shell.wait_until("three sleepers", |_| tracker.named("sleep").len() == 3);
        if kill_witness {
            kill_process(tracker.named("farside-witness")[0].0, Signal::KILL).unwrap();
            shell.write_stdin("kill $!; wait; exit\n");
        } else {
            shell.write_stdin("kill -9 %1; wait; exit\n");
        }
        tracker.wait_until_gone(&shell);
    }
}

#[test]
fn gdb_is_interactive() {
    requires!("gdb");
    let job = program("launcher/ring.c").job(1).args(["1", "wait"]);
    let mut gdb = on_terminal(
        job.pe_wrapper(["gdb", "-q", "-nx", "--args"])
            .env_remove("DEBUGINFOD_URLS"),
    );
    gdb.wait_for_stdout("(gdb) ", 1);
    gdb.write_stdin("run\n");
    gdb.wait_for_stdout("1 PEs agree", 1);
    gdb.write_stdin("\x03");
    gdb.wait_for_stdout("(gdb) ", 2);
    gdb.write_stdin("print 'ring.c'::total + 41\nset confirm off\nquit\n");
    gdb.wait()
        .assert_success()
        .assert_stdout_contains("$1 = 42");
}
