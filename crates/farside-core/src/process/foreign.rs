//! Taking a place in a job that a launcher other than `oshrun` started.

use super::admission::dynamic_image;
use super::{Process, departure};
use crate::ending;
use crate::error::{Error, Result};
use crate::lifecycle::locked;
use farside_bootstrap::{Launcher, Protocol};
use farside_sys::image::Image;
use farside_sys::mapping::Mapping;
use farside_sys::{pages, process};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::{Mutex, OnceLock};

/// What a process holds from the time that the library loads.
pub(super) struct Foreign {
    protocol: Protocol,
    pub image: Image,
    /// This PE's globals. They must move before the node's file is known, so they have their own.
    pub globals: OwnedFd,
    launcher: OnceLock<Launcher>,
    /// Every seat's globals, until the runtime takes them.
    neighbours: Mutex<Option<Mapping>>,
}

impl Foreign {
    /// Moves the globals to shared memory, and says nothing to the launcher yet.
    ///
    /// # Safety
    /// No other thread may write to the executable's globals meanwhile.
    pub unsafe fn prepare(protocol: Protocol) -> Result<Self> {
        let image = dynamic_image()?;
        let span = image.writable_span();
        let share = || {
            let file = farside_bootstrap::create_globals_file(span.len())?;
            for segment in &image.writable {
                let offset = (segment.pages().start - span.start) as u64;
                // SAFETY: passed on from the caller.
                unsafe { pages::share(segment, file.as_fd(), offset)? };
            }
            Ok(file)
        };
        let globals =
            share().map_err(Error::system("move the global variables to shared memory"))?;
        process::line_buffer_stdout();
        Ok(Self {
            protocol,
            image,
            globals,
            launcher: OnceLock::new(),
            neighbours: Mutex::new(None),
        })
    }

    /// Collective over the job, once.
    pub fn join(&self) -> Result<Process> {
        let launcher = Launcher::connect(self.protocol).map_err(cannot_start)?;
        let launcher = self.launcher.get_or_init(|| launcher);
        departure::prepare();
        let member = farside_bootstrap::join(launcher, &self.image, self.globals.as_fd())
            .map_err(cannot_start)?;
        *locked(&self.neighbours) = Some(member.globals);
        let cluster = member.node.cluster();
        Ok(Process {
            node: member.node,
            index: member.index,
            pe: launcher.rank(),
            pes: launcher.size(),
            image: self.image.clone(),
            cluster: cluster.map_err(Error::system("read the job's roster"))?,
            lifeline: None,
            refusal: None,
        })
    }

    /// The launcher, once this process has spoken to it.
    pub fn launcher(&self) -> Option<&Launcher> {
        self.launcher.get()
    }

    pub fn take_neighbours_globals(&self) -> io::Result<Mapping> {
        let mapping = locked(&self.neighbours).take();
        mapping.ok_or_else(|| io::Error::other("an earlier initialization has failed"))
    }
}

pub(super) fn exchange_cards(
    process: &Process,
    launcher: &Launcher,
    card: &[u8],
) -> Result<Vec<Vec<u8>>> {
    use farside_bootstrap::Error::{Abandoned, Left};
    match launcher.exchange(card, || !ending::has_begun()) {
        Err(Abandoned) => Err(Error::Ending.into()),
        // That PE's node has said why.
        Err(Left(pe)) => {
            departure::end_job(process, pe, ending::FAILURE, None);
            Err(Error::Ending.into())
        }
        cards => cards.map_err(cannot_start),
    }
}

pub(super) fn cannot_start(error: farside_bootstrap::Error) -> Box<Error> {
    Error::Start(error.to_string()).into()
}
