//! Setting up a supervisor and its PEs, for a whole job or for one node's share.

use super::{Abort, Authority, BELL, CHILDREN, LAUNCHER, MAIL, ORDERS, Plan, Supervisor};
use crate::checkpoints::Keeper;
use crate::cluster::Uplink;
use crate::error::Context;
use crate::output::Streams;
use crate::policy::{Board, Event, Policy};
use crate::poller::{Poller, is_hung_up};
use crate::processes::Processes;
use crate::recovery::{Director, Steward};
use crate::signals::SignalSet;
use crate::spawn::{Request, Spawner};
use crate::tools::{Hub, Shipper, Tool};
use crate::{descendants, relay};
use farside_sys::job::Node;
use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Runs a whole job, and gives the exit status. No descendant survives it.
pub fn run(plan: &Plan, tool: Option<Tool>, launcher: relay::Receiver) -> u8 {
    let pes: Vec<u32> = (0..plan.job_pes).collect();
    let node = Node::create(&pes).cannot("create the job's shared memory");
    let director =
        Director::new(vec![0; pes.len()], &[], &plan.kills).local_if(plan.recovers_locally);
    let authority = Authority::Own(Box::new(director));
    let mut hub = Hub::default();
    let outcome = node.map_err(Abort::from).and_then(|node| {
        hub = Hub::for_node(tool, &node)?;
        supervise_node(plan, &node, launcher, authority, &mut hub)
    });
    hub.finish_alone(match outcome {
        Ok(status) => status,
        Err(Abort::LauncherDied) => 1,
        Err(Abort::Failed(error)) => error.report(),
    })
}

/// Runs a node's share of a job for an agent. The launcher decides how the job ends, and says so.
/// A tool's records go to the pipe `records`.
pub fn run_linked(
    plan: &Plan,
    node: &Node,
    agent: relay::Receiver,
    uplink: &mut Uplink,
    records: Option<OwnedFd>,
) {
    let shipper = records.map(|pipe| Shipper::start(node, pipe)).transpose();
    let outcome = shipper.map_err(Abort::from).and_then(|_shipper| {
        supervise_node(
            plan,
            node,
            agent,
            Authority::Head(uplink),
            &mut Hub::default(),
        )
    });
    if let Err(Abort::Failed(error)) = outcome {
        uplink.failed(error);
    }
}

fn supervise_node<'a>(
    plan: &'a Plan,
    node: &'a Node,
    launcher: relay::Receiver,
    authority: Authority<'a>,
    hub: &'a mut Hub,
) -> Result<u8, Abort> {
    let start_keeper = |directory| Keeper::start(node, plan.job_pes, directory);
    let keeper = plan.checkpoint_dir.as_ref().map(start_keeper).transpose()?;
    let outcome =
        Supervisor::start(plan, node, launcher, authority, hub).and_then(Supervisor::supervise);
    descendants::kill_all(&[]);
    drop(keeper);
    outcome
}

impl<'a> Supervisor<'a> {
    fn start(
        plan: &'a Plan,
        node: &'a Node,
        launcher: relay::Receiver,
        authority: Authority<'a>,
        hub: &'a mut Hub,
    ) -> Result<Self, Abort> {
        descendants::adopt_orphans().cannot("adopt the job's orphans")?;
        let pes: Vec<u32> = (0..node.seats().len()).map(|seat| node.pe(seat)).collect();
        let (lifeline, lifeline_writer) = io::pipe().cannot("make a pipe")?;
        let is_lone = pes.len() == 1 && matches!(authority, Authority::Own(_));
        let mut policy = Policy::new(pes.len(), is_lone && io::stdin().is_terminal());
        let steward = Steward::new(node);
        let mut spawner = Spawner::new(
            &plan.program,
            plan.job_pes,
            node,
            lifeline.as_fd(),
            plan.signal_mask,
        )?;
        let poller = Poller::new().cannot("watch the job")?;
        let mut streams = Streams::new(is_lone, plan.tag_output);
        let mut processes = Processes::new(pes.len());
        for (seat, (&pe, binding)) in pes.iter().zip(&plan.bindings).enumerate() {
            if is_hung_up(&launcher) {
                return Err(Abort::LauncherDied);
            }
            if node.seats()[seat].crashed.load(Relaxed) {
                // The node has been restarted, and its PEs await the order to replace them.
                policy.handle(Event::Crashed { seat }, node, Instant::now());
            } else {
                let request = Request {
                    seat,
                    pe,
                    binding,
                    output: streams.open(pe).cannot("make pipes for the output")?,
                    shares_group: pe == 0 && plan.has_terminal,
                    is_replacement: false,
                };
                let pid = spawner.spawn(&request)?;
                let watched = processes.add(seat, pid, request.shares_group, &poller);
                watched.cannot("watch a PE")?;
            }
            if seat == 0 {
                // Out of the launcher's group, we survive `kill -9 %1` and can clean up.
                rustix::process::setpgid(None, None).cannot("start a process group")?;
            }
        }
        let child_signals = SignalSet::of(&[libc::SIGCHLD]).descriptor();
        let child_signals = child_signals.cannot("watch the job")?;
        let sources = [
            (launcher.as_fd(), LAUNCHER),
            (node.bell(), BELL),
            (child_signals.as_fd(), CHILDREN),
            (node.mail(), MAIL),
        ];
        for (fd, key) in sources {
            poller.add(fd, key).cannot("watch the job")?;
        }
        if let Authority::Head(uplink) = &authority {
            poller
                .add(uplink.orders(), ORDERS)
                .cannot("watch the job")?;
        }
        let output = streams.forward().cannot("forward the output")?;
        hub.print_through(&output)?;
        Ok(Self {
            plan,
            authority,
            hub,
            node,
            policy,
            steward,
            spawner,
            processes,
            output,
            launcher,
            poller,
            relayed: BTreeSet::new(),
            shot: BTreeSet::new(),
            is_dismissed: false,
            _child_signals: child_signals,
            _lifeline: lifeline_writer,
        })
    }
}
