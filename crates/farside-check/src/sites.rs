//! The job's call sites. Each PE numbers its own, and equal ones get one number here.

use farside_proto::check::Site;
use rustc_hash::FxHashMap;

pub type SiteId = u32;

/// The kind of number that an atomic treats a word as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Signed,
    Unsigned,
    Float,
}

impl Number {
    /// The library gets only a width, but the routine's name holds the type.
    fn in_name(routine: &str) -> Option<Self> {
        routine
            .split('_')
            .find_map(|word| match word.trim_end_matches(char::is_numeric) {
                "int" | "long" | "longlong" | "ptrdiff" => Some(Self::Signed),
                "uint" | "ulong" | "ulonglong" | "size" | "signal" => Some(Self::Unsigned),
                "float" | "double" | "real" => Some(Self::Float),
                _ => None,
            })
    }
}

pub struct Sites {
    all: Vec<(Site, Option<Number>)>,
    ids: FxHashMap<Site, SiteId>,
    numbered: FxHashMap<(u32, u32), SiteId>,
}

impl Sites {
    pub fn new() -> Self {
        Self {
            all: vec![(Site::default(), None)],
            ids: FxHashMap::default(),
            numbered: FxHashMap::default(),
        }
    }

    pub fn define(&mut self, pe: u32, number: u32, site: Site) {
        let id = *self.ids.entry(site).or_insert_with_key(|site| {
            self.all
                .push((site.clone(), Number::in_name(&site.routine)));
            self.all.len() as SiteId - 1
        });
        self.numbered.insert((pe, number), id);
    }

    /// A blank site if the PE has defined none with that number.
    pub fn id(&self, pe: u32, number: u32) -> SiteId {
        self.numbered.get(&(pe, number)).copied().unwrap_or(0)
    }

    pub fn get(&self, id: SiteId) -> &Site {
        &self.all[id as usize].0
    }

    pub fn number(&self, id: SiteId) -> Option<Number> {
        self.all[id as usize].1
    }

    /// As in "shmem_malloc at heat.c:12".
    pub fn describe(&self, id: SiteId) -> String {
        let Site { routine, line } = self.get(id);
        match line {
            Some((file, line)) => format!("{routine} at {file}:{line}"),
            None => routine.clone(),
        }
    }
}
