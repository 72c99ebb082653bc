//! The runtime of one PE.
