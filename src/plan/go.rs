//! One `go build` for all the packages of a module that have the same settings.

use std::collections::BTreeMap;

use anyhow::Result;

use super::builds::Order;
use super::{BuildProgram, GoBuild, Libc, Planner, Work, render, render_flags};
use crate::facts::go::GoPackage;
use crate::model::config::{StampEntry, Toolchain};
use crate::model::target::cpu::{go_level, is_above};
use crate::support::digest::Digest;
use crate::support::files::slashed;
use crate::support::process::Invocation;
use crate::support::yaml::At;

impl Planner<'_> {
    pub(super) fn go(&mut self, order: &Order, package: &GoPackage) -> Result<BuildProgram> {
        let platform = order.platform;
        let (call, name) = (self.go_call(order, package)?, package.go_name().to_owned());
        self.state.warnings.extend(doubts(order, &call, &self.scope.facts.env));
        let choices = (order.entry.cgo, &self.stamps(order)?);
        // Go writes each program under its own name for it, so two of one name need two calls.
        for attempt in 0.. {
            let shared = Digest::of_value(&("go", &call, platform.id(), choices, attempt))?;
            if !self.state.calls.contains_key(&shared) {
                let module = slashed(
                    package.module.strip_prefix(&self.scope.facts.top).unwrap_or(&package.module),
                );
                let label = format!("go build {module} for {}", platform.id()).replace("  ", " ");
                let cgo = order.entry.cgo == Some(true);
                let build = GoBuild {
                    stamps: self.stamps(order)?,
                    own_ldflags: render_flags(&order.entry.ldflags, &order.vars)?.join(" "),
                    version: self.scope.identity.version.to_string(),
                    is_cgo_chosen: order.entry.cgo.is_some(),
                    platform: platform.clone(),
                    call: call.clone(),
                    cgo,
                    with_symbols: self.splits(order).then(|| with_symbols(order)),
                    packages: BTreeMap::new(),
                };
                let step = self.add(label, Some(&platform.serves), Vec::new(), Work::Go(build));
                self.state.calls.insert(shared, step);
            }
            let step = self.state.calls[&shared];
            if let Work::Go(build) = &mut self.state.steps[step].work
                && *build
                    .packages
                    .entry(name.clone())
                    .or_insert_with(|| package.import_path.clone())
                    == package.import_path
            {
                return Ok(BuildProgram { step, name });
            }
        }
        unreachable!("a new call has room")
    }

    /// The text of each variable under `stamp`.
    pub(super) fn stamps(&self, order: &Order) -> Result<BTreeMap<String, String>> {
        let mut stamps = BTreeMap::new();
        for entry in &order.entry.stamp {
            let mut add = |variable: &str, text: String| {
                let variable = entry.blame(order.vars.render(variable))?;
                let is_variable =
                    variable.rsplit('/').next().is_some_and(|last| last.contains('.'));
                if !is_variable || variable.contains([' ', '=', '"', '\'']) {
                    return Err(entry.error(
                        "a stamp is a variable's full name, like main.version, or a map that gives \
                         each its text, like {example.com/acme/core.Version: \"v{{ version }}\"}",
                    ));
                }
                if quoted(&text).is_none() {
                    return Err(entry.error(format_args!(
                        "Go's linker can't be given the text of {variable}, which has a space and both \
                         kinds of quotes; leave one kind out"
                    )));
                }
                stamps.insert(variable, text);
                Ok(())
            };
            match &entry.value {
                StampEntry::Version(variable) => {
                    add(variable, self.scope.identity.version.to_string())?
                }
                StampEntry::Texts(texts) => {
                    for (variable, text) in texts {
                        add(variable, render(text, &order.vars)?)?;
                    }
                }
            }
        }
        Ok(stamps)
    }

    fn go_call(&self, order: &Order, package: &GoPackage) -> Result<Invocation> {
        let Order { platform, entry, vars, .. } = order;
        let (target, cgo) = (&platform.target, entry.cgo == Some(true));
        let mut call = Invocation { dir: package.module.clone(), ..self.call(order, vars)? };
        if call.env.get("CGO_ENABLED").is_some_and(|value| (value == "1") != cgo) {
            return Err(entry.error("set `cgo: true` or `cgo: false` in place of CGO_ENABLED"));
        }
        call.env.insert("CGO_ENABLED".into(), u8::from(cgo).to_string());
        call.env.insert("GOOS".into(), target.os().into());
        call.env.extend(platform.goarch.clone().map(|arch| ("GOARCH".into(), arch)));
        // Said outright, since `go env -w` and some distributions' Go have other defaults.
        if let Some((name, lowest)) =
            platform.goarch.as_ref().and_then(|arch| go_level(target, arch))
        {
            let outer = self.scope.facts.env.get(name).filter(|_| !call.env.contains_key(name));
            // An ARM target's own name says its level.
            let outer = outer.filter(|_| target.arm_version().is_none());
            if let Some(level) = outer.filter(|level| is_above(level, &lowest, target)) {
                return Err(entry.error(format_args!(
                    "{name}={level}, from the environment, makes programs that crash on older {target} machines\n\
                     unset it, or if it is meant, add `env: {{{name}: \"{level}\"}}` here"
                )));
            }
            call.env.entry(name.into()).or_insert(lowest);
        }
        if cgo && platform.is_msvc() {
            return Err(platform.place.error(format_args!(
                "cgo can't use MSVC; build `{}` without `cgo` on {target}",
                order.name
            )));
        }
        if cgo {
            self.check_host(platform)?;
        }
        if links_with_zig(order) && platform.zig.is_none() {
            return Err(platform
                .place
                .error(format_args!("cgo needs zig's name for {target}; add `zig: ARCH-OS-ABI`")));
        }

        let mut ldflags = own_ldflags(order);
        ldflags.extend(render_flags(&entry.ldflags, vars)?);
        for (variable, text) in self.stamps(order)? {
            ldflags.extend(quoted(&format!("{variable}={text}")).map(|set| format!("-X {set}")));
        }
        if let Some(flag) =
            entry.flags.iter().find(|flag| flag.trim_start_matches('-').starts_with("ldflags"))
        {
            return Err(flag.error("move these to `ldflags`; here they would undo the stamp"));
        }
        let tags = render_flags(&entry.tags, vars)?.join(",").replace(' ', ",");
        let sets_tags =
            |flag: &&At<String>| flag.trim_start_matches('-').split('=').next() == Some("tags");
        if let Some(flag) = entry.flags.iter().find(sets_tags).filter(|_| !tags.is_empty()) {
            return Err(flag.error("move these to `tags`; here they would replace those"));
        }
        call.argv = vec![
            "-trimpath".into(),
            "-buildvcs=false".into(),
            format!("-ldflags={}", ldflags.join(" ")),
        ];
        call.argv.extend((!tags.is_empty()).then(|| format!("-tags={tags}")));
        call.argv.extend(render_flags(&entry.flags, vars)?);
        Ok(call)
    }
}

