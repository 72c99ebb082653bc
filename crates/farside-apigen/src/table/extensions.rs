//! What Farside offers beyond the standard.

mod checkpoints;
mod groups;
mod proposals;
mod recovery;
mod requests;

use crate::model::Extension;

pub fn all() -> Vec<Extension> {
    vec![
        checkpoints::extension(),
        groups::extension(),
        proposals::extension(),
        recovery::extension(),
        requests::extension(),
    ]
}
