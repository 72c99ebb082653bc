//! One procedure of the module, which converts its arguments and calls a C routine.

use crate::emit::syntax::{comma_separated, lines};
use crate::model::{Parameter, Routine};

/// Free form allows 132 columns.
const WIDTH: usize = 100;

pub struct Procedure<'a> {
    /// The generic name.
    pub name: String,
    /// The Fortran type for `T`.
    pub element: &'static str,
    pub routine: &'a Routine<'a>,
    /// What to call instead when the optional `ctx` is present.
    pub on_context: Option<&'a Routine<'a>>,
}

/// How one argument crosses from Fortran to C.
struct Argument {
    /// The procedure's declaration of it.
    dummy: String,
    /// Its type and attributes in the C routine's interface.
    c: String,
    actual: String,
}

impl Procedure<'_> {
    pub fn specific_name(&self) -> String {
        format!("f_{}", self.routine.name)
    }

    pub fn definition(&self) -> String {
        let signature = self.routine.family.signature(false);
        let parameters = &signature.parameters;
        let (result, outcome) = match self.result() {
            Some((fortran, _, outcome)) => (Some(fortran), outcome),
            None => (None, "call {}"),
        };
        let names = parameters.iter().map(|p| p.name.clone());
        let names = comma_separated(names.chain(self.on_context.map(|_| "ctx".to_owned())));
        let specific = self.specific_name();
        let mut body: Vec<_> = parameters.iter().map(|p| self.argument(p).dummy).collect();
        body.extend(
            self.on_context
                .map(|_| "type(shmem_ctx_t), intent(in), optional :: ctx".to_owned()),
        );
        body.extend(result.map(|fortran| format!("{fortran} :: answer")));
        body.push("interface".to_owned());
        for routine in [self.routine].into_iter().chain(self.on_context) {
            body.extend(self.interface(routine));
        }
        body.push("end interface".to_owned());
        let call = |routine| outcome.replace("{}", &self.call(routine));
        match self.on_context {
            None => body.push(call(self.routine)),
            Some(on_context) => body.extend([
                "if (present(ctx)) then".to_owned(),
                format!("  {}", call(on_context)),
                "else".to_owned(),
                format!("  {}", call(self.routine)),
                "end if".to_owned(),
            ]),
        }
        if parameters.iter().any(|p| p.name == "indices") {
            body.push("indices(:answer) = indices(:answer) + 1".to_owned());
        }
        let (kind, suffix) = result.map_or(("subroutine", ""), |_| ("function", " result(answer)"));
        format!(
            "\n{}\n{}end {kind}\n",
            continued(&format!("{kind} {specific}({names}){suffix}")),
            lines(body, |line| continued(&format!("  {line}")))
        )
    }

    /// The result's type in Fortran and in C, and the statement that converts a call `{}`.
    fn result(&self) -> Option<(&'static str, &'static str, &'static str)> {
        let same = |kind| (kind, kind, "answer = {}");
        let name = self.name.as_str();
        let is_truth = name.ends_with("_accessible")
            || ["shmem_test", "shmemx_pe_crashed"].contains(&name)
            || name.starts_with("shmem_test_all");
        Some(
            match self.routine.family.signature(false).returns.as_str() {
                "T" => same(self.element),
                "int" if is_truth => ("logical", "integer(c_int)", "answer = {} /= 0"),
                "int" => same("integer(c_int)"),
                "uint64_t" => same("integer(c_int64_t)"),
                "void *" => same("type(c_ptr)"),
                // Indices start from 1, so SIZE_MAX for none becomes 0.
                "size_t" if name.contains("_any") => {
                    ("integer", "integer(c_size_t)", "answer = int({}) + 1")
                }
                "size_t" => ("integer", "integer(c_size_t)", "answer = int({})"),
                void if void.ends_with("void") => return None,
                other => panic!("{name} returns {other}, which has no Fortran type"),
            },
        )
    }

    fn interface(&self, routine: &Routine) -> Vec<String> {
        let parameters = routine.family.signature(routine.context).parameters;
        let names = comma_separated(parameters.iter().map(|p| p.name.clone()));
        let kind = self.result().map_or("subroutine", |_| "function");
        let name = &routine.name;
        let mut text = vec![
            format!("  {kind} c_{name}({names}) bind(C, name='{name}')"),
            "    import".to_owned(),
        ];
        text.extend(
            parameters
                .iter()
                .map(|p| format!("    {} :: {}", self.argument(p).c, p.name)),
        );
        text.extend(
            self.result()
                .map(|(_, c, _)| format!("    {c} :: c_{name}")),
        );
        text.push(format!("  end {kind}"));
        text
    }

    fn call(&self, routine: &Routine) -> String {
        let parameters = routine.family.signature(routine.context).parameters;
        let actuals = comma_separated(parameters.iter().map(|p| self.argument(p).actual));
        format!("c_{}({actuals})", routine.name)
    }

    fn argument(&self, parameter: &Parameter) -> Argument {
        let name = parameter.name.as_str();
        let signature = self.routine.family.signature(false);
        let has = |name: &str| signature.parameters.iter().any(|p| p.name == name);
        let intent = if parameter.c.starts_with("const ") {
            "in"
        } else {
            "inout"
        };
        let passed = |dummy: &str, c: &str, actual: String| Argument {
            dummy: format!("{dummy} :: {name}"),
            c: c.to_owned(),
            actual,
        };
        let value = |kind: &str| {
            passed(
                &format!("{kind}, intent(in)"),
                &format!("{kind}, value"),
                name.into(),
            )
        };
        let widened = |kind: &str| {
            let c = format!("integer({kind}), value");
            passed("integer, intent(in)", &c, format!("int({name}, {kind})"))
        };
        let reference =
            |kind: &str| passed(&format!("{kind}, intent({intent})"), kind, name.into());
        let scalar = |kind: &str| {
            let dummy = format!("{kind}, intent({intent}), target");
            passed(&dummy, "type(c_ptr), value", format!("c_loc({name})"))
        };
        let array = |kind: &str, shape: &str| {
            let count = ["nelems", "npes", "bsize"]
                .into_iter()
                .find(|count| has(count));
            // The length of an untyped element is unknown.
            let count = count.filter(|_| kind != "type(*)").unwrap_or("0");
            passed(
                &format!("{kind}, intent({intent}), target, dimension({shape})"),
                "type(c_ptr), value",
                format!("address('{}', '{name}', {name}, {count})", self.name),
            )
        };
        let handle = |kind: &str, intent: &str, c: &str| {
            passed(
                &format!("type({kind}), intent({intent})"),
                c,
                format!("{name}%handle"),
            )
        };
        match parameter.c.trim_start_matches("const ") {
            "T" => value(self.element),
            "T *" if has("nelems") || has("nblocks") => array(self.element, ".."),
            "T *" => scalar(self.element),
            "void *" if name == "ptr" => value("type(c_ptr)"),
            "void *" => array("type(*)", ".."),
            "int" => value("integer(c_int)"),
            "uint64_t" => value("integer(c_int64_t)"),
            "size_t" if signature.returns == "void *" => value("integer(c_size_t)"),
            "size_t" => widened("c_size_t"),
            "ptrdiff_t" => widened("c_intptr_t"),
            "long" => widened("c_long"),
            "uint64_t *" | "long *" => scalar("integer(c_int64_t)"),
            "size_t *" => array("integer(c_size_t)", ":"),
            "int *" if name == "status" => array("integer(c_int), optional", ":"),
            "int *" if intent == "in" => array("integer(c_int)", ":"),
            "int *" => reference("integer(c_int)"),
            config if config.ends_with("config_t *") => {
                reference(&format!("type({})", config.trim_end_matches(" *")))
            }
            kind @ ("shmem_team_t" | "shmem_ctx_t") => {
                handle(kind, "in", "integer(c_intptr_t), value")
            }
            kind @ ("shmem_team_t *" | "shmem_ctx_t *") => {
                handle(kind.trim_end_matches(" *"), "inout", "integer(c_intptr_t)")
            }
            other => panic!("{} takes {other}, which has no Fortran type", self.name),
        }
    }
}

/// `line`, broken at spaces to fit the width. No string in it has a space.
fn continued(line: &str) -> String {
    match line.get(..WIDTH).and_then(|start| start.rfind(' ')) {
        None => line.to_owned(),
        Some(at) => format!(
            "{} &\n{}",
            &line[..at],
            continued(&format!("     {}", &line[at..]))
        ),
    }
}
