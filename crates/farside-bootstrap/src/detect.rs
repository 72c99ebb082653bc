//! Telling from the environment which launcher started this process, if any did.

use crate::error::{Error, Result};
use crate::peer::Credentials;
use std::os::fd::RawFd;

/// Says which process holds the rank that the launcher's variables describe. Its children inherit
/// those too, and they can't be removed, because MPI may still need them.
const CLAIM_VARIABLE: &str = farside_sys::settings::RANK_HOLDER.name;

/// Between them, these tell one launch's rank from another's.
const IDENTITY: [&str; 9] = [
    "PMIX_NAMESPACE",
    "PMIX_RANK",
    "PMI_FD",
    "PMI_PORT",
    "PMI_RANK",
    "PMI_SIZE",
    "SLURM_JOB_ID",
    "SLURM_STEP_ID",
    "SLURM_PROCID",
];

const USE_OSHRUN: &str = "use a launcher that does, or oshrun";

/// The variables in which launchers count the processes that they started, and what to do about
/// each. `SLURM_NTASKS` is not one: a batch script has it too.
const COUNTS: [(&str, &str); 6] = [
    ("PMI_SIZE", USE_OSHRUN),
    ("OMPI_COMM_WORLD_SIZE", USE_OSHRUN),
    ("MV2_COMM_WORLD_SIZE", USE_OSHRUN),
    ("FLUX_JOB_SIZE", USE_OSHRUN),
    ("JSM_NAMESPACE_SIZE", USE_OSHRUN),
    (
        SLURM_COUNT,
        "use `srun --mpi=pmix`, `srun --mpi=pmi2` or oshrun",
    ),
];
const SLURM_COUNT: &str = "SLURM_STEP_NUM_TASKS";

/// The variables in which launchers give a rank, and no count of the whole job.
const RANKS: [&str; 3] = ["PMI_ID", "PALS_RANKID", "ALPS_APP_PE"];

/// How to talk to the launcher.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Pmix,
    /// PMI-1 on an inherited socket, as Hydra and `srun --mpi=pmi2` offer it.
    Pmi {
        fd: RawFd,
        rank: u32,
        size: u32,
    },
}

type Environment = dyn Fn(&str) -> Option<String>;

/// What a process knows of how it was started.
pub struct Launch {
    variable: Box<Environment>,
    process: u32,
    process_group: u32,
    /// The process that made the socket in `PMI_FD`, if that is open.
    socket_maker: Option<u32>,
}

