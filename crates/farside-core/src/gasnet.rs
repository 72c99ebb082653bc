//! What GASNet has beyond OpenSHMEM: segments, handles, named barriers, and collectives on private
//! memory. A GASNet node is a PE, and its segment is a block of the symmetric heap.

mod barrier;
mod collective;
mod exchange;
mod farewell;
mod handles;
mod messages;
mod plan;
mod private;
mod segments;
mod steps;
mod table;
mod team;
mod transfers;
mod vis;

pub use barrier::{Name, Outcome};
pub use collective::{Collective, Pattern, Syncs};
pub use farewell::{bid_farewell, expect_farewells, is_leaving};
pub use farside_sys::peer_memory::Direction;
pub use handles::{Implicit, Pending};
pub use messages::{Category, Long, Patience};
pub use segments::{Mode, Segment};
pub use steps::Fold;
pub use table::{Table, register_table};
pub(crate) use table::{close_table, open_table};
pub use team::{Party, Team};
pub use vis::Strided;

use crate::active::{self, numbers};
use crate::error::{Error, Result};
use crate::lifecycle;
use crate::runtime::Runtime;
use farside_net::Network;
use std::sync::{Mutex, OnceLock};

/// The numbers of this module's handlers.
#[derive(Clone, Copy)]
#[repr(u16)]
enum Internal {
    Put = numbers::GASNET_INTERNAL.start,
    Get,
    Data,
    Offer,
    Pull,
    Piece,
    Farewell,
}

pub struct Gasnet {
    runtime: &'static Runtime,
    mode: Mode,
    /// By number at launch.
    peers: Box<[segments::Peer]>,
    completions: handles::Completions,
    exchange: Mutex<exchange::Exchange>,
    world: Team,
    images: OnceLock<team::Images>,
}

static GASNET: OnceLock<Gasnet> = OnceLock::new();

pub fn is_attached() -> bool {
    GASNET.get().is_some()
}

#[inline(always)]
pub fn attached() -> Result<&'static Gasnet> {
    match GASNET.get() {
        Some(gasnet) => lifecycle::active().map(|_| gasnet),
        None => Error::argument("called before gasnet_attach"),
    }
}

/// Collective. Gives this node a segment of at most `bytes`, and has `register` set the client's
/// handlers at a moment when no message for them can have been sent.
pub fn attach(
    runtime: &'static Runtime,
    mode: Mode,
    bytes: usize,
    register: impl FnOnce() -> Result<()>,
) -> Result<()> {
    crate::tags::refuse_one_sided()?;
    crate::check::stop("the program uses GASNet, whose calls are not checked");
    let peers = segments::allocate(runtime, mode, bytes)?;
    let gasnet = GASNET.get_or_init(|| Gasnet {
        runtime,
        mode,
        peers,
        completions: handles::Completions::default(),
        exchange: Mutex::default(),
        world: Team::world(),
        images: OnceLock::new(),
    });
    if mode == Mode::Everything {
        gasnet.expose_everything()?;
    }
    exchange::register_handlers()?;
    register()?;
    if crate::fast_path::is_open() {
        open_table(runtime.world().roll());
    }
    runtime.barrier(runtime.world())
}

/// Prepares the network of a new era.
pub(crate) fn prepare_network(network: &Network) {
    if GASNET
        .get()
        .is_some_and(|gasnet| gasnet.mode == Mode::Everything)
    {
        // SAFETY: the client has vouched for every address that its peers name.
        unsafe { network.expose_everything() };
    }
}

impl Gasnet {
    #[inline(always)]
    pub fn runtime(&self) -> &'static Runtime {
        self.runtime
    }

    /// The PE that has this node number.
    #[inline(always)]
    pub fn check_node(&self, node: u32) -> Result<u32> {
        let world = self.runtime.world();
        if node >= world.n_pes() {
            return no_such_node(node, world.n_pes());
        }
        Ok(world.roll().pe(node))
    }

    /// The node number of a PE, which has none left after a shrink has removed it.
    pub fn node_of(&self, pe: u32) -> u32 {
        self.runtime.world().number_of(pe).unwrap_or(u32::MAX)
    }
}

#[cold]
fn no_such_node(node: u32, nodes: u32) -> Result<u32> {
    Error::argument(format!(
        "there is no node {}: the job has nodes 0 to {}",
        node as i32,
        nodes - 1
    ))
}

impl Internal {
    fn message<'a>(self, arguments: &'a [u32], payload: &'a [u8]) -> active::Message<'a> {
        active::Message {
            arguments,
            payload,
            ..active::Message::new(self as u16)
        }
    }
}

/// A 64-bit value as two arguments.
#[inline(always)]
fn split(value: usize) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// The value in the first two arguments.
#[inline(always)]
fn join(arguments: &[u32]) -> usize {
    arguments[0] as usize | (arguments[1] as usize) << 32
}
