//! The places in the program from which it calls the library.

use crate::lifecycle::locked;
use farside_sys::callers::Callers;
use farside_sys::source::{Line, Lines};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::panic::Location;
use std::sync::Mutex;

/// What a language knows of a call.
#[derive(Clone, Copy)]
pub enum Origin {
    /// The routine's name. Its caller is on the stack.
    C(&'static CStr),
    Rust(&'static str, &'static Location<'static>),
}

/// A routine, and a line that calls it. The line is unknown without debug information.
pub(crate) struct Site {
    /// Counted from 0 on each PE.
    pub number: u32,
    pub routine: &'static str,
    pub line: Option<Line>,
}

type Known = BTreeMap<(&'static str, Option<Line>, usize), &'static Site>;

static KNOWN: Mutex<Known> = Mutex::new(BTreeMap::new());
static LINES: Mutex<Lines> = Mutex::new(Lines::new());

thread_local! {
    static CALLERS: RefCell<Callers<&'static Site>> = const { RefCell::new(Callers::new()) };
    static ADDRESSES: RefCell<Callers<usize>> = const { RefCell::new(Callers::new()) };
}

impl Site {
    pub fn of(origin: Origin) -> &'static Self {
        let known = CALLERS.try_with(|callers| {
            let callers = &mut *callers.try_borrow_mut().ok()?;
            Some(match origin {
                Origin::C(name) => callers.on_stack(name.as_ptr() as usize, &LINES, |line, at| {
                    Self::intern(name.to_str().unwrap_or_default(), line, at)
                }),
                Origin::Rust(name, place) => {
                    let key = [name.as_ptr() as usize, std::ptr::from_ref(place) as usize];
                    callers.by_key(key, || Self::intern(name, Some(place.into()), 0))
                }
            })
        });
        // Exit handlers run after the thread's variables have gone.
        known.ok().flatten().unwrap_or_else(|| match origin {
            Origin::C(name) => {
                let line = locked(&LINES).current(None);
                Self::intern(name.to_str().unwrap_or_default(), line, 0)
            }
            Origin::Rust(name, place) => Self::intern(name, Some(place.into()), 0),
        })
    }

    /// The site of something that the program does itself, just before this address.
    pub fn at(action: &'static str, return_address: usize) -> &'static Self {
        let line = locked(&LINES).at(return_address.wrapping_sub(1));
        Self::intern(action, line, return_address)
    }

    /// The program's own return address that led to this one, which is on the stack. They differ
    /// in a function of a system header that was not inlined.
    pub fn behind(return_address: usize) -> usize {
        let found = ADDRESSES.try_with(|callers| {
            let choose = |line: Option<Line>, at| line.map_or(return_address, |_| at);
            let callers = &mut *callers.try_borrow_mut().ok()?;
            Some(callers.on_stack(return_address, &LINES, choose))
        });
        found.ok().flatten().unwrap_or(return_address)
    }

    fn intern(routine: &'static str, line: Option<Line>, address: usize) -> &'static Self {
        let mut known = locked(&KNOWN);
        let number = known.len() as u32;
        let address = if line.is_some() { 0 } else { address };
        known
            .entry((routine, line.clone(), address))
            .or_insert_with(|| {
                Box::leak(Box::new(Self {
                    number,
                    routine,
                    line,
                }))
            })
    }
}
