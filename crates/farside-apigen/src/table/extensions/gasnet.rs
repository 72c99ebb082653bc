//! `gasnet.h`: the core and extended interfaces of GASNet's specification 1.8.

use crate::model::{Extension, Family, Section};
use crate::table::single;

const MAX_ARGUMENTS: usize = 16;

/// The suffix, result and style of the blocking, explicit-handle and implicit-handle forms.
pub const STYLES: [(&str, &str, &str); 3] = [
    ("", "void", "BLOCKING"),
    ("_nb", "gasnet_handle_t", "EXPLICIT"),
    ("_nbi", "void", "IMPLICIT"),
];

/// The verb, result and whether it blocks, of the two ways to synchronize.
pub const SYNCS: [(&str, &str, bool); 2] = [("wait", "void", true), ("try", "int", false)];

pub fn local(returns: &'static str, name: &str, parameters: &str, body: &str) -> Family {
    single(returns, name, parameters, body).local()
}

pub fn extension() -> Extension {
    let parts = [job(), messages(), locks(), transfers(), syncs(), barriers()];
    Extension {
        section: Section {
            name: "gasnet",
            families: parts.into_iter().flatten().collect(),
        },
        symbols: vec!["farside_gasnet_table".to_owned()],
    }
}

fn job() -> Vec<Family> {
    let attach = |name, everything: bool| {
        let parameters = "gasnet_handlerentry_t *table, int numentries, uintptr_t segsize, uintptr_t minheapoffset";
        let body = format!(
            "farside_gasnet_attach(ROUTINE, table, numentries, segsize, GASNET_PAGESIZE, {everything})"
        );
        single("int", name, parameters, &body)
    };
    let largest = |name| {
        local(
            "uintptr_t",
            name,
            "",
            "farside_gasnet_largest_segment(ROUTINE)",
        )
    };
    vec![
        local(
            "int",
            "gasnet_init",
            "int *argc, char ***argv",
            "farside_gasnet_start(ROUTINE)",
        ),
        attach("gasnet_attach", false),
        attach("gasnetx_attach_everything", true),
        largest("gasnet_getMaxLocalSegmentSize"),
        largest("gasnet_getMaxGlobalSegmentSize"),
        local(
            "FARSIDE_NORETURN void",
            "gasnet_exit",
            "int exitcode",
            "farside_gasnet_exit(ROUTINE, exitcode)",
        ),
        local(
            "gasnet_node_t",
            "gasnet_mynode",
            "",
            "farside_gasnet_mynode(ROUTINE)",
        ),
        local(
            "gasnet_node_t",
            "gasnet_nodes",
            "",
            "farside_gasnet_nodes(ROUTINE)",
        ),
        local(
            "int",
            "gasnet_getSegmentInfo",
            "gasnet_seginfo_t *table, int numentries",
            "farside_gasnet_segments(ROUTINE, table, numentries)",
        ),
        local(
            "int",
            "gasnet_getNodeInfo",
            "gasnet_nodeinfo_t *table, int numentries",
            "farside_gasnet_node_info(ROUTINE, table, numentries)",
        ),
        local(
            "char *",
            "gasnet_getenv",
            "const char *name",
            "getenv(name)",
        ),
        local(
            "const char *",
            "gasnet_ErrorName",
            "int errval",
            "farside_gasnet_error_text(errval, false)",
        ),
        local(
            "const char *",
            "gasnet_ErrorDesc",
            "int errval",
            "farside_gasnet_error_text(errval, true)",
        ),
        local(
            "int",
            "gasnet_set_waitmode",
            "int wait_mode",
            "set_waitmode(ROUTINE, wait_mode)",
        ),
        local(
            "gasnet_threadinfo_t",
            "gasnetx_thread_info",
            "",
            "farside_gasnet_thread_info()",
        ),
        local(
            "void",
            "gasnetx_register_loss_callback",
            "gasnetx_loss_callback_t callback, void *context",
            "farside_gasnet_on_loss(ROUTINE, callback, context)",
        ),
        local(
            "int",
            "gasnetx_node_is_lost",
            "gasnet_node_t node",
            "farside_gasnet_is_lost(ROUTINE, node)",
        ),
        local(
            "int",
            "gasnetx_take_error",
            "",
            "farside_gasnet_take_error()",
        ),
    ]
}

