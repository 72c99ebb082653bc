//! Set-up, memory, teams and contexts.

use super::{named, single};
use crate::model::Family;

pub fn families() -> Vec<Family> {
    let local = [setup(), team_queries(), contexts()].into_iter().flatten();
    local
        .map(Family::local)
        .chain(memory())
        .chain(teams())
        .collect()
}

fn setup() -> Vec<Family> {
    vec![
        single("void", "shmem_init", "", "farside_init(ROUTINE)"),
        single(
            "int",
            "shmem_init_thread",
            "int requested, int *provided",
            "init_thread(ROUTINE, requested, provided)",
        ),
        single(
            "void",
            "start_pes",
            "int npes",
            "farside_start_pes(ROUTINE)",
        ),
        single("void", "shmem_finalize", "", "farside_finalize(ROUTINE)"),
        single(
            "FARSIDE_NORETURN void",
            "shmem_global_exit",
            "int status",
            "farside_global_exit(ROUTINE, status)",
        ),
        single(
            "void",
            "shmem_query_initialized",
            "int *initialized",
            "ANSWER(ROUTINE, initialized, farside_initialized())",
        ),
        single(
            "void",
            "shmem_query_thread",
            "int *provided",
            "ANSWER(ROUTINE, provided, farside_query_thread(ROUTINE))",
        ),
        single("int", "shmem_my_pe", "", "farside_my_pe(ROUTINE)").spelled(named("_my_pe")),
        single("int", "shmem_n_pes", "", "farside_n_pes(ROUTINE)").spelled(named("_num_pes")),
        single(
            "int",
            "shmem_pe_accessible",
            "int pe",
            "farside_pe_accessible(ROUTINE, pe)",
        ),
        single(
            "int",
            "shmem_addr_accessible",
            "const void *addr, int pe",
            "farside_addr_accessible(ROUTINE, addr, pe)",
        ),
        single(
            "void *",
            "shmem_ptr",
            "const void *dest, int pe",
            "farside_ptr(ROUTINE, WORLD, dest, pe)",
        ),
        single(
            "void",
            "shmem_info_get_version",
            "int *major, int *minor",
            "get_version(ROUTINE, major, minor)",
        ),
        single(
            "void",
            "shmem_info_get_name",
            "char *name",
            "get_name(ROUTINE, name)",
        ),
        single(
            "void",
            "shmem_pcontrol",
            "int level, ...",
            "farside_profile_level(level)",
        ),
        single("void", "shmem_clear_cache_inv", "", "do_nothing()")
            .spelled(named("shmem_set_cache_inv"))
            .spelled(named("shmem_udcflush")),
        single(
            "void",
            "shmem_clear_cache_line_inv",
            "void *dest",
            "do_nothing()",
        )
        .spelled(named("shmem_set_cache_line_inv"))
        .spelled(named("shmem_udcflush_line")),
    ]
}

fn memory() -> Vec<Family> {
    vec![
        single(
            "void *",
            "shmem_malloc",
            "size_t size",
            "farside_malloc(ROUTINE, size)",
        )
        .spelled(named("shmalloc")),
        single(
            "void *",
            "shmem_malloc_with_hints",
            "size_t size, long hints",
            "farside_malloc(ROUTINE, size)",
        ),
        single(
            "void *",
            "shmem_calloc",
            "size_t count, size_t size",
            "farside_calloc(ROUTINE, count, size)",
        ),
        single(
            "void *",
            "shmem_align",
            "size_t alignment, size_t size",
            "farside_align(ROUTINE, alignment, size)",
        )
        .spelled(named("shmemalign")),
        single(
            "void *",
            "shmem_realloc",
            "void *ptr, size_t size",
            "farside_realloc(ROUTINE, ptr, size)",
        )
        .spelled(named("shrealloc")),
        single(
            "void",
            "shmem_free",
            "void *ptr",
            "farside_free(ROUTINE, ptr)",
        )
        .spelled(named("shfree")),
    ]
}

fn team_queries() -> Vec<Family> {
    vec![
        single(
            "int",
            "shmem_team_my_pe",
            "shmem_team_t team",
            "farside_team_my_pe(ROUTINE, HANDLE(team))",
        ),
        single(
            "int",
            "shmem_team_n_pes",
            "shmem_team_t team",
            "farside_team_n_pes(ROUTINE, HANDLE(team))",
        ),
        single(
            "int",
            "shmem_team_get_config",
            "shmem_team_t team, long config_mask, shmem_team_config_t *config",
            "farside_team_get_config(ROUTINE, HANDLE(team), config_mask, config)",
        ),
        single(
            "int",
            "shmem_team_translate_pe",
            "shmem_team_t src_team, int src_pe, shmem_team_t dest_team",
            "farside_team_translate_pe(ROUTINE, HANDLE(src_team), src_pe, HANDLE(dest_team))",
        ),
        single(
            "void *",
            "shmem_team_ptr",
            "shmem_team_t team, const void *dest, int pe",
            "farside_ptr(ROUTINE, HANDLE(team), dest, pe)",
        ),
    ]
}

fn teams() -> Vec<Family> {
    vec![
        single(
            "int",
            "shmem_team_split_strided",
            "shmem_team_t parent_team, int start, int stride, int size, \
             const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team",
            "farside_team_split_strided(ROUTINE, HANDLE(parent_team), start, stride, size, \
             config, config_mask, new_team)",
        ),
        single(
            "int",
            "shmem_team_split_2d",
            "shmem_team_t parent_team, int xrange, \
             const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team, \
             const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team",
            "farside_team_split_2d(ROUTINE, HANDLE(parent_team), xrange, \
             xaxis_config, xaxis_mask, xaxis_team, yaxis_config, yaxis_mask, yaxis_team)",
        ),
        single(
            "void",
            "shmem_team_destroy",
            "shmem_team_t team",
            "farside_team_destroy(ROUTINE, HANDLE(team))",
        ),
    ]
}

fn contexts() -> Vec<Family> {
    vec![
        single(
            "int",
            "shmem_ctx_create",
            "long options, shmem_ctx_t *ctx",
            "farside_ctx_create(ROUTINE, WORLD, options, ctx)",
        ),
        single(
            "int",
            "shmem_team_create_ctx",
            "shmem_team_t team, long options, shmem_ctx_t *ctx",
            "farside_ctx_create(ROUTINE, HANDLE(team), options, ctx)",
        ),
        single(
            "void",
            "shmem_ctx_destroy",
            "shmem_ctx_t ctx",
            "farside_ctx_destroy(ROUTINE, HANDLE(ctx))",
        ),
        single(
            "int",
            "shmem_ctx_get_team",
            "shmem_ctx_t ctx, shmem_team_t *team",
            "farside_ctx_get_team(ROUTINE, HANDLE(ctx), team)",
        ),
        single(
            "void",
            "shmem_ctx_session_start",
            "shmem_ctx_t ctx, long options, const shmem_ctx_session_config_t *config, \
             long config_mask",
            "farside_ctx_session(ROUTINE, HANDLE(ctx))",
        ),
        single(
            "void",
            "shmem_ctx_session_stop",
            "shmem_ctx_t ctx",
            "farside_ctx_session(ROUTINE, HANDLE(ctx))",
        ),
    ]
}
