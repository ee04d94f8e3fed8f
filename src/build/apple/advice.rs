//! A short error for a darwin build that failed for want of what only Apple has.

use anyhow::anyhow;

use super::headers;
use crate::model::target::Target;
use crate::model::target::apple::Library;

/// Starts each line that the linker has for the user, among all that the compiler prints.
pub const SAYS: &str = "crossdock: ";
/// Starts the line that follows a failure of the C compiler, and that ends in a Cargo package's name.
pub const C_OF_PACKAGE: &str = "crossdock could not compile this C for ";

/// The system's headers, of which zig has only the commoner.
const SYSTEM_HEADERS: &str = "sys/ mach/ mach-o/ net/ netinet/ netinet6/ bsm/ libkern/ os/ objc/ xpc/ \
                              dispatch/ security/ CommonCrypto/ compression.h dns_sd.h notify.h resolv.h sandbox.h";

/// `origin` says how a package comes into the build, if it can.
pub fn advice(
    output: &str,
    target: &Target,
    origin: impl FnOnce(&str) -> Option<String>,
) -> Option<anyhow::Error> {
    if target.os() != "darwin" {
        return None;
    }
    let own = output.lines().filter_map(|line| Some(line.split_once(SAYS)?.1));
    let own = Vec::from_iter(own);
    if output.contains("error: undefined symbol") && !own.is_empty() {
        return Some(anyhow!(own.join("\n")));
    }
    if let Some(name) = quoted(output, "unable to find framework '", '\'') {
        return Some(anyhow!(
            "{name} is not one of the frameworks that crossdock knows macOS to have\nif it is Apple's, add to release.yaml\n  \
             apple_symbols: {{/System/Library/Frameworks/{name}.framework/Versions/A/{name}: [ITS SYMBOLS]}}\n\
             with its path on a Mac, or set the target's `sdk`"
        ));
    }
    if let Some(name) = quoted(output, "unable to find dynamic system library '", '\'') {
        return Some(anyhow!(
            "lib{name} was not built for darwin, and is not one of the libraries that crossdock knows macOS to have\n\
             build it with the program, as a crate's `vendored` or `bundled` feature does; or if it is Apple's, add to release.yaml\n  \
             apple_symbols: {{/usr/lib/lib{name}.dylib: [ITS SYMBOLS]}}"
        ));
    }
    let what = output.lines().find_map(needed)?;
    // A script may try the compiler on files of its own, so the last failure is the one that counts.
    let crate_name =
        output.lines().rev().find_map(|line| Some(line.split_once(C_OF_PACKAGE)?.1.trim()));
    let go_package = output.lines().find_map(|line| line.strip_prefix("# "));
    let package = crate_name.or(go_package);
    let origin = package.and_then(origin).map(|text| format!("\n{text}"));
    Some(anyhow!(
        "{} needs {what}, which only Apple's SDK has{}\n\
         leave it out with `overrides` for darwin, build darwin on a Mac with `toolchain: host`, \
         or set SDKROOT or the target's `sdk` to a MacOSX.sdk folder",
        package.unwrap_or("this program"),
        origin.unwrap_or_default()
    ))
}

/// What a line of the C compiler's says that it lacks, if that is Apple's.
fn needed(line: &str) -> Option<String> {
    if let Some(header) =
        quoted(line, "error: '", '\'').filter(|_| line.contains("' file not found"))
    {
        let framework = header.split_once('/').and_then(|(folder, _)| Library::named(folder));
        let is_apples = framework.is_some_and(|library| header.starts_with(library.name))
            || SYSTEM_HEADERS.split(' ').any(|start| header.starts_with(start));
        return is_apples.then(|| format!("<{header}>"));
    }
    // A stand-in was found, and lacks this name.
    let name = ["undeclared ", "unknown type name", "implicit declaration"]
        .iter()
        .find_map(|words| quoted(line.split_once("error: ")?.1.split_once(words)?.1, "'", '\''))?;
    let header = headers::of_framework(Library::by_prefix(name)?.name)?;
    Some(format!("{name}, from the whole of <{header}>"))
}

fn quoted<'a>(text: &'a str, before: &str, after: char) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}