impl Launch {
    pub fn of_this_process() -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|text| !text.is_empty());
        let socket = variable("PMI_FD").and_then(|fd| fd.parse().ok());
        Self {
            variable: Box::new(variable),
            process: std::process::id(),
            process_group: rustix::process::getpgrp().as_raw_nonzero().get() as u32,
            socket_maker: socket
                .and_then(|fd| Credentials::of_peer(fd).ok())
                .map(|peer| peer.process),
        }
    }

    /// The launcher to join. `None` means a job of one PE, and an error that this process is one
    /// of several that can't find each other. Nothing is sent to the launcher.
    pub fn detect(&self) -> Result<Option<Protocol>> {
        if self.is_held_by_another() {
            return Ok(None);
        }
        // An open socket comes first, since Hydra passes on the PMIx variables of an outer srun.
        if self.socket_maker.is_some()
            && let [Some(fd), Some(rank), Some(size)] =
                ["PMI_FD", "PMI_RANK", "PMI_SIZE"].map(|name| self.number(name))
            && rank < size
        {
            let from_slurm =
                self.text("PMI_JOBID").is_some() && self.text("MPI_LOCALRANKID").is_none();
            let alone = size == 1 || from_slurm && self.is_typed_in_step();
            let fd = fd as RawFd;
            return Ok((!alone).then_some(Protocol::Pmi { fd, rank, size }));
        }
        if let (Some(job), Some(_)) = (self.text("PMIX_NAMESPACE"), self.text("PMIX_RANK")) {
            let alone = job.starts_with("slurm.pmix.")
                && (self.number(SLURM_COUNT) == Some(1) || self.is_typed_in_step());
            return Ok((!alone).then_some(Protocol::Pmix));
        }
        if let Some((variable, value)) = RANKS
            .iter()
            .find_map(|&name| Some((name, self.text(name)?)))
        {
            let advice = USE_OSHRUN;
            return Err(Error::NoProtocol {
                variable,
                value,
                advice,
            });
        }
        // The first count is the innermost launcher's.
        let count = |&(name, advice)| Some((name, self.number(name)?, advice));
        match (COUNTS.iter().find_map(count), self.text("PMI_FD")) {
            (None | Some((_, 0 | 1, _)), _) => Ok(None),
            (Some((SLURM_COUNT, ..)), _) if self.is_typed_in_step() => Ok(None),
            (Some(("PMI_SIZE", ..)), Some(fd)) if self.socket_maker.is_none() => {
                Err(Error::ConnectionGone(fd))
            }
            (Some((variable, count, advice)), _) => Err(Error::NoProtocol {
                variable,
                value: count.to_string(),
                advice,
            }),
        }
    }

    /// Keeps the programs that this process starts from taking its rank.
    ///
    /// # Safety
    /// No other thread may use the environment meanwhile.
    pub unsafe fn claim(&self) {
        if !matches!(self.detect(), Ok(None)) {
            // SAFETY: passed on from the caller.
            unsafe { std::env::set_var(CLAIM_VARIABLE, self.claim_text()) };
        }
    }

    fn claim_text(&self) -> String {
        let maker = self.socket_maker.unwrap_or(0);
        format!("{} {maker} {}", self.process, self.identity())
    }

    fn is_held_by_another(&self) -> bool {
        let claim = self.text(CLAIM_VARIABLE).unwrap_or_default();
        let [holder, maker, identity] = claim.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            return false;
        };
        // A Hydra that the holder starts may repeat every variable, but makes a socket of its own.
        let is_known = |process: u32| [holder, maker].contains(&process.to_string().as_str());
        holder != self.process.to_string()
            && identity == self.identity()
            && self.socket_maker.is_none_or(is_known)
    }

    fn identity(&self) -> String {
        IDENTITY
            .map(|name| self.text(name).unwrap_or_default())
            .join(",")
    }

    /// Whether the shell of `srun --pty bash` started this process. A shell with job control gives
    /// each command a process group, and a wrapper script does not.
    fn is_typed_in_step(&self) -> bool {
        self.text("SLURM_PTY_PORT").is_some()
            && self.number("SLURM_PROCID") == Some(0)
            && self
                .number("SLURM_TASK_PID")
                .is_some_and(|task| task != self.process && task != self.process_group)
    }

    fn text(&self, name: &str) -> Option<String> {
        (self.variable)(name)
    }

    fn number(&self, name: &str) -> Option<u32> {
        self.text(name)?.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HYDRA: &str = "PMI_FD=6;PMI_RANK=1;PMI_SIZE=2";
    const PMI: Option<Protocol> = Some(Protocol::Pmi {
        fd: 6,
        rank: 1,
        size: 2,
    });

    fn launch(environment: &str, process: u32, socket_maker: Option<u32>) -> Launch {
        let environment = environment.to_owned();
        let variable = move |name: &str| {
            let mut pairs = environment.split(';').filter_map(|v| v.split_once('='));
            Some(pairs.find(|pair| pair.0 == name)?.1.to_owned())
        };
        Launch {
            variable: Box::new(variable),
            process,
            process_group: process,
            socket_maker,
        }
    }

    #[test]
    fn the_innermost_launcher_wins() {
        let both = format!("{HYDRA};PMIX_NAMESPACE=a;PMIX_RANK=0;SLURM_STEP_NUM_TASKS=3");
        assert_eq!(launch(&both, 9, Some(5)).detect().unwrap(), PMI);
        let closed = launch(&both, 9, None).detect();
        assert_eq!(closed.unwrap(), Some(Protocol::Pmix));
    }

    #[test]
    fn several_processes_with_no_protocol_are_refused() {
        for (name, _) in COUNTS {
            let detect = |count| launch(&format!("{name}={count}"), 9, None).detect();
            assert!(detect(2).unwrap_err().to_string().contains(name));
            assert_eq!(detect(1).unwrap(), None);
        }
        for name in RANKS {
            assert!(launch(&format!("{name}=0"), 9, None).detect().is_err());
        }
        let closed = launch(HYDRA, 9, None).detect();
        assert!(matches!(closed, Err(Error::ConnectionGone(_))));
    }

    #[test]
    fn a_command_typed_in_an_allocation_is_alone() {
        let batch = launch("SLURM_NTASKS=4;SLURM_PROCID=0", 9, None);
        assert_eq!(batch.detect().unwrap(), None);
        let step = "SLURM_STEP_NUM_TASKS=4;SLURM_PROCID=0;SLURM_PTY_PORT=1;SLURM_TASK_PID=8";
        assert_eq!(launch(step, 9, None).detect().unwrap(), None);
        assert!(launch(step, 8, None).detect().is_err());
    }

    #[test]
    fn a_claim_binds_children_until_they_meet_a_new_launcher() {
        let claim = launch(HYDRA, 9, Some(5)).claim_text();
        let inherited = format!("{HYDRA};{CLAIM_VARIABLE}={claim}");
        let detect = |process, maker| launch(&inherited, process, maker).detect().unwrap();
        for maker in [Some(5), Some(9), None] {
            assert_eq!(detect(10, maker), None);
        }
        assert_eq!(detect(9, Some(5)), PMI, "after exec");
        assert_eq!(detect(12, Some(11)), PMI, "under an inner Hydra");
    }
}
