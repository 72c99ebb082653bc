//! Where PEs are.

use crate::boundary::Call;
use crate::error::Result;
use crate::group::Group;
use crate::set::Set;
use crate::world::World;
use farside_core::{Runtime, TEAM_NUMA, lifecycle};

pub(crate) fn runtime() -> &'static Runtime {
    lifecycle::created().expect("a world comes from init")
}

/// # Locality
///
/// ```
/// # let world = farside::init()?;
/// let node = world.node_group()?;
/// assert_eq!(world.node_of(node.pe(0)), Some(world.my_node()));
/// assert!(world.numa_group()?.n_pes() <= node.n_pes());
/// # farside::Result::Ok(())
/// ```
impl World {
    /// The number of nodes in the job.
    pub fn n_nodes(&self) -> usize {
        runtime().n_nodes() as usize
    }

    /// The number of this PE's node.
    pub fn my_node(&self) -> usize {
        runtime().node_of(runtime().identity()) as usize
    }

    /// The number of `pe`'s node, if the job has that PE.
    pub fn node_of(&self, pe: usize) -> Option<usize> {
        let pe = runtime().world().pe_at(pe.try_into().ok()?)?;
        Some(runtime().node_of(pe) as usize)
    }

    /// Whether `pe` is on this node.
    pub fn is_local(&self, pe: usize) -> bool {
        self.node_of(pe) == Some(self.my_node())
    }

    /// The NUMA domain that holds all CPUs on which this PE could run when it joined the job.
    pub fn numa_domain(&self) -> Option<usize> {
        runtime().numa_domain().map(|domain| domain as usize)
    }

    /// The PEs of this node that have the same [`numa_domain`](Self::numa_domain).
    #[track_caller]
    pub fn numa_set(&self) -> Result<Set> {
        Call::to("numa_set").run(|runtime| Ok(Set(runtime.set_of(runtime.valid_team(TEAM_NUMA)?))))
    }

    /// **Collective** over this node. Makes a group of its PEs.
    #[track_caller]
    pub fn node_group(&self) -> Result<Group> {
        self.own_group(&self.shared().set()?)
    }

    /// **Collective** over [`numa_set`](Self::numa_set). Makes a group of its PEs.
    #[track_caller]
    pub fn numa_group(&self) -> Result<Group> {
        self.own_group(&self.numa_set()?)
    }

    #[track_caller]
    fn own_group(&self, set: &Set) -> Result<Group> {
        Ok(self.create_group(set)?.expect("this PE is in the set"))
    }
}
