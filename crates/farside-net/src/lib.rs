//! Moves bytes and active messages between nodes.
