//! What each program of a `go build` reads, from `go list`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::headers::{self, CompilerFlags};
use super::package::ListedPackage;
use super::run::GoRun;
use crate::build::c_flags::Flags;
use crate::build::shim;
use crate::engine::cache::{Input, Inputs};
use crate::support::files::{self, normalize};
use crate::support::process::Invocation;

const FIELDS: &str = "-json=ImportPath,Imports,Dir,Standard,Module,EmbedPatterns,EmbedFiles,GoFiles,\
    CgoFiles,IgnoredGoFiles,IgnoredOtherFiles,CFiles,CXXFiles,MFiles,HFiles,FFiles,SFiles,SwigFiles,\
    SwigCXXFiles,SysoFiles,CgoCFLAGS,CgoCPPFLAGS,CgoCXXFLAGS,CgoLDFLAGS,CgoPkgConfig";
/// A new file with one of these endings joins its package.
const SOURCES: &str = "*.{go,c,cc,cpp,cxx,m,h,hh,hpp,hxx,f,F,for,f90,s,S,sx,swig,swigcxx,syso}";

/// What a package, or a program, is made from.
#[derive(Clone, Default)]
pub struct Reads {
    pub inputs: Inputs,
    /// Those that its C reads, and Go's own cache knows nothing of.
    pub c_inputs: Inputs,
    /// What pkg-config answered, of which that cache knows nothing either.
    pub pkg_config_flags: Vec<String>,
    /// The same for Go's assembly, by the package that has it.
    pub assembly_inputs: BTreeMap<String, Inputs>,
    /// Why that is not the whole story, so that Go must be asked every time.
    pub incomplete: Option<String>,
}

pub struct GoList {
    pub packages: BTreeMap<String, ListedPackage>,
    reads: BTreeMap<String, Reads>,
    common: Reads,
}

impl GoList {
    /// A program's main package, and all that it imports.
    pub fn closure<'a>(&'a self, main: &'a String) -> Vec<&'a ListedPackage> {
        let (mut pending, mut found) = (vec![main], BTreeMap::new());
        while let Some(path) = pending.pop() {
            let package = self.packages.get(path);
            if let Some(package) = package.filter(|it| found.insert(path, *it).is_none()) {
                pending.extend(package.list("Imports"));
            }
        }
        found.into_values().collect()
    }
}

