//! What the table is made of: sections of families, each spelled out over lists of types.

/// An element type, which fills the `{}` of a routine's name and the `T` of its signature.
#[derive(Clone, Copy)]
pub struct Type {
    pub name: &'static str,
    pub c: &'static str,
    /// The built-in type behind `c` on LP64 Linux. A generic has one routine for each.
    pub builtin: &'static str,
    /// The size of an element of a routine that takes `void *`.
    pub bytes: Option<usize>,
    /// The type of each part of a complex number.
    pub part: Option<&'static str>,
}

impl Type {
    /// The size of an element, as a C expression.
    pub fn width(&self) -> String {
        self.bytes
            .map_or_else(|| format!("sizeof({})", self.c), |bytes| bytes.to_string())
    }
}

pub struct Constant {
    pub name: &'static str,
    pub value: &'static str,
    /// Whether OpenSHMEM 1.2 spelled it with a leading underscore.
    pub underscored: bool,
}

/// Families that share a source file of the library.
pub struct Section {
    pub name: &'static str,
    pub families: Vec<Family>,
}

impl Section {
    pub fn routines(&self) -> Vec<Routine<'_>> {
        self.families.iter().flat_map(Family::routines).collect()
    }

    pub fn symbols(&self) -> impl Iterator<Item = String> {
        let routines = self.routines().into_iter();
        routines.flat_map(|routine| [routine.profiling_name(), routine.name])
    }
}

/// A part of the interface beyond the standard. For a section called NAME, the generator writes
/// `include/farside/x/NAME_routines.h` and `c/NAME/routines.c`. The latter includes `c/NAME/NAME.h`,
/// which is written by hand and declares the entry points.
pub struct Extension {
    pub section: Section,
    /// The variables and functions that C files beside it define by hand.
    pub symbols: Vec<String>,
}

impl Extension {
    pub fn exported_symbols(&self) -> Vec<String> {
        self.section
            .symbols()
            .chain(self.symbols.iter().cloned())
            .collect()
    }
}

/// Routines with one signature and one implementation.
///
/// `body` and `direct` are each one call of something written by hand. Besides the parameters,
/// they may name `T`, `WIDTH`, `CTX` (the given or the default context) and, in `body`, `ROUTINE`.
pub struct Family {
    returns: &'static str,
    parameters: String,
    pub body: String,
    /// The macro of `farside/direct.h` that makes the routine inline.
    pub direct: Option<String>,
    /// Whether programs may pass a pointer to volatile as the first argument.
    pub takes_volatile: bool,
    /// Whether a crash may make the routine leave the body of `shmemx_run_resilient`.
    pub communicates: bool,
    pub spellings: Vec<Spelling>,
}

/// One way in which a family's routines are named.
pub struct Spelling {
    pub pattern: String,
    pub types: Vec<Type>,
    pub generic: Option<String>,
    pub contexts: bool,
}

impl Spelling {
    /// A routine for each type, whose name replaces the `{}` of `pattern`.
    pub fn each(pattern: impl Into<String>, types: &[&[Type]]) -> Self {
        Self {
            pattern: pattern.into(),
            types: types.concat(),
            generic: None,
            contexts: false,
        }
    }

    /// The name under which C11 and C++ choose among these routines.
    pub fn generic(mut self, name: impl Into<String>) -> Self {
        self.generic = Some(name.into());
        self
    }

    /// Adds the `shmem_ctx_` form of each routine.
    pub fn contexts(mut self) -> Self {
        self.contexts = true;
        self
    }
}

impl Family {
    pub fn new(returns: &'static str, parameters: &str, body: impl Into<String>) -> Self {
        Self {
            returns,
            parameters: parameters.to_owned(),
            body: body.into(),
            direct: None,
            takes_volatile: false,
            communicates: true,
            spellings: Vec::new(),
        }
    }

    pub fn direct(mut self, attempt: impl Into<String>) -> Self {
        self.direct = Some(attempt.into());
        self
    }

    pub fn takes_volatile(mut self) -> Self {
        self.takes_volatile = true;
        self
    }

    pub fn local(mut self) -> Self {
        self.communicates = false;
        self
    }

    pub fn spelled(mut self, spelling: Spelling) -> Self {
        self.spellings.push(spelling);
        self
    }

    /// The signature with `T` left in it.
    pub fn signature(&self, context: bool) -> Signature {
        let context = context.then_some("shmem_ctx_t ctx");
        let parameters = context
            .into_iter()
            .chain(self.parameters.split_terminator(','))
            .map(Parameter::parse)
            .collect();
        Signature {
            returns: self.returns.to_owned(),
            parameters,
        }
    }

    pub fn routines(&self) -> Vec<Routine<'_>> {
        let mut routines = Vec::new();
        for spelling in &self.spellings {
            let forms: &[bool] = if spelling.contexts {
                &[false, true]
            } else {
                &[false]
            };
            for &context in forms {
                routines.extend(spelling.types.iter().map(|&element| {
                    let name = spelling.pattern.replace("{}", element.name);
                    Routine {
                        name: if context {
                            name.replacen('_', "_ctx_", 1)
                        } else {
                            name
                        },
                        family: self,
                        element,
                        context,
                        generic: spelling.generic.as_deref(),
                    }
                }));
            }
        }
        routines
    }
}

/// One function of the library.
#[derive(Clone)]
pub struct Routine<'a> {
    pub name: String,
    pub family: &'a Family,
    pub element: Type,
    pub context: bool,
    pub generic: Option<&'a str>,
}

impl Routine<'_> {
    pub fn profiling_name(&self) -> String {
        format!("p{}", self.name)
    }

    pub fn signature(&self) -> Signature {
        self.family.signature(self.context).of(self.element.c)
    }
}

#[derive(PartialEq)]
pub struct Signature {
    pub returns: String,
    pub parameters: Vec<Parameter>,
}

impl Signature {
    /// This signature with `element` in place of `T`.
    pub fn of(mut self, element: &str) -> Self {
        let types = self.parameters.iter_mut().map(|parameter| &mut parameter.c);
        for c in types.chain([&mut self.returns]) {
            *c = replace_words(c, |word| (word == "T").then(|| element.to_owned()));
        }
        self
    }

    /// The position of the first parameter that depends on `T`.
    pub fn first_typed(&self) -> Option<usize> {
        self.parameters.iter().position(Parameter::is_typed)
    }
}

#[derive(PartialEq)]
pub struct Parameter {
    pub c: String,
    /// Empty for an ellipsis.
    pub name: String,
}

impl Parameter {
    fn parse(declaration: &str) -> Self {
        let c = declaration.trim_end_matches(is_in_word);
        Self {
            c: c.trim().to_owned(),
            name: declaration[c.len()..].to_owned(),
        }
    }

    pub fn is_typed(&self) -> bool {
        self.c.split(|c| !is_in_word(c)).any(|word| word == "T")
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// `code`, with each identifier for which `replacement` has an answer replaced.
pub fn replace_words(code: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    code.split_inclusive(|c| !is_in_word(c))
        .map(|piece| {
            let word = piece.trim_end_matches(|c| !is_in_word(c));
            replacement(word).unwrap_or_else(|| word.to_owned()) + &piece[word.len()..]
        })
        .collect()
}
