//! The proposals for teams, locality, ordering, atomics and memory that the standard lacks.

use crate::model::{Extension, Family, Section, Spelling, Type};
use crate::table::single;
use crate::table::types::{MEM, NONE, RMA, STANDARD_AMO};

const CONFIG: &str = "const shmem_team_config_t *config, long config_mask";

pub fn extension() -> Extension {
    let families = [splits(), locality(), transfers(), locks(), memory()];
    Extension {
        section: Section {
            name: "proposals",
            families: families.into_iter().flatten().collect(),
        },
        symbols: Vec::new(),
    }
}

/// `shmemx_TYPENAME_operation` for each type, and the generic `shmemx_operation`.
pub(super) fn typed(operation: &str, types: &[&[Type]]) -> Spelling {
    Spelling::each(format!("shmemx_{{}}_{operation}"), types).generic(format!("shmemx_{operation}"))
}

fn splits() -> Vec<Family> {
    let axes = ["x", "y", "z"].map(|axis| {
        format!("const shmem_team_config_t *{axis}axis_config, long {axis}axis_mask, shmem_team_t *{axis}axis_team")
    });
    vec![
        single(
            "int",
            "shmemx_team_split_3d",
            &format!(
                "shmem_team_t parent_team, int xrange, int yrange, {}",
                axes.join(", ")
            ),
            "farside_team_split_3d(ROUTINE, HANDLE(parent_team), xrange, yrange, \
             AXIS(xaxis_config, xaxis_mask, xaxis_team), AXIS(yaxis_config, yaxis_mask, yaxis_team), \
             AXIS(zaxis_config, zaxis_mask, zaxis_team))",
        ),
        single(
            "int",
            "shmemx_team_split_axial",
            &format!(
                "shmem_team_t parent_team, int dimensions, const int *ranges, {CONFIG}, shmem_team_t *axes"
            ),
            "farside_team_split_axial(ROUTINE, HANDLE(parent_team), dimensions, ranges, config, config_mask, axes)",
        ),
        single(
            "int",
            "shmemx_team_split_color",
            &format!(
                "shmem_team_t parent_team, int color, int key, {CONFIG}, shmem_team_t *new_team"
            ),
            "farside_team_split_color(ROUTINE, HANDLE(parent_team), color, key, config, config_mask, new_team)",
        ),
        single(
            "int",
            "shmemx_team_create_strided",
            "shmem_team_t parent_team, int start, int stride, int size, shmem_team_t *new_team",
            "farside_team_create_strided(ROUTINE, HANDLE(parent_team), start, stride, size, new_team)",
        ),
    ]
}

fn locality() -> Vec<Family> {
    [
        ("n_nodes", "", "farside_n_nodes(ROUTINE)"),
        (
            "my_node",
            "",
            "farside_pe_node(ROUTINE, farside_my_pe(ROUTINE))",
        ),
        ("pe_node", "int pe", "farside_pe_node(ROUTINE, pe)"),
        ("pe_is_local", "int pe", "is_local(ROUTINE, pe)"),
        (
            "local_npes",
            "",
            "farside_team_n_pes(ROUTINE, HANDLE(SHMEMX_TEAM_NODE))",
        ),
        (
            "local_pes",
            "int max_pes, int *pes",
            "local_pes(ROUTINE, max_pes, pes)",
        ),
        ("my_numa_domain", "", "farside_numa_domain(ROUTINE)"),
    ]
    .map(|(name, parameters, body)| {
        single("int", &format!("shmemx_{name}"), parameters, body).local()
    })
    .into()
}

fn transfers() -> Vec<Family> {
    let with_contexts = |name: &str| Spelling::each(format!("shmemx_{name}"), &[NONE]).contexts();
    let mut families = vec![
        Family::new("void", "int pe", "farside_fence_pe(ROUTINE, HANDLE(CTX), pe)")
            .spelled(with_contexts("fence_pe")),
        Family::new("void", "int pe", "farside_quiet_pe(ROUTINE, HANDLE(CTX), pe)")
            .spelled(with_contexts("quiet_pe")),
        Family::new(
            "T",
            "T *dest, T mask, T value, int pe",
            "(T)farside_mask_swap(ROUTINE, HANDLE(CTX), dest, WIDTH, BITS(T, mask), BITS(T, value), pe)",
        )
        .spelled(typed("atomic_mask_swap", &[STANDARD_AMO]).contexts()),
        Family::new(
            "int",
            "shmem_team_t team, T *dest, const size_t *dest_offsets, const size_t *dest_counts, \
             const T *source, const size_t *source_offsets, const size_t *source_counts",
            "farside_alltoallv(ROUTINE, HANDLE(team), SLICES(dest, dest_offsets, dest_counts), \
             SLICES(source, source_offsets, source_counts), WIDTH)",
        )
        .spelled(typed("alltoallv", RMA))
        .spelled(Spelling::each("shmemx_alltoallv{}", &[MEM])),
    ];
    for verb in ["put", "get"] {
        for (prefix, counts, blocks) in [
            ("i", "size_t nelems", "1, nelems"),
            ("ib", "size_t bsize, size_t nblocks", "bsize, nblocks"),
        ] {
            let family = Family::new(
                "void",
                &format!(
                    "T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, {counts}, int pe"
                ),
                format!(
                    "farside_{verb}_strided(ROUTINE, HANDLE(CTX), dest, source, dst, sst, {blocks}, WIDTH, pe)"
                ),
            );
            let name = format!("shmemx_{prefix}{verb}{{}}");
            families.push(family.spelled(Spelling::each(name, &[MEM]).contexts()));
        }
    }
    families
}

fn locks() -> Vec<Family> {
    [("void", "set"), ("int", "test"), ("void", "clear")]
        .map(|(returns, verb)| {
            single(
                returns,
                &format!("shmemx_team_{verb}_lock"),
                "shmem_team_t team, volatile long *lock",
                &format!("farside_team_{verb}_lock(ROUTINE, HANDLE(team), lock)"),
            )
        })
        .into()
}

fn memory() -> Vec<Family> {
    let allocation = |name: &str, parameters: &str, arguments: &str| {
        single(
            "void *",
            &format!("shmemx_team_{name}"),
            &format!("shmem_team_t team, {parameters}"),
            &format!("farside_team_allocate(ROUTINE, HANDLE(team), {arguments})"),
        )
    };
    let query =
        |name: &str, body: &str| single("size_t", &format!("shmemx_{name}"), "", body).local();
    vec![
        allocation("malloc", "size_t size", "1, size, sizeof(void *), false"),
        allocation(
            "calloc",
            "size_t count, size_t size",
            "count, size, sizeof(void *), true",
        ),
        allocation(
            "align",
            "size_t alignment, size_t size",
            "1, size, alignment, false",
        ),
        single(
            "void",
            "shmemx_team_free",
            "shmem_team_t team, void *ptr",
            "farside_team_free(ROUTINE, HANDLE(team), ptr)",
        ),
        query("heap_size", "farside_heap_usage(ROUTINE, false).size"),
        query("heap_used", "farside_heap_usage(ROUTINE, false).used"),
        query("team_heap_size", "farside_heap_usage(ROUTINE, true).size"),
        query("team_heap_used", "farside_heap_usage(ROUTINE, true).used"),
    ]
}
