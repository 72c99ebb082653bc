//! What Farside offers beyond the standard.

mod checkpoints;
mod recovery;

use crate::model::Extension;

pub fn all() -> Vec<Extension> {
    vec![checkpoints::extension(), recovery::extension()]
}