/// One word of `-ldflags`. Go has no escapes there, so None if no quotes will do.
fn quoted(word: &str) -> Option<String> {
    if !word.contains([' ', '\t', '\n', '\r']) {
        return Some(word.to_owned());
    }
    let quote = ['\'', '"'].into_iter().find(|quote| !word.contains(*quote))?;
    Some(format!("{quote}{word}{quote}"))
}

fn links_with_zig(order: &Order) -> bool {
    order.entry.cgo == Some(true) && order.platform.toolchain == Toolchain::Zig
}

/// The linker's flags that come before the entry's.
fn own_ldflags(order: &Order) -> Vec<String> {
    let (strips, zig) = (order.entry.strip != Some(false), links_with_zig(order));
    let mut flags = match (strips, order.platform.target.os()) {
        (true, _) => vec!["-s -w"],
        // For debug information Go would run this machine's `dsymutil` and `strip`.
        (false, "darwin") if zig => vec!["-w"],
        (false, _) => Vec::new(),
    };
    // Where only Go's own packages use C, Go links by itself, and expects a shared C library.
    flags.extend((zig && order.platform.libc == Libc::Musl).then_some("-linkmode=external"));
    flags.into_iter().map(String::from).collect()
}

/// Undoes any `-s` and `-w` before it.
fn with_symbols(order: &Order) -> String {
    let has_dwarf = !links_with_zig(order) || order.platform.target.os() != "darwin";
    format!(" -s=false -w={} -compressdwarf=false", !has_dwarf)
}

/// Warnings of settings that won't do what they seem to.
fn doubts(order: &Order, call: &Invocation, shell: &BTreeMap<String, String>) -> Vec<String> {
    let (platform, mut doubts) = (order.platform, Vec::new());
    let has = |text: &str| call.argv.iter().any(|arg| arg.contains(text));
    let goflags = call.env.get("GOFLAGS").or(shell.get("GOFLAGS")).map_or("", String::as_str);
    for (flag, key, is_replaced) in [
        ("-ldflags", "ldflags", has("-ldflags=")),
        ("-tags", "tags", has("-tags=")),
        ("-buildvcs=true", "flags", !has("-buildvcs=true")),
    ] {
        if goflags.contains(flag) && is_replaced {
            doubts.push(format!(
                "the {flag} in GOFLAGS has no effect; move it to the entry's `{key}`"
            ));
        }
    }
    if links_with_zig(order) && has("-static") {
        doubts.extend(platform.static_glibc_warning());
    }
    if platform.libc == Libc::Musl && order.entry.cgo != Some(true) && has("-buildmode=pie") {
        doubts.push("Go's own PIE needs glibc's loader; for musl, add `cgo: true`".into());
    }
    doubts
}