impl GoRun<'_> {
    pub(super) fn list(&self, programs: &[&String]) -> Result<GoList> {
        let (packages, reads) = Default::default();
        let mut listing = GoList { packages, reads, common: self.common_reads()? };
        let json = self.command(&["list", "-e", "-deps", FIELDS], programs).read()?;
        for package in serde_json::Deserializer::from_str(&json).into_iter() {
            let package: ListedPackage = package?;
            if !package.standard && package.dir.is_absolute() {
                listing.reads.insert(package.import_path.clone(), self.package_reads(&package));
            }
            listing.packages.insert(package.import_path.clone(), package);
        }
        Ok(listing)
    }

    pub(super) fn program_reads(&self, listing: &GoList, name: &String) -> Reads {
        let main = &self.build.packages[name];
        let mut all = listing.common.clone();
        for reads in
            listing.closure(main).iter().filter_map(|it| listing.reads.get(&it.import_path))
        {
            all.inputs.extend(reads.inputs.iter().cloned());
            all.c_inputs.extend(reads.c_inputs.iter().cloned());
            all.pkg_config_flags.extend(reads.pkg_config_flags.iter().cloned());
            all.assembly_inputs.extend(reads.assembly_inputs.clone());
            all.incomplete = all.incomplete.or(reads.incomplete.clone());
        }
        let profile = listing.packages.get(main).map(|main| main.dir.join("default.pgo"));
        all.inputs.extend(profile.and_then(|path| self.context.checkout.source(&path)));
        all.inputs
            .extend(all.c_inputs.iter().chain(all.assembly_inputs.values().flatten()).cloned());
        all
    }

    /// The value of one of Go's settings, which the call may override.
    pub(super) fn setting(&self, name: &str) -> &str {
        self.call.env.get(name).map_or(self.go.setting(name), String::as_str)
    }

    /// Whether go.sum, or a toolchain's version, stands for the file.
    fn is_pinned(&self, path: &Path) -> bool {
        self.pinned.iter().any(|dir| path.starts_with(dir))
    }

    fn common_reads(&self) -> Result<Reads> {
        let checkout = self.context.checkout;
        let call = &self.call;
        let mut reads = Reads::default();
        let flags = self.setting("GOFLAGS").split(' ').chain(call.argv.iter().map(String::as_str));
        let flags = Vec::from_iter(flags);
        let has =
            |name: &str| flags.iter().any(|flag| flag.trim_start_matches('-').starts_with(name));
        if ["overlay", "toolexec", "modfile"].into_iter().any(has) {
            reads.incomplete = Some("its flags name a file".into());
            let why = "Go's flags name a file".into();
            reads.inputs.extend([Input::Everything, Input::Unwatched(why)]);
        }
        let mut named = Flags::default();
        let paths = ["-pgo=", "-extldflags"]
            .map(|name| flags.iter().filter_map(move |it| it.split_once(name)));
        let values = paths.into_iter().flatten().filter_map(|(_, rest)| rest.split(" -X").next());
        named.add(values.flat_map(|value| value.split([' ', '"', '\''])), &call.dir);
        reads.inputs.extend(named.inputs(checkout, |path| self.is_pinned(path)));
        if self.build.asks_git() {
            reads.inputs.insert(Input::Commit);
        }

        let mut files =
            Vec::from_iter(["go.mod", "go.sum", "vendor/modules.txt"].map(|it| call.dir.join(it)));
        let workspace = Path::new(self.go.setting("GOWORK"));
        if workspace.is_absolute() {
            // Every module of a workspace has a say in which versions are used.
            let argv = ["go", "list", "-m", "-f={{.GoMod}}"].map(String::from).to_vec();
            files.extend(Invocation { argv, ..call.clone() }.read()?.lines().map(PathBuf::from));
            files.extend([workspace.to_owned(), workspace.with_file_name("vendor/modules.txt")]);
        }
        reads.inputs.extend(files.iter().filter_map(|path| checkout.source(path)));
        Ok(reads)
    }

    fn package_reads(&self, package: &ListedPackage) -> Reads {
        let checkout = self.context.checkout;
        let dir = &package.dir;
        let mut reads = Reads::default();
        if package.count("CgoFiles") > 0 {
            self.add_c(package, &mut reads);
        } else if package.count("SFiles") > 0 && !self.is_pinned(dir) {
            let inputs = self.beyond(package, headers::assemblers(package));
            if !inputs.is_empty() {
                reads.assembly_inputs.insert(package.import_path.clone(), inputs);
            }
        }
        if !self.is_pinned(dir) {
            let go_mod = package.module.as_ref().and_then(|module| module.go_mod.clone());
            let files = package.files(|_| true).chain(go_mod);
            reads.inputs.extend(files.filter_map(|path| checkout.source(&path)));
            let embedded = package.list("EmbedPatterns").map(|it| it.trim_start_matches("all:"));
            let name = checkout.cache.places.name(dir);
            reads
                .inputs
                .extend(embedded.chain([SOURCES]).map(|it| Input::Names(name.clone(), it.into())));
        }
        reads
    }

    fn add_c(&self, package: &ListedPackage, reads: &mut Reads) {
        let checkout = self.context.checkout;
        let dir = &package.dir;
        let flags_of = |kind: &str| {
            let mut flags = shlex::split(self.setting(&format!("CGO_{kind}"))).unwrap_or_default();
            flags.extend(package.list(&format!("Cgo{kind}")).cloned());
            flags
        };
        let ask_pkg_config = |question: &str| {
            let mut argv = vec![self.setting("PKG_CONFIG").to_owned(), question.into()];
            argv.extend(package.list("CgoPkgConfig").cloned());
            let said = Invocation { argv, dir: dir.clone(), ..self.call.clone() }.read();
            said.ok().and_then(|said| shlex::split(&said)).unwrap_or_default()
        };
        let mut preprocessor = flags_of("CPPFLAGS");
        let mut linker = flags_of("LDFLAGS");
        // With libraries from release.lock, the system's folders are theirs.
        let is_locked = self.call.env.get("PKG_CONFIG").is_some_and(|it| it == shim::PKG_CONFIG);
        if package.count("CgoPkgConfig") > 0 {
            let compiler_flags = ask_pkg_config("--cflags");
            let linker_flags = ask_pkg_config("--libs");
            reads.pkg_config_flags = [compiler_flags.clone(), linker_flags.clone()].concat();
            preprocessor.extend(compiler_flags);
            linker.extend(linker_flags);
            for folder in ask_pkg_config("--variable=pcfiledir") {
                let modules = package.list("CgoPkgConfig");
                let files = modules.map(|module| dir.join(&folder).join(format!("{module}.pc")));
                let files = files.filter(|file| file.is_file());
                reads.inputs.extend(files.filter_map(|file| checkout.source_or_machines(&file)));
            }
            if !is_locked || self.call.env.contains_key("PKG_CONFIG_PATH") {
                reads.incomplete = Some(format!("{} asks pkg-config", package.import_path));
            }
        }
        let flags = CompilerFlags {
            c: [preprocessor.clone(), flags_of("CFLAGS")].concat(),
            cxx: [preprocessor, flags_of("CXXFLAGS")].concat(),
        };
        let mut named = Flags::default();
        let words = [&flags.c, &flags.cxx, &linker].into_iter().flatten().map(String::as_str);
        named.add(words.filter(|flag| !is_locked || !shim::names_system_folder(flag)), dir);
        reads.inputs.extend(named.inputs(checkout, |path| self.is_pinned(path)));
        // go.sum stands for a module's own files, but flags may lead it to others.
        let mut reached = named.header_dirs.iter().chain(&named.files).chain([dir]);
        let has_search_path = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"]
            .iter()
            .any(|name| self.environment.contains_key(*name));
        if reached.all(|path| self.is_pinned(path)) && !has_search_path {
            return;
        }
        reads.c_inputs = match self.c_headers(package, &flags) {
            Ok(headers) => self.header_inputs(package, headers, &named.header_dirs),
            Err(_) => {
                let why =
                    format!("the C compiler can't say all that {} reads", package.plain_path());
                [Input::Everything, Input::Unwatched(why)].into()
            }
        };
        // A new header may come before one that is included now.
        reads.inputs.insert(Input::ListedNames);
    }

    /// C may ask whether a header is there and then not include it, and a header that a hook begins to
    /// make may come before one that is included now.
    fn header_inputs(
        &self,
        package: &ListedPackage,
        headers: BTreeSet<PathBuf>,
        dirs: &[PathBuf],
    ) -> Inputs {
        let places = &self.context.cache.places;
        let is_projects = |path: &PathBuf| path.starts_with(&places.top) && !self.is_pinned(path);
        let searched = Vec::from_iter(dirs.iter().chain([&package.dir]).map(|dir| normalize(dir)));
        let at_each = |name: &Path| Vec::from_iter(searched.iter().map(|dir| dir.join(name)));

        let mut probed = Vec::new();
        for header in headers.iter().map(|header| normalize(header)) {
            let names = searched.iter().filter_map(|dir| header.strip_prefix(dir).ok());
            probed.extend(names.flat_map(at_each).filter(|rival| !rival.exists()));
        }
        let files = package.files(|field| !field.starts_with("Embed")).chain(headers.clone());
        let mut asks = false;
        for file in files.filter(is_projects) {
            asks |= files::holds(&file, b"__has_include").unwrap_or(true);
            for name in headers::asked_about(&file) {
                probed.extend(at_each(&name).into_iter().chain([file.with_file_name(&name)]));
            }
        }

        let mut inputs = self.beyond(package, headers);
        let probed = probed.iter().map(|path| normalize(path)).filter(is_projects);
        inputs.extend(probed.map(|path| Input::Presence(places.name(&path))));
        // The name may come from a macro.
        if asks {
            inputs.insert(Input::ListedNames);
            let dirs = dirs.iter().map(|dir| normalize(dir)).filter(is_projects);
            inputs.extend(dirs.map(|dir| Input::Entries(places.name(&dir))));
        }
        inputs
    }

    /// The inputs for those of `headers` that Go does not list for the package.
    fn beyond(&self, package: &ListedPackage, headers: BTreeSet<PathBuf>) -> Inputs {
        let own = BTreeSet::from_iter(package.files(|field| !field.starts_with("Ignored")));
        let is_other = |path: &&PathBuf| !own.contains(&normalize(path)) && !self.is_pinned(path);
        let others = headers.iter().filter(is_other);
        others.filter_map(|path| self.context.checkout.source_or_machines(path)).collect()
    }
}