fn messages() -> Vec<Family> {
    const MEDIUM: &str = ", const void *source_addr, size_t nbytes";
    const LONG: &str = ", const void *source_addr, size_t nbytes, void *dest_addr";
    let categories = [
        ("Short", "SHORT", "", "NULL, 0, NULL"),
        ("Medium", "MEDIUM", MEDIUM, "source_addr, nbytes, NULL"),
        ("Long", "LONG", LONG, "source_addr, nbytes, dest_addr"),
        ("LongAsync", "LONG", LONG, "source_addr, nbytes, dest_addr"),
    ];
    let mut families = vec![
        single("int", "gasnet_AMPoll", "", "farside_gasnet_poll(ROUTINE)"),
        single(
            "int",
            "gasnetx_block",
            "struct farside_gasnet_patience *patience",
            "farside_gasnet_block(\"GASNET_BLOCKUNTIL\", patience)",
        ),
        local(
            "int",
            "gasnet_AMGetMsgSource",
            "gasnet_token_t token, gasnet_node_t *srcindex",
            "farside_gasnet_source(ROUTINE, token, srcindex)",
        ),
    ];
    for (name, category, payload, places) in categories {
        // A count in the name, or else in a parameter.
        for fixed in (0..=MAX_ARGUMENTS).map(Some).chain([None]) {
            let list = |before: &str| {
                String::from_iter(
                    (0..fixed.unwrap_or(0)).map(|index| format!(", {before}arg{index}")),
                )
            };
            let (suffix, count, arguments, rest) = match fixed {
                Some(count) => (
                    count.to_string(),
                    count.to_string(),
                    format!("ARGUMENTS(0{})", list("")),
                    list("gasnet_handlerarg_t "),
                ),
                None => (
                    String::new(),
                    "numargs".into(),
                    "collected".into(),
                    ", int numargs, ...".into(),
                ),
            };
            let body = |call: String| match fixed {
                Some(_) => call,
                None => format!("COLLECTING(ROUTINE, numargs, {call})"),
            };
            let parameters = format!("gasnet_handler_t handler{payload}{rest}");
            let parts = format!("PARTS({category}, {count}, {places}, {arguments})");
            let request = body(match name {
                "Short" => format!(
                    "farside_gasnet_request_short(ROUTINE, dest, handler, {arguments}, {count})"
                ),
                _ => format!("farside_gasnet_request(ROUTINE, dest, handler, {parts})"),
            });
            families.push(single(
                "int",
                &format!("gasnet_AMRequest{name}{suffix}"),
                &format!("gasnet_node_t dest, {parameters}"),
                &request,
            ));
            if name != "LongAsync" {
                let reply = body(format!(
                    "farside_gasnet_reply(ROUTINE, token, handler, {parts})"
                ));
                families.push(local(
                    "int",
                    &format!("gasnet_AMReply{name}{suffix}"),
                    &format!("gasnet_token_t token, {parameters}"),
                    &reply,
                ));
            }
        }
    }
    families
}

fn locks() -> Vec<Family> {
    let lock = |returns, verb: &str, entry: &str| {
        local(
            returns,
            &format!("gasnet_hsl_{verb}"),
            "gasnet_hsl_t *hsl",
            &format!("{entry}(ROUTINE, hsl)"),
        )
    };
    vec![
        local(
            "void",
            "gasnet_hold_interrupts",
            "",
            "farside_gasnet_hold(ROUTINE, true)",
        ),
        local(
            "void",
            "gasnet_resume_interrupts",
            "",
            "farside_gasnet_hold(ROUTINE, false)",
        ),
        lock("void", "init", "init_lock"),
        lock("void", "destroy", "farside_gasnet_destroy_lock"),
        lock("void", "lock", "farside_gasnet_lock"),
        lock("int", "trylock", "farside_gasnet_trylock"),
        lock("void", "unlock", "farside_gasnet_unlock"),
    ]
}

