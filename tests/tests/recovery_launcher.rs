//! What `oshrun` does about crashes: what it starts, what it says, and how it exits.

mod recovery_launcher {
    mod flags;
    mod nodes;
    mod pes;
    mod story;

    #[allow(dead_code, reason = "the launcher's own tests use the rest")]
    #[path = "../launcher/support.rs"]
    mod support;
}
