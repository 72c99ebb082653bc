//! `gasnet_vis.h`: vector, indexed and strided transfers.

use super::gasnet::STYLES;
use crate::model::{Extension, Section};
use crate::table::single;

/// The letter, the entry point, and each side's parameters and arguments with `@` for `dst` or `src`.
const SHAPES: [(&str, &str, &str, &str); 3] = [
    (
        "v",
        "vectors",
        "size_t @count, const gasnet_memvec_t *@list",
        "@count, @list",
    ),
    (
        "i",
        "indexed",
        "size_t @count, void *const *@list, size_t @len",
        "@count, @list, @len",
    ),
    (
        "s",
        "strided",
        "void *@addr, const size_t *@strides",
        "@addr, @strides",
    ),
];

pub fn extension() -> Extension {
    let mut families = Vec::new();
    for (letter, entry, parameters, arguments) in SHAPES {
        let [dst, src] = ["dst", "src"].map(|side| parameters.replace('@', side));
        let [to, from] = ["dst", "src"].map(|side| arguments.replace('@', side));
        let (shape, counts) = match letter {
            "s" => (
                ", const size_t *count, size_t stridelevels",
                ", count, stridelevels",
            ),
            _ => ("", ""),
        };
        for (suffix, returns, style) in STYLES {
            families.extend([
                single(returns, &format!("gasnet_put{letter}{suffix}_bulk"), &format!("gasnet_node_t node, {dst}, {src}{shape}"), &format!("farside_gasnet_{entry}(ROUTINE, {style}, false, node, {to}, {from}{counts})")),
                single(returns, &format!("gasnet_get{letter}{suffix}_bulk"), &format!("{dst}, gasnet_node_t node, {src}{shape}"), &format!("farside_gasnet_{entry}(ROUTINE, {style}, true, node, {from}, {to}{counts})")),
            ]);
        }
    }
    Extension {
        section: Section {
            name: "gasnet_vis",
            families,
        },
        symbols: Vec::new(),
    }
}