fn transfers() -> Vec<Family> {
    const VALUE: &str = "gasnet_node_t node, const void *src, size_t nbytes";
    let mut families = vec![
        single(
            "gasnet_register_value_t",
            "gasnet_get_val",
            VALUE,
            "get_value(ROUTINE, node, src, nbytes)",
        ),
        single(
            "gasnet_valget_handle_t",
            "gasnet_get_nb_val",
            VALUE,
            "start_get_value(ROUTINE, node, src, nbytes)",
        ),
        single(
            "gasnet_register_value_t",
            "gasnet_wait_syncnb_valget",
            "gasnet_valget_handle_t handle",
            "finish_get_value(ROUTINE, handle)",
        ),
    ];
    for (suffix, returns, style) in STYLES {
        for (bulk, is_bulk) in [("", false), ("_bulk", true)] {
            families.extend([
                single(
                    returns,
                    &format!("gasnet_put{suffix}{bulk}"),
                    "gasnet_node_t node, void *dest, const void *src, size_t nbytes",
                    &format!(
                        "farside_gasnet_put(ROUTINE, node, dest, src, nbytes, {style}, {is_bulk})"
                    ),
                ),
                single(
                    returns,
                    &format!("gasnet_get{suffix}{bulk}"),
                    "void *dest, gasnet_node_t node, const void *src, size_t nbytes",
                    &format!("farside_gasnet_get(ROUTINE, dest, node, src, nbytes, {style})"),
                ),
            ]);
        }
        families.extend([
            single(returns, &format!("gasnet_memset{suffix}"), "gasnet_node_t node, void *dest, int val, size_t nbytes", &format!("farside_gasnet_memset(ROUTINE, node, dest, (uint8_t)val, nbytes, {style})")),
            single(returns, &format!("gasnet_put{suffix}_val"), "gasnet_node_t node, void *dest, gasnet_register_value_t value, size_t nbytes", &format!("farside_gasnet_put(ROUTINE, node, dest, &value, value_size(ROUTINE, nbytes), {style}, false)")),
        ]);
    }
    families
}

/// The routines that synchronize one handle, all of an array, or some of it.
pub fn handle_syncs(pattern: &str, handle: &str, entry: &str) -> Vec<Family> {
    let mut families = Vec::new();
    for (verb, returns, blocks) in SYNCS {
        let name = pattern.replace("{}", verb);
        families.push(single(
            returns,
            &name,
            &format!("{handle} handle"),
            &format!("{entry}(ROUTINE, &handle, 1, true, {blocks})"),
        ));
        families.extend([("all", true), ("some", false)].map(|(which, all)| {
            single(
                returns,
                &format!("{name}_{which}"),
                &format!("{handle} *handles, size_t numhandles"),
                &format!("{entry}(ROUTINE, handles, numhandles, {all}, {blocks})"),
            )
        }));
    }
    families
}

fn syncs() -> Vec<Family> {
    let mut families = handle_syncs("gasnet_{}_syncnb", "gasnet_handle_t", "farside_gasnet_sync");
    for (verb, returns, blocks) in SYNCS {
        families.extend(
            [
                ("puts", true, false),
                ("gets", false, true),
                ("all", true, true),
            ]
            .map(|(which, puts, gets)| {
                single(
                    returns,
                    &format!("gasnet_{verb}_syncnbi_{which}"),
                    "",
                    &format!("farside_gasnet_sync_implicit(ROUTINE, {puts}, {gets}, {blocks})"),
                )
            }),
        );
    }
    families.extend([
        local(
            "void",
            "gasnet_begin_nbi_accessregion",
            "",
            "farside_gasnet_begin_region(ROUTINE)",
        ),
        local(
            "gasnet_handle_t",
            "gasnet_end_nbi_accessregion",
            "",
            "farside_gasnet_end_region(ROUTINE)",
        ),
    ]);
    families
}

fn barriers() -> Vec<Family> {
    barriers_of("gasnet_barrier", "", "GASNET_TEAM_ALL")
}

/// The barrier routines on `team`, which `leading` may make a parameter.
pub fn barriers_of(name: &str, leading: &str, team: &str) -> Vec<Family> {
    let parameters = format!("{leading}int id, int flags");
    let finish = |blocks: bool| {
        format!("farside_gasnet_finish_barrier(ROUTINE, {team}, id, flags, {blocks})")
    };
    vec![
        single(
            "void",
            &format!("{name}_notify"),
            &parameters,
            &format!("farside_gasnet_notify(ROUTINE, {team}, id, flags)"),
        ),
        single("int", &format!("{name}_wait"), &parameters, &finish(true)),
        single("int", &format!("{name}_try"), &parameters, &finish(false)),
        single(
            "int",
            name,
            &parameters,
            &format!("barrier(ROUTINE, {team}, id, flags)"),
        ),
        local(
            "int",
            &format!("{name}_result"),
            &format!("{leading}int *id"),
            &format!("farside_gasnet_barrier_result(ROUTINE, {team}, id)"),
        ),
    ]
}
