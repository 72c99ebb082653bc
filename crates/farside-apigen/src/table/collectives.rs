//! Collectives, on teams and on active sets.

use super::types::{
    ACTIVE_SET_INTEGERS, ACTIVE_SET_SIZES, BITWISE_REDUCTION, COMPLEXES, INTEGERS, MEM, REALS, RMA,
};
use super::{named, single, typed};
use crate::model::{Family, Spelling, Type};

const SET_PARAMETERS: &str = "int PE_start, int logPE_stride, int PE_size";
const SET: &str =
    "farside_active_set(ROUTINE, PE_start, logPE_stride, PE_size, pSync, sizeof(long))";

type Types = &'static [&'static [Type]];

pub fn families() -> Vec<Family> {
    [barriers(), exchanges(), reductions()]
        .into_iter()
        .flatten()
        .collect()
}

fn barriers() -> Vec<Family> {
    let set = format!("{SET_PARAMETERS}, long *pSync");
    vec![
        single(
            "void",
            "shmem_barrier_all",
            "",
            "farside_barrier(ROUTINE, WORLD)",
        ),
        single("void", "shmem_sync_all", "", "farside_sync(ROUTINE, WORLD)"),
        single(
            "void",
            "shmem_barrier",
            &set,
            &format!("farside_barrier(ROUTINE, {SET})"),
        ),
        Family::new(
            "int",
            "shmem_team_t team",
            "farside_sync(ROUTINE, HANDLE(team))",
        )
        .spelled(named("shmem_team_sync").generic("shmem_sync")),
        Family::new("void", &set, format!("farside_sync(ROUTINE, {SET})"))
            .spelled(named("shmem_sync").generic("shmem_sync")),
    ]
}

const COUNT: &str = "size_t nelems";
const STRIDED: &str = "ptrdiff_t dst, ptrdiff_t sst, size_t nelems";
const ROOTED: &str = "size_t nelems, int PE_root";

/// The name, last parameters, entry point and last arguments of each collective that moves data.
pub const EXCHANGES: [(&str, &str, &str, &str); 5] = [
    (
        "broadcast",
        ROOTED,
        "broadcast",
        "nelems, WIDTH, PE_root, ON_TEAM",
    ),
    ("collect", COUNT, "collect", "nelems, WIDTH"),
    ("fcollect", COUNT, "fcollect", "nelems, WIDTH"),
    ("alltoall", COUNT, "alltoall", "1, 1, nelems, WIDTH"),
    ("alltoalls", STRIDED, "alltoall", "dst, sst, nelems, WIDTH"),
];

fn exchanges() -> Vec<Family> {
    EXCHANGES
        .into_iter()
        .flat_map(|(name, parameters, entry, arguments)| {
            let body = |team: &str, on_team: &str| {
                let arguments = arguments.replace("ON_TEAM", on_team);
                format!("farside_{entry}(ROUTINE, {team}, dest, source, {arguments})")
            };
            let parameters = format!("T *dest, const T *source, {parameters}");
            let sized = format!("shmem_{name}{{}}");
            [
                Family::new(
                    "int",
                    &format!("shmem_team_t team, {parameters}"),
                    body("HANDLE(team)", "true"),
                )
                .spelled(typed(name, RMA))
                .spelled(Spelling::each(&sized, &[MEM])),
                Family::new(
                    "void",
                    &format!("{parameters}, {SET_PARAMETERS}, long *pSync"),
                    body(SET, "false"),
                )
                .spelled(Spelling::each(&sized, &[ACTIVE_SET_SIZES])),
            ]
        })
        .collect()
}

// The types on teams, and those on active sets.
const BITWISE: (Types, Types) = (&[BITWISE_REDUCTION], &[ACTIVE_SET_INTEGERS]);
const ORDERED: (Types, Types) = (&[INTEGERS, REALS], &[ACTIVE_SET_INTEGERS, REALS]);
const ARITHMETIC: (Types, Types) = (
    &[INTEGERS, REALS, COMPLEXES],
    &[ACTIVE_SET_INTEGERS, REALS, COMPLEXES],
);
const OPERATORS: [(&str, (Types, Types)); 7] = [
    ("and", BITWISE),
    ("or", BITWISE),
    ("xor", BITWISE),
    ("max", ORDERED),
    ("min", ORDERED),
    ("sum", ARITHMETIC),
    ("prod", ARITHMETIC),
];

/// The name, the `struct farside_reduction` and the types of each reduction and scan on teams.
pub fn team_reductions() -> impl Iterator<Item = (String, String, Types)> {
    let totals =
        OPERATORS.map(|(operator, (types, _))| (operator, "reduce", "FARSIDE_TOTAL", types));
    let scans = [
        ("sum", "inscan", "FARSIDE_INCLUSIVE_SCAN", ARITHMETIC.0),
        ("sum", "exscan", "FARSIDE_EXCLUSIVE_SCAN", ARITHMETIC.0),
    ];
    totals
        .into_iter()
        .chain(scans)
        .map(|(operator, suffix, fold, types)| {
            (
                format!("{operator}_{suffix}"),
                reduction(operator, fold),
                types,
            )
        })
}

fn reductions() -> Vec<Family> {
    let mut on_active_sets = OPERATORS
        .iter()
        .map(|(operator, (_, types))| on_active_set(operator, types));
    let mut families = Vec::new();
    for (name, reduction, types) in team_reductions() {
        let parameters = "shmem_team_t team, T *dest, const T *source, size_t nelems";
        let body = reduce(&reduction, "HANDLE(team)", "nelems");
        families.push(Family::new("int", parameters, body).spelled(typed(&name, types)));
        families.extend(on_active_sets.next());
    }
    families
}

fn on_active_set(operator: &str, types: Types) -> Family {
    Family::new(
        "void",
        &format!("T *dest, const T *source, int nreduce, {SET_PARAMETERS}, T *pWrk, long *pSync"),
        reduce(
            &reduction(operator, "FARSIDE_TOTAL"),
            SET,
            "checked_count(ROUTINE, nreduce)",
        ),
    )
    .spelled(Spelling::each(
        format!("shmem_{{}}_{operator}_to_all"),
        types,
    ))
}

fn reduction(operator: &str, fold: &str) -> String {
    format!(
        "REDUCTION(T, {fold}, FARSIDE_REDUCE_{})",
        operator.to_uppercase()
    )
}

fn reduce(reduction: &str, team: &str, count: &str) -> String {
    format!("farside_reduce(ROUTINE, {team}, dest, source, {count}, {reduction})")
}
