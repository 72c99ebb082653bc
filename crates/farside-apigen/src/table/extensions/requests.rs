//! Operations that give a request: transfers, fences, quiets and collectives.

use super::proposals::typed;
use crate::model::{Extension, Family, Section, Spelling};
use crate::table::collectives::{EXCHANGES, team_reductions};
use crate::table::single;
use crate::table::types::{MEM, NONE, RMA, SIZES};

const REQUEST: &str = "shmemx_request_t *request";

pub fn extension() -> Extension {
    let families = [completion(), transfers(), collectives()];
    Extension {
        section: Section {
            name: "requests",
            families: families.into_iter().flatten().collect(),
        },
        symbols: Vec::new(),
    }
}

fn completion() -> Vec<Family> {
    const MANY: &str = "size_t count, shmemx_request_t *requests";
    vec![
        single(
            "void",
            "shmemx_request_wait",
            REQUEST,
            "farside_request_wait(ROUTINE, request)",
        ),
        single(
            "int",
            "shmemx_request_test",
            REQUEST,
            "farside_request_test(ROUTINE, request)",
        ),
        single(
            "void",
            "shmemx_request_wait_all",
            MANY,
            "wait_all(ROUTINE, count, requests)",
        ),
    ]
}

fn transfers() -> Vec<Family> {
    let mut families = vec![
        Family::new(
            "void",
            REQUEST,
            "farside_quiet_nbi(ROUTINE, HANDLE(CTX), request)",
        )
        .spelled(Spelling::each("shmemx_quiet_nbi", &[NONE]).contexts()),
        Family::new(
            "void",
            REQUEST,
            "farside_fence_nbi(ROUTINE, HANDLE(CTX), request)",
        )
        .spelled(Spelling::each("shmemx_fence_nbi", &[NONE]).contexts()),
    ];
    families.extend(["put", "get"].map(|verb| {
        Family::new(
            "void",
            &format!("T *dest, const T *source, size_t nelems, int pe, {REQUEST}"),
            format!(
                "TRANSFER(ROUTINE, {verb}, HANDLE(CTX), dest, source, nelems, WIDTH, pe, request)"
            ),
        )
        .spelled(typed(&format!("{verb}_nb"), RMA).contexts())
        .spelled(Spelling::each(format!("shmemx_{verb}{{}}_nb"), &[SIZES, MEM]).contexts())
    }));
    families
}

fn collectives() -> Vec<Family> {
    let mut families = Vec::new();
    for name in ["barrier", "sync"] {
        let body = |team| format!("farside_{name}_nb(ROUTINE, {team}, request)");
        families.extend([
            single(
                "void",
                &format!("shmemx_{name}_all_nb"),
                REQUEST,
                &body("WORLD"),
            ),
            single(
                "int",
                &format!("shmemx_team_{name}_nb"),
                &format!("shmem_team_t team, {REQUEST}"),
                &body("HANDLE(team)"),
            ),
        ]);
    }
    let on_team = |parameters: &str, entry: &str, arguments: &str| {
        Family::new(
            "int",
            &format!("shmem_team_t team, T *dest, const T *source, {parameters}, {REQUEST}"),
            format!(
                "farside_{entry}_nb(ROUTINE, HANDLE(team), dest, source, {arguments}, request)"
            ),
        )
    };
    families.extend(EXCHANGES.map(|(name, parameters, entry, arguments)| {
        on_team(parameters, entry, &arguments.replace(", ON_TEAM", ""))
            .spelled(typed(&format!("{name}_nb"), RMA))
            .spelled(Spelling::each(format!("shmemx_{name}{{}}_nb"), &[MEM]))
    }));
    families.extend(team_reductions().map(|(name, reduction, types)| {
        on_team("size_t nelems", "reduce", &format!("nelems, {reduction}"))
            .spelled(typed(&format!("{name}_nb"), types))
    }));
    families
}
