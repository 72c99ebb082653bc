//! The files of one extension, which no other part of the table affects.

use super::{File, declarations, definitions, generics};
use crate::model::{Extension, Routine};

pub fn files(extension: &Extension) -> Vec<File> {
    let (name, routines) = (extension.section.name, extension.section.routines());
    let mut files = vec![File::exports(name, &extension.exported_symbols())];
    if routines.is_empty() {
        return files;
    }
    let mut text = "FARSIDE_BEGIN_C\n".to_owned();
    text += &declarations::prototypes(&routines, |routine| routine.name.clone());
    text += &declarations::prototypes(&routines, Routine::profiling_name);
    text += "FARSIDE_END_C\n";
    let generics = generics::collect(&routines);
    if !generics.is_empty() {
        text += &format!(
            "#if defined __cplusplus\nextern \"C++\" {{\n{}}}\n\
             #elif defined __STDC_VERSION__ && __STDC_VERSION__ >= 201112L\n{}#endif\n",
            generics::overloads(&generics, &routines),
            generics::c11(&generics),
        );
    }
    files.push(File::header(&format!("x/{name}_routines"), &text));
    files.push(File::new(
        format!("c/{name}/routines.c"),
        &definitions::wrappers(&extension.section, &format!("{name}.h")),
    ));
    files
}
