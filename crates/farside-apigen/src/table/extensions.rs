//! What Farside offers beyond the standard.

mod recovery;

use crate::model::Extension;

pub fn all() -> Vec<Extension> {
    vec![recovery::extension()]
}
