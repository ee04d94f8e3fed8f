//! Leads the C compiler, the linker and pkg-config to the libraries of release.lock.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::debian::Sysroot;
use crate::plan::Platform;
use crate::support::process::Invocation;

#[derive(Serialize, Deserialize)]
pub struct LibraryFolders {
    pub root: PathBuf,
    /// The name of the processor's own folders.
    multiarch: String,
    /// PKG_CONFIG_PATH, if release.yaml sets it. The shell's is about this machine.
    own_path: Option<String>,
}

/// Whether a flag names a folder of a system's headers or libraries.
pub fn names_system_folder(flag: &str) -> bool {
    let path = flag.strip_prefix("-I").or(flag.strip_prefix("-L")).map(Path::new);
    path.is_some_and(|path| {
        ["/usr/include", "/usr/lib", "/lib"].iter().any(|it| path.starts_with(it))
    })
}

impl LibraryFolders {
    /// Also sets the variables of `call` that lead there.
    pub fn new(sysroot: &Sysroot, platform: &Platform, call: &mut Invocation) -> Self {
        let multiarch = platform.target.row().map_or("", |row| row.sysroot).replace("i686", "i386");
        let own_path = call.env.get("PKG_CONFIG_PATH").cloned();
        let folders = Self { root: sysroot.dir.clone(), multiarch, own_path };
        call.env.insert("PKG_CONFIG".into(), super::PKG_CONFIG.into());
        call.env.insert("PKG_CONFIG_ALLOW_CROSS".into(), "1".into());
        let bindgen = call.env.entry("BINDGEN_EXTRA_CLANG_ARGS".into()).or_default();
        folders.header_flags().for_each(|flag| {
            *bindgen += &format!(" {}", crate::support::text::shell_quoted(&flag))
        });
        folders
    }

    fn both(&self, folder: &str) -> [PathBuf; 2] {
        [self.root.join(folder).join(&self.multiarch), self.root.join(folder)]
    }

    /// After zig's own, which are those of the oldest glibc.
    fn header_flags(&self) -> impl Iterator<Item = String> {
        self.both("usr/include")
            .into_iter()
            .flat_map(|dir| ["-idirafter".into(), dir.display().to_string()])
    }

    /// Moves the system's folders in `args`, and returns the flags to add.
    pub fn flags(&self, args: &mut [String], links: bool) -> Vec<String> {
        for arg in args.iter_mut().filter(|arg| names_system_folder(arg)) {
            arg.insert_str(2, &self.root.to_string_lossy());
        }
        let mut flags = Vec::from_iter(self.header_flags());
        if links {
            flags.extend(self.both("usr/lib").map(|dir| format!("-L{}", dir.display())));
            // The libraries need a newer glibc than the program is linked against.
            flags.push("-Wl,--allow-shlib-undefined".into());
        }
        flags
    }

    /// libstdc++ and the unwinder that it uses, if both are there.
    pub fn gnu_cxx_runtime(&self) -> Option<[PathBuf; 2]> {
        let find = |name: &str| {
            let folders = ["usr/lib", "lib"].into_iter().flat_map(|folder| self.both(folder));
            folders.map(|dir| dir.join(name)).find(|path| path.is_file())
        };
        Some([find("libstdc++.so.6")?, find("libgcc_s.so.1")?])
    }

    /// What pkg-config is run with. A build script reads the paths that it is told; Go only passes
    /// them on, and would keep them in the program.
    pub fn pkg_config_env(&self, for_cargo: bool) -> Result<[(&str, std::ffi::OsString); 3]> {
        let folders = self.both("usr/lib").into_iter().chain([self.root.join("usr/share")]);
        Ok([
            ("PKG_CONFIG_LIBDIR", std::env::join_paths(folders.map(|dir| dir.join("pkgconfig")))?),
            ("PKG_CONFIG_PATH", self.own_path.clone().unwrap_or_default().into()),
            (
                "PKG_CONFIG_SYSROOT_DIR",
                if for_cargo { self.root.clone().into() } else { "".into() },
            ),
        ])
    }
}
