//! The names and sizes of the executable's global variables.

use crate::image::find_object;
use object::read::ReadCache;
use object::{Object, ObjectSymbol, SymbolKind};
use std::fs::File;
use std::ops::Range;

/// Each variable's addresses and its name for the linker. A stripped executable has none.
pub fn variables() -> Vec<(Range<usize>, String)> {
    let bias = find_object(|executable| Some(executable.bias)).unwrap_or(0);
    let Ok(file) = File::open("/proc/self/exe").map(ReadCache::new) else {
        return Vec::new();
    };
    let Ok(file) = object::File::parse(&file) else {
        return Vec::new();
    };
    let data = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Data && symbol.size() > 0);
    data.filter_map(|symbol| {
        let start = bias + symbol.address() as usize;
        Some((
            start..start + symbol.size() as usize,
            symbol.name().ok()?.into(),
        ))
    })
    .collect()
}
