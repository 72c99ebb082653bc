//! The process that the user started: it plans the job, forks the supervisor and relays signals.

use crate::checkpoints::Claim;
use crate::descendants::{self, fork, live_as};
use crate::error::{Context, Error};
use crate::layout::{self, Layout};
use crate::program::{self, Program};
use crate::signals::{self, Echoes, STOPS, SignalSet};
use crate::supervisor::{self, Plan};
use crate::tools::Tool;
use crate::topology::Topology;
use crate::witness::Witness;
use crate::{Options, cluster, placement, relay, report};
use rustix::process::{Pid, WaitOptions, WaitStatus, waitpid};
use std::fs::File;

/// Runs a job to its end, and gives its exit status. As in a shell, a program that is missing or
/// can't be executed is reported on standard error, and gives 127 or 126.
///
/// The calling process must have only one thread, because this forks.
pub fn run(options: &Options) -> Result<u8, Error> {
    let topology = Topology::discover().cannot("find the available CPUs")?;
    // An inherited `SIG_IGN` would make the kernel discard the exit statuses.
    signals::restore_default(libc::SIGCHLD);
    let layout = layout::plan(options, &topology)?;
    let (pes, nodes) = layout.size();
    for kill in &options.kills {
        kill.check(pes, nodes)?;
    }
    let tool = Tool::choose(options, pes)?;
    let claim = options
        .checkpoint_dir
        .as_deref()
        .map(Claim::take)
        .transpose()?;
    let options = &Options {
        claimed_dir: claim.as_ref().map(|claim| claim.directory.clone()),
        ..options.clone()
    };
    let watched = SignalSet::watched();
    let signal_mask = watched.block();
    let status = match layout {
        Layout::Machine(pes) => match plan(options, &topology, pes, signal_mask) {
            Ok(plan) => launch(&plan, tool, &watched),
            Err(error) => Ok(error.report()),
        },
        Layout::Nodes { sites, spares } => cluster::run(
            options,
            tool,
            sites,
            spares,
            &topology,
            watched,
            signal_mask,
        ),
    };
    drop(claim);
    watched.discard_pending();
    signal_mask.set_as_mask();
    status
}

fn plan(
    options: &Options,
    topology: &Topology,
    pes: usize,
    signal_mask: SignalSet,
) -> Result<Plan, Error> {
    let program = Program::find(&options.command, &program::variables(options))?;
    let bindings = placement::bind(topology, pes, options.cpus_per_pe, options.bind_to);
    if options.report_bindings {
        placement::report((0..).zip(&bindings), None);
    }
    Ok(Plan {
        program,
        job_pes: pes as u32,
        bindings,
        tag_output: options.tag_output,
        has_terminal: File::open("/dev/tty").is_ok(),
        signal_mask,
        kills: options.kills.clone(),
        recovers_locally: options.recover.is_some(),
        checkpoint_dir: options.claimed_dir.clone(),
    })
}

fn launch(plan: &Plan, tool: Option<Tool>, watched: &SignalSet) -> Result<u8, Error> {
    // A shell can leave us children, as in `oshrun ./a.out > >(tee log)`.
    let strangers = descendants::children();
    descendants::adopt_orphans().cannot("adopt the job's orphans")?;
    // SAFETY: `run` requires one thread.
    let witness = plan.has_terminal.then(|| unsafe { Witness::start() });
    let mut witness = witness.transpose().cannot("start a helper process")?;
    let (sender, receiver) = relay::open().cannot("make a pipe")?;
    // SAFETY: `run` requires one thread.
    let Some(supervisor) = unsafe { fork() }.cannot("start the supervisor")? else {
        drop((sender, witness));
        live_as(c"farside-node", || supervisor::run(plan, tool, receiver))
    };
    drop(receiver);

    let end = relay_signals(supervisor, watched, sender, witness.as_mut());
    if let Some(witness) = witness {
        witness.dismiss();
    }
    let end = end?;
    let Some(signal) = end.terminating_signal() else {
        return Ok(end.exit_status().map_or(1, |status| status as u8));
    };
    descendants::kill_all(&strangers);
    let name = signals::describe(signal);
    report::print(format_args!("the job's supervisor was killed by {name}"));
    Ok(128 + signal as u8)
}

/// Passes signals on until the supervisor ends.
fn relay_signals(
    supervisor: Pid,
    watched: &SignalSet,
    mut sender: relay::Sender,
    mut witness: Option<&mut Witness>,
) -> Result<WaitStatus, Error> {
    let mut reached_group = |signal| witness.as_mut().is_some_and(|witness| witness.saw(signal));
    let mut echoes = Echoes::default();
    loop {
        match watched.take(None) {
            None => {}
            Some(libc::SIGCHLD) => {
                let end = waitpid(Some(supervisor), WaitOptions::NOHANG);
                if let Some((_, status)) = end.cannot("wait for the supervisor")? {
                    return Ok(status);
                }
            }
            Some(signal) if STOPS.contains(&signal) => {
                sender.send(libc::SIGTSTP, reached_group(signal));
                signals::stop_self(signal);
                sender.send(libc::SIGCONT, reached_group(libc::SIGCONT));
            }
            Some(signal) => {
                let is_echo = echoes.is_echo(signal);
                let reached_group = reached_group(signal);
                if !is_echo {
                    sender.send(signal, reached_group);
                }
            }
        }
    }
}
