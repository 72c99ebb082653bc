//! Everything that a node can do, and find wrong, before any PE of the job starts.

use crate::cluster::messages::{Job, Placement, Share};
use crate::error::{Context, Error};
use crate::output::Shape;
use crate::placement::{self, Binding};
use crate::program::Program;
use crate::signals::{self, RELAYED, SignalSet};
use crate::supervisor::Plan;
use crate::topology::Topology;
use farside_sys::job::Node;
use farside_sys::roster::Cluster;
use rustix::fs::{MemfdFlags, Mode, memfd_create};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::{env, iter};

pub struct Prepared {
    pub plan: Plan,
    pub node: Node,
    pub output: Shape,
    /// The rounds of cards that came before this node's start.
    pub earlier_rounds: u64,
    pub ships_records: bool,
    _executable: Option<File>,
}

impl Prepared {
    /// Also gives this process the folder, mask and ignored signals that the PEs are to inherit.
    pub fn new(mut job: Job, share: Share) -> Result<Self, Error> {
        let folder = &job.folder;
        env::set_current_dir(folder)
            .cannot(&format!("enter the working folder {}", folder.display()))?;
        rustix::process::umask(Mode::from_raw_mode(job.umask));
        for signal in RELAYED {
            match job.ignored_signals.contains(&signal) {
                true => signals::ignore(signal),
                false => signals::restore_default(signal),
            }
        }

        let executable = job.executable.take().map(|bytes| keep_in_memory(&bytes));
        let executable = executable
            .transpose()
            .cannot("keep the program in memory")?;
        if let Some((_, path)) = &executable {
            job.command[0] = path.into();
        }
        let program = Program::find(&job.command, &job.variables)?;
        program.check()?;

        let cluster = cluster(&job, &share);
        let pes: Vec<u32> = job.nodes[share.this_node as usize].1.clone().collect();
        let node = Node::create(&pes).cannot("create the job's shared memory")?;
        if job.nodes.len() > 1 {
            node.write_cluster(&cluster)
                .cannot("write the job's roster")?;
        }
        if let Some((inheritance, _)) = &share.inheritance {
            inheritance
                .write(&node)
                .cannot("restore the node's journals")?;
        }
        let bindings = match share.placement {
            Placement::Shared { bindings, .. } => bindings,
            // The host's CPUs have been shared out already.
            Placement::Own { .. } if share.residents > 0 => vec![Binding::Unbound; pes.len()],
            Placement::Own {
                cpus_per_pe,
                bind_to,
            } => {
                let topology = Topology::discover().cannot("find the available CPUs")?;
                placement::bind(&topology, pes.len(), cpus_per_pe, bind_to)
            }
        };
        Ok(Self {
            plan: Plan {
                program,
                job_pes: cluster.node_of.len() as u32,
                bindings,
                tag_output: job.tag_output,
                has_terminal: false,
                signal_mask: SignalSet::of(&[]),
                kills: Vec::new(),
                recovers_locally: false,
                checkpoint_dir: job.checkpoint_dir,
            },
            node,
            output: job.output,
            earlier_rounds: share.inheritance.map_or(0, |(_, rounds)| rounds),
            ships_records: share.ships_records,
            _executable: executable.map(|(file, _)| file),
        })
    }
}

fn cluster(job: &Job, share: &Share) -> Cluster {
    let nodes = &job.nodes;
    let holders = (0..)
        .zip(nodes)
        .flat_map(|(index, (_, pes))| iter::repeat_n(index, pes.len()));
    let node_of: Vec<u32> = holders.collect();
    let (loopback, machine_pes, machine_cpus) = match share.placement {
        Placement::Shared { cpus, .. } => (true, node_of.len(), cpus),
        Placement::Own { .. } => {
            let own = nodes[share.this_node as usize].1.len();
            (false, own + share.residents as usize, 0)
        }
    };
    Cluster {
        secret: job.secret,
        names: nodes.iter().map(|(name, _)| name.clone()).collect(),
        node_of,
        this_node: share.this_node,
        loopback,
        machine_pes: machine_pes as u32,
        machine_cpus,
    }
}

/// Gives a file that vanishes with this process, and a path by which its descendants can run it.
fn keep_in_memory(executable: &[u8]) -> io::Result<(File, PathBuf)> {
    // Kernels before 6.3 reject the EXEC flag, and later ones may demand it.
    let mut file: File = memfd_create("program", MemfdFlags::CLOEXEC | MemfdFlags::EXEC)
        .or_else(|_| memfd_create("program", MemfdFlags::CLOEXEC))?
        .into();
    file.write_all(executable)?;
    let path = fs::canonicalize("/proc/self")?.join(format!("fd/{}", file.as_raw_fd()));
    Ok((file, path))
}
