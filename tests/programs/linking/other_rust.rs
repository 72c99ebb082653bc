//! Another Rust static library, with its own copy of the standard library.

#[unsafe(no_mangle)]
pub extern "C" fn catches_a_panic() -> bool {
    std::panic::catch_unwind(|| std::panic::resume_unwind(Box::new(String::from("caught"))))
        .is_err()
}
