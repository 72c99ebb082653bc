//! `gasnet_coll.h`: collectives and teams.

use super::gasnet::{barriers_of, handle_syncs, local};
use crate::model::{Extension, Family, Section};
use crate::table::single;

const TEAM: &str = "gasnet_team_handle_t team";

/// Which side of a collective only its root has.
#[derive(Clone, Copy, PartialEq)]
enum Root {
    Source,
    Dest,
    Neither,
}

fn collective(name: &str, root: Root, has_lists: bool) -> [Family; 2] {
    let side = |side: &str, is_root: bool| match (is_root, has_lists) {
        (true, _) => (
            format!("gasnet_image_t root, void *{side}"),
            side.to_owned(),
            false,
        ),
        (false, true) => (
            format!("void *const *{side}list"),
            format!("{side}list"),
            true,
        ),
        (false, false) => (format!("void *{side}"), side.to_owned(), false),
    };
    let (dst, to, to_is_list) = side("dst", root == Root::Dest);
    let (src, from, from_is_list) = side("src", root == Root::Source);
    let (size, amounts) = match name {
        "reduce" => (
            "size_t src_blksz, size_t src_offset, size_t elem_size, size_t elem_count, gasnet_coll_fn_handle_t func, int func_arg",
            "elem_size, elem_count, src_blksz | src_offset, func, func_arg",
        ),
        _ => ("size_t nbytes", "nbytes, 0, 0, 0, 0"),
    };
    let (kind, root) = (
        name.to_uppercase(),
        if root == Root::Neither { "0" } else { "root" },
    );
    let terms = format!(
        "CALL({kind}, {root}, {to}, {from}, {to_is_list}, {from_is_list}, flags, {amounts})"
    );
    [("", "void", true), ("_nb", "gasnet_coll_handle_t", false)].map(|(suffix, returns, blocks)| {
        single(
            returns,
            &format!(
                "gasnet_coll_{name}{}{suffix}",
                if has_lists { "M" } else { "" }
            ),
            &format!("{TEAM}, {dst}, {src}, {size}, int flags"),
            &format!("farside_gasnet_collective(ROUTINE, team, {terms}, {blocks})"),
        )
    })
}

pub fn extension() -> Extension {
    let mut families = vec![
        local(
            "void",
            "gasnet_coll_init",
            "const gasnet_image_t *images, gasnet_image_t my_image, const gasnet_coll_fn_entry_t *fn_tbl, size_t fn_count, int init_flags",
            "farside_gasnet_coll_init(ROUTINE, images, my_image, fn_tbl, fn_count)",
        ),
        single(
            "gasnet_team_handle_t",
            "gasnet_coll_team_split",
            &format!(
                "{TEAM}, gasnet_node_t color, gasnet_node_t relrank, gasnet_seginfo_t *scratch"
            ),
            "farside_gasnet_split(ROUTINE, team, color, relrank)",
        ),
        local(
            "void",
            "gasnet_coll_team_free",
            TEAM,
            "farside_gasnet_free_team(ROUTINE, team)",
        ),
        local(
            "gasnet_node_t",
            "gasnet_coll_team_size",
            TEAM,
            "farside_gasnet_team_size(ROUTINE, team)",
        ),
        local(
            "gasnet_node_t",
            "gasnet_coll_team_rank2node",
            &format!("{TEAM}, gasnet_node_t rank"),
            "farside_gasnet_rank_to_node(ROUTINE, team, rank)",
        ),
        local(
            "gasnet_node_t",
            "gasnet_coll_team_node2rank",
            &format!("{TEAM}, gasnet_node_t node"),
            "farside_gasnet_node_to_rank(ROUTINE, team, node)",
        ),
    ];
    families.extend(barriers_of(
        "gasnet_coll_barrier",
        &format!("{TEAM}, "),
        "team",
    ));
    families.extend(handle_syncs(
        "gasnet_coll_{}_sync",
        "gasnet_coll_handle_t",
        "farside_gasnet_coll_sync",
    ));
    let kinds = [
        ("broadcast", Root::Source),
        ("scatter", Root::Source),
        ("gather", Root::Dest),
        ("gather_all", Root::Neither),
        ("exchange", Root::Neither),
        ("reduce", Root::Dest),
    ];
    for (name, root) in kinds {
        families.extend(
            [false, true]
                .into_iter()
                .flat_map(|has_lists| collective(name, root, has_lists)),
        );
    }
    Extension {
        section: Section {
            name: "gasnet_coll",
            families,
        },
        symbols: Vec::new(),
    }
}
