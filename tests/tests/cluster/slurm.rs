use super::anywhere;
use super::support::script;
use farside_tests::network::{Host, Network};
use farside_tests::{Job, command, requires};

/// Makes `job` start on the head, in an allocation that is its own.
fn allocated(network: &Network, request: &str, job: Job) -> Job {
    let salloc = ["salloc", "--quiet"].into_iter().chain(request.split(' '));
    network.head().enter(job).wrapper(salloc)
}

#[test]
fn jobs_run_as_on_one_machine() {
    requires!("namespaces", "slurm", "libfabric");
    let network = Network::new(2).with_slurm();
    anywhere::jobs_run_as_on_one_machine(&|job| allocated(&network, "-N2", job));
}

#[test]
fn signals_act_as_on_one_machine() {
    requires!("namespaces", "slurm");
    let network = Network::new(2).with_slurm();
    // With no salloc above it, the launcher is the process that the checks signal.
    let salloc = Job::command("salloc").args(["--no-shell", "-N2"]);
    network
        .head()
        .run(salloc)
        .assert_stderr_contains("allocation 1");
    let spread = |job: Job| {
        let job = job.env("SLURM_JOB_ID", "1");
        network
            .head()
            .enter(job.env("SLURM_JOB_NODELIST", "n[1-2]"))
    };
    anywhere::signals_reach_each_pe_once(&spread);
    anywhere::a_long_suspension_loses_no_node(&spread);
    anywhere::killing_the_launcher_leaves_nothing(&spread);
}

#[test]
fn the_allocation_gives_the_nodes_and_their_slots() {
    requires!("namespaces", "slurm");
    let network = Network::new(3).with_slurm();
    for (request, flags, hosts) in [
        ("-N3 --ntasks-per-node=2", "-l", "n1 n1 n2 n2 n3 n3"),
        ("-N2 -n3", "-l", "n1 n1 n2"),
        ("-N2 -n2 -c4", "-l -N2", "n1 n1 n2 n2"),
        ("-N3", "-l --host n3,n2", "n3 n2"),
    ] {
        let job = Job::command(command("oshrun")).args(flags.split(' '));
        let job = job.args(["uname", "-n"]).env("SLURM_LABELIO", "1");
        let outcome = allocated(&network, request, job).run();
        let lines = hosts.split(' ').enumerate();
        let expected: Vec<_> = lines.map(|(pe, host)| format!("[{pe}] {host}")).collect();
        assert_eq!(
            outcome.assert_success().assert_quiet().sorted_lines(),
            expected
        );
    }
    let info = Job::command(command("farside")).arg("info");
    allocated(&network, "-N3", info)
        .run()
        .assert_stdout_contains("oshrun uses srun, on the Slurm allocation's nodes n[1-3]");
}

#[test]
fn a_batch_script_starts_its_nodes() {
    requires!("namespaces", "slurm");
    let network = Network::new(2).with_slurm();
    let output = network.folder().join("output");
    let line = r#""$OSHRUN" uname -n | sort; "$OSHRUN" -n 1 uname -n"#;
    let job = Job::command("sbatch").args(["-N2", "--wrap", line, "--output"]);
    let job = job.arg(&output).env("OSHRUN", command("oshrun"));
    let job = network.head().enter(job).spawn();
    let text = || std::fs::read_to_string(&output).unwrap_or_default();
    job.wait_until("three lines", |_| text().lines().count() >= 3);
    assert_eq!(text(), "n1\nn2\nn1\n");
}

#[test]
fn a_node_that_is_cut_off_ends_the_job() {
    requires!("namespaces", "slurm");
    let network = Network::new(2).with_slurm();
    let job = script(2, "echo ready; exec sleep 1000").flag("--node-timeout=2");
    let job = allocated(&network, "-N2", job).spawn();
    job.wait_for_stdout("ready", 2);
    network.cut(2);
    job.wait_until("the PEs to go", |_| {
        let has_pe = |node: &Host| node.processes().contains(&"sleep".into());
        !network.nodes().iter().any(has_pe)
    });
    job.wait()
        .assert_status(1)
        .assert_stderr_contains("farside: lost node n2: it was silent for 2s\n");
}
