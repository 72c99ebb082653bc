//! The real launchers, each with a network of its own.

use farside_tests::network::Network;
use farside_tests::{Job, Outcome, tools};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Launcher {
    SlurmPmix,
    SlurmPmi2,
    OpenMpi4,
    OpenMpi5,
    Hydra,
}

/// Makes a test of each function for each launcher.
macro_rules! under_each_launcher {
    ($($test:ident),+) => {
        under_each_launcher!(slurm_pmix SlurmPmix: $($test)+);
        under_each_launcher!(slurm_pmi2 SlurmPmi2: $($test)+);
        under_each_launcher!(open_mpi_4 OpenMpi4: $($test)+);
        under_each_launcher!(open_mpi_5 OpenMpi5: $($test)+);
        under_each_launcher!(hydra Hydra: $($test)+);
    };
    ($module:ident $launcher:ident: $($test:ident)+) => {
        mod $module {
            use crate::foreign::launchers::{Launcher, Site};
            $(#[test]
            fn $test() {
                if let Some(site) = Site::new(Launcher::$launcher) {
                    super::$test(&site);
                }
            })+
        }
    };
}
pub(crate) use under_each_launcher;

/// Two nodes on which a launcher can start jobs.
pub struct Site {
    pub launcher: Launcher,
    pub network: Network,
    command: PathBuf,
}

impl Site {
    /// Skips the test if a tool is missing.
    pub fn new(launcher: Launcher) -> Option<Self> {
        let (needs, command): (&[&str], _) = match launcher {
            Launcher::SlurmPmix => (&["slurm", "pmix"], "srun".into()),
            Launcher::SlurmPmi2 => (&["slurm"], "srun".into()),
            Launcher::OpenMpi4 => (&["sshd", "mpirun.openmpi"], "mpirun.openmpi".into()),
            Launcher::OpenMpi5 => (
                &["sshd", "pmix"],
                farside_tests::conda::prefix()?.join("bin/mpirun"),
            ),
            Launcher::Hydra => (&["sshd", "mpiexec.hydra"], "mpiexec.hydra".into()),
        };
        let mut needs = ["namespaces", "libfabric"].iter().chain(needs);
        needs.all(|tool| tools::available(tool)).then(|| Self {
            launcher,
            network: match command == Path::new("srun") {
                true => Network::new(2).with_slurm(),
                false => Network::new(2).with_sshd(),
            },
            command,
        })
    }

    /// The launcher's command for `pes` PEs, dealt in turn to `nodes` nodes.
    pub fn job(&self, nodes: usize, pes: usize) -> Job {
        let hosts = |slots| {
            let names = self.network.nodes()[..nodes].iter();
            let hosts: Vec<_> = names.map(|node| format!("{}:{slots}", node.name)).collect();
            hosts.join(",")
        };
        let slurm = |plugin| format!("--mpi={plugin} -N {nodes} -m cyclic");
        // The hosts share /tmp with each other and with other tests, but not /run.
        let open_mpi = |folder| {
            let hosts = hosts(pes);
            format!("--allow-run-as-root --bind-to none --map-by node --host {hosts} {folder} /run")
        };
        let flags = match self.launcher {
            Launcher::SlurmPmix => slurm("pmix"),
            Launcher::SlurmPmi2 => slurm("pmi2"),
            Launcher::OpenMpi4 => open_mpi("--mca orte_tmpdir_base"),
            Launcher::OpenMpi5 => open_mpi("--prtemca prte_tmpdir_base"),
            Launcher::Hydra => format!("-launcher ssh -hosts {}", hosts(1)),
        };
        let mut job = Job::command(&self.command).args(flags.split(' '));
        // It puts its own libraries first on the other nodes, and all need the same libfabric.
        if self.launcher == Launcher::OpenMpi5 && nodes > 1 {
            let libraries = self.command.with_file_name("../lib");
            job = job.args(["-x", &format!("LD_LIBRARY_PATH={}", libraries.display())]);
        }
        job.args(["-n", &pes.to_string()])
    }

    #[track_caller]
    pub fn run(&self, job: Job) -> Outcome {
        let mut outcome = self.network.node(1).run(job);
        // Open MPI warns whenever it loses a harmless race with the ssh that it starts, and Slurm
        // tells when a job must wait for the last one to be cleared away.
        let remarks = [
            "Warning: setpgid(",
            " queued and waiting for resources",
            " has been allocated resources",
        ];
        let lines = outcome.stderr.split_inclusive('\n');
        outcome.stderr = lines
            .filter(|line| !remarks.iter().any(|remark| line.contains(remark)))
            .collect();
        outcome
    }

    #[track_caller]
    pub fn launch(
        &self,
        nodes: usize,
        pes: usize,
        program: impl AsRef<OsStr>,
        args: &str,
    ) -> Outcome {
        self.run(
            self.job(nodes, pes)
                .arg(program)
                .args(args.split_whitespace()),
        )
    }
}
