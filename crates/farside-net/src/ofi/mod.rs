//! libfabric, loaded at run time.

/// Calls a function in one of an object's tables, as the inline functions of libfabric's
/// headers do. Providers fill every entry, if only with one that returns `ENOSYS`.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match (*$table).$function {
            Some(function) => function($($argument),*) as isize,
            None => -(libc::ENOSYS as isize),
        }
    };
}

mod endpoint;
mod library;
mod provider;
mod sys;

pub(crate) use endpoint::{
    Access, Batch, Completion, Direction, Endpoint, Posted, Registration, Span,
};
pub use provider::{Provider, Survey, survey};
