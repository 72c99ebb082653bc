//! Tests that compile and launch real programs.
