//! What Farside offers beyond the standard.

mod am;
mod checkpoints;
mod gasnet;
mod gasnet_coll;
mod gasnet_tools;
mod gasnet_vis;
mod groups;
mod proposals;
mod recovery;
mod requests;
mod tags;

use crate::model::Extension;

pub fn all() -> Vec<Extension> {
    vec![
        am::extension(),
        checkpoints::extension(),
        gasnet::extension(),
        gasnet_coll::extension(),
        gasnet_tools::extension(),
        gasnet_vis::extension(),
        groups::extension(),
        proposals::extension(),
        recovery::extension(),
        tags::extension(),
        requests::extension(),
    ]
}
