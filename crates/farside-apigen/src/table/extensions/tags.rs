//! Tagged messages, publications and local checkpoints.

use crate::model::{Extension, Section};
use crate::table::single;

pub fn extension() -> Extension {
    let tagged = |name: &'static str, parameters: &str, body: &str| {
        single("void", name, &format!("shmemx_tag_t tag{parameters}"), body)
    };
    let families = vec![
        single(
            "shmemx_tag_t",
            "shmemx_tag",
            "const char *name, long i, long j, long k",
            "make_tag(ROUTINE, name, i, j, k)",
        )
        .local(),
        tagged(
            "shmemx_send",
            ", const void *buffer, size_t bytes, int pe",
            "farside_send(ROUTINE, &tag, buffer, bytes, pe)",
        ),
        tagged(
            "shmemx_recv",
            ", void *buffer, size_t bytes, int pe",
            "farside_recv(ROUTINE, &tag, buffer, bytes, pe)",
        ),
        tagged(
            "shmemx_publish",
            ", const void *buffer, size_t bytes",
            "farside_publish(ROUTINE, &tag, buffer, bytes)",
        ),
        tagged(
            "shmemx_send_part",
            ", shmemx_tag_t published, size_t offset, size_t bytes, int pe",
            "farside_send_part(ROUTINE, &tag, &published, offset, bytes, 0, 1, pe)",
        ),
        tagged(
            "shmemx_send_strided",
            ", shmemx_tag_t published, size_t offset, size_t bytes, size_t stride, size_t count, int pe",
            "farside_send_part(ROUTINE, &tag, &published, offset, bytes, stride, count, pe)",
        ),
        tagged(
            "shmemx_subscribe",
            ", void *buffer, size_t bytes",
            "farside_subscribe(ROUTINE, &tag, buffer, bytes)",
        ),
        tagged(
            "shmemx_wait_delivery",
            "",
            "farside_wait_delivery(ROUTINE, &tag)",
        ),
        single(
            "void",
            "shmemx_delivery_fence",
            "",
            "farside_delivery_fence(ROUTINE, NULL)",
        ),
        tagged(
            "shmemx_delivery_fence_tag",
            "",
            "farside_delivery_fence(ROUTINE, &tag)",
        ),
        tagged("shmemx_retire", "", "farside_retire(ROUTINE, &tag)"),
        single(
            "size_t",
            "shmemx_stored_bytes",
            "",
            "farside_stored_bytes(ROUTINE)",
        )
        .local(),
        single(
            "int",
            "shmemx_checkpoint_local",
            "",
            "farside_checkpoint_local(ROUTINE)",
        ),
        single(
            "int",
            "shmemx_restore_local",
            "",
            "farside_restore_local(ROUTINE)",
        ),
    ];
    Extension {
        section: Section {
            name: "tags",
            families,
        },
        symbols: Vec::new(),
    }
}
