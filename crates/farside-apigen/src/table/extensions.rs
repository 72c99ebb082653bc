//! What Farside offers beyond the standard.

use crate::model::Extension;

pub fn all() -> Vec<Extension> {
    vec![]
}
