//! Go's linker can't split a program, and Go's users need have no other tool. So the symbols are the
//! program linked once more, with them.

use std::path::Path;

use anyhow::{Result, ensure};
use object::{File, Object, ObjectSection};

use super::{id, set_id};

/// Makes the file at `path`, which is that second link's, the symbols of `program`.
pub fn adapt(program: &Path, path: &Path) -> Result<()> {
    let (program, mut twin) = (fs_err::read(program)?, fs_err::read(path)?);
    let program = File::parse(&*program)?;
    let code = |file: &File| file.section_by_name(".text").map(|it| (it.address(), it.size()));
    ensure!(
        code(&program).is_some() && code(&program) == code(&File::parse(&*twin)?),
        "linked with symbols, the program's code lies elsewhere, so they would mislead; \
         set `strip: false` to keep them in the program"
    );
    id(&program)?.iter().try_for_each(|id| set_id(&mut twin, id))?;
    crate::support::files::write(path, twin)
}
