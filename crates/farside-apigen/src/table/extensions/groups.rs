//! Sets and groups.

use crate::model::{Extension, Family, Section, Spelling};
use crate::table::single;
use crate::table::types::ACTIVE_SET_SIZES;

pub fn extension() -> Extension {
    let families = [sets(), groups(), collectives()];
    Extension {
        section: Section {
            name: "groups",
            families: families.into_iter().flatten().collect(),
        },
        symbols: vec!["SHMEMX_SET_WORLD".into(), "SHMEMX_SET_EMPTY".into()],
    }
}

fn sets() -> Vec<Family> {
    let combination = |name: &str| {
        single(
            "int",
            &format!("shmemx_set_{name}"),
            "shmemx_set_t *a, shmemx_set_t *b, shmemx_set_t **set",
            &format!("farside_set_{name}(ROUTINE, a, b, set)"),
        )
    };
    [
        single(
            "int",
            "shmemx_create_set_strided",
            "shmemx_set_t *parent, int start, int stride, int size, shmemx_set_t **set",
            "farside_set_strided(ROUTINE, parent, start, stride, size, set)",
        ),
        single(
            "int",
            "shmemx_create_set_range",
            "shmemx_set_t *parent, int low, int high, shmemx_set_t **set",
            "farside_set_range(ROUTINE, parent, low, high, set)",
        ),
        combination("union"),
        combination("intersection"),
        combination("difference"),
        single(
            "int",
            "shmemx_set_size",
            "shmemx_set_t *set",
            "farside_set_size(ROUTINE, set)",
        ),
        single(
            "int",
            "shmemx_set_my_index",
            "shmemx_set_t *set",
            "farside_set_translate(ROUTINE, SHMEMX_SET_WORLD, farside_my_pe(ROUTINE), set)",
        ),
        single(
            "int",
            "shmemx_set_translate",
            "shmemx_set_t *from, int index, shmemx_set_t *to",
            "farside_set_translate(ROUTINE, from, index, to)",
        ),
        single(
            "void",
            "shmemx_set_free",
            "shmemx_set_t *set",
            "farside_set_free(ROUTINE, set)",
        ),
    ]
    .map(Family::local)
    .into()
}

fn groups() -> Vec<Family> {
    const GROUP: &str = "shmemx_group_t *group";
    let query = |returns, name: &str| {
        let body = format!("farside_group_{name}(ROUTINE, group)");
        single(returns, &format!("shmemx_group_{name}"), GROUP, &body).local()
    };
    vec![
        single(
            "int",
            "shmemx_create_group_from_set",
            "shmemx_set_t *set, shmemx_group_t **group",
            "farside_group_create(ROUTINE, set, group)",
        ),
        single(
            "int",
            "shmemx_group_split_color",
            "shmemx_group_t *parent, int color, shmemx_group_t **group",
            "farside_group_split(ROUTINE, parent, color, group)",
        ),
        single(
            "int",
            "shmemx_group_dup",
            "shmemx_group_t *group, shmemx_group_t **copy",
            "farside_group_dup(ROUTINE, group, copy)",
        ),
        query("int", "size"),
        query("shmemx_set_t *", "set"),
        query("shmem_team_t", "team"),
        single(
            "void",
            "shmemx_group_free",
            GROUP,
            "farside_group_free(ROUTINE, group)",
        ),
        single(
            "void",
            "shmemx_group_barrier",
            GROUP,
            "farside_barrier(ROUTINE, members(ROUTINE, group))",
        ),
    ]
}

fn collectives() -> Vec<Family> {
    [
        ("broadcast", "int root, ", "n, WIDTH, root, true"),
        ("collect", "", "n, WIDTH"),
        ("fcollect", "", "n, WIDTH"),
        ("alltoall", "", "1, 1, n, WIDTH"),
    ]
    .map(|(name, root, arguments)| {
        Family::new(
            "void",
            &format!("T *dest, const T *source, size_t n, {root}shmemx_group_t *group"),
            format!("farside_{name}(ROUTINE, members(ROUTINE, group), dest, source, {arguments})"),
        )
        .spelled(Spelling::each(
            format!("shmemx_group_{name}{{}}"),
            &[ACTIVE_SET_SIZES],
        ))
    })
    .into()
}
