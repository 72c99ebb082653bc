//! Collectives, on teams and on active sets.

use super::types::{
    ACTIVE_SET_INTEGERS, ACTIVE_SET_SIZES, BITWISE_REDUCTION, COMPLEXES, INTEGERS, MEM, REALS, RMA,
};
use super::{named, single, typed};
use crate::model::{Family, Spelling, Type};

const SET_PARAMETERS: &str = "int PE_start, int logPE_stride, int PE_size";
const SET: &str = "farside_active_set(ROUTINE, PE_start, logPE_stride, PE_size, pSync)";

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

fn exchanges() -> Vec<Family> {
    const COUNT: &str = "size_t nelems";
    const STRIDED: &str = "ptrdiff_t dst, ptrdiff_t sst, size_t nelems";
    const ROOTED: &str = "size_t nelems, int PE_root";
    [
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
    ]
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

fn reductions() -> Vec<Family> {
    // The types on teams, and those on active sets.
    const BITWISE: (Types, Types) = (&[BITWISE_REDUCTION], &[ACTIVE_SET_INTEGERS]);
    const ORDERED: (Types, Types) = (&[INTEGERS, REALS], &[ACTIVE_SET_INTEGERS, REALS]);
    const ARITHMETIC: (Types, Types) = (
        &[INTEGERS, REALS, COMPLEXES],
        &[ACTIVE_SET_INTEGERS, REALS, COMPLEXES],
    );
    let operators = [
        ("and", BITWISE),
        ("or", BITWISE),
        ("xor", BITWISE),
        ("max", ORDERED),
        ("min", ORDERED),
        ("sum", ARITHMETIC),
        ("prod", ARITHMETIC),
    ];
    let mut families = Vec::new();
    for (operator, (team_types, set_types)) in operators {
        families.extend([
            on_team(operator, "reduce", "FARSIDE_TOTAL", team_types),
            on_active_set(operator, set_types),
        ]);
    }
    families.extend([
        on_team("sum", "inscan", "FARSIDE_INCLUSIVE_SCAN", ARITHMETIC.0),
        on_team("sum", "exscan", "FARSIDE_EXCLUSIVE_SCAN", ARITHMETIC.0),
    ]);
    families
}

fn on_team(operator: &str, suffix: &str, fold: &str, types: Types) -> Family {
    Family::new(
        "int",
        "shmem_team_t team, T *dest, const T *source, size_t nelems",
        reduce(operator, fold, "HANDLE(team)", "nelems"),
    )
    .spelled(typed(&format!("{operator}_{suffix}"), types))
}

fn on_active_set(operator: &str, types: Types) -> Family {
    Family::new(
        "void",
        &format!("T *dest, const T *source, int nreduce, {SET_PARAMETERS}, T *pWrk, long *pSync"),
        reduce(
            operator,
            "FARSIDE_TOTAL",
            SET,
            "checked_count(ROUTINE, nreduce)",
        ),
    )
    .spelled(Spelling::each(
        format!("shmem_{{}}_{operator}_to_all"),
        types,
    ))
}

fn reduce(operator: &str, fold: &str, team: &str, count: &str) -> String {
    let operator = operator.to_uppercase();
    format!(
        "farside_reduce(ROUTINE, {team}, dest, source, {count}, \
         REDUCTION(T, {fold}, FARSIDE_REDUCE_{operator}))"
    )
}
