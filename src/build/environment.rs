//! Which variables reach a build.
//!
//! A variable that can change a program is in the program's key, and the rest are withheld, so a
//! run's id or a runner's name changes nothing. There are three ways to get through:
//!
//! - a *setting* of the compilers, or of release.yaml, is always in the key;
//! - a variable for *access*, which says where tools and caches are or lets them fetch, is in the
//!   key only if the project's own code names it;
//! - any other gets through, and into the key, only if the build's code names it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::engine::cache::{Checkout, Input, Inputs};
use crate::engine::run::Context;
use crate::support::process::Invocation;
use crate::support::secrets::{is_secret, sealed};
use crate::support::variables::{environment, variable};

/// Each list has names with spaces between them. A `*` at either end stands for anything.
pub const C: &str = "CC CXX CPP AR AS LD NM RANLIB STRIP CC_* CXX_* AR_* RANLIB_* HOST_CC HOST_CXX \
    HOST_AR TARGET_CC TARGET_CXX TARGET_AR *CFLAGS* *CXXFLAGS* *CPPFLAGS* *LDFLAGS* CPATH \
    *_INCLUDE_PATH LIBRARY_PATH LD_RUN_PATH COMPILER_PATH GCC_EXEC_PREFIX *PKG_CONFIG* SDKROOT \
    DEVELOPER_DIR *_DEPLOYMENT_TARGET NIX_* INCLUDE LIB LIBPATH VC* VSCMD_* VSINSTALLDIR \
    VISUALSTUDIO* WINDOWSSDK* UCRT*";
pub const RUST: &str = "CARGO_* RUSTC RUSTC_* RUSTFLAGS CMAKE* *_CMAKE* BINDGEN_* LIBCLANG_* CLANG_* \
    *OPENSSL_* PROTOC PROTOC_* PERL* AWS_LC_*";
pub const GO: &str = "GO* CGO_*";
/// Of the other tools that commands are likely to run.
pub const OTHERS: &str = "LANG LANGUAGE LC_* TZ NODE_* NPM_* YARN_* PNPM_* BUN_* DENO_* PYTHON* JAVA* \
    GRADLE_* MAVEN_* DOTNET_* RUBY* GEM_* BUNDLE_* ZIG_* MAKEFLAGS";

const ACCESS: &str = "PATH PWD HOME TMPDIR TMP TEMP CI XDG_* *_PROXY SSL_CERT_* *_CERT *_CERT_FILE *_CA_* \
    *CAINFO* NETRC SSH_* GIT_SSH* GIT_SSL* GIT_CONFIG* GIT_EXEC_PATH GIT_TERMINAL_PROMPT GCM_* \
    LD_LIBRARY_PATH DYLD_* DBUS_* GPG_* GNUPGHOME DOCKER_* AWS_* AZURE_* GOOGLE_* ACTIONS_* \
    SCCACHE_* CCACHE_* ASDF_* MISE_* PYENV_* NVM_* RBENV_* GOENV* CONDA_* VIRTUAL_ENV PIP_* UV_* \
    COREPACK_* RUSTUP_* RUST_BACKTRACE RUST_MIN_STACK RUST_RECURSION_COUNT CARGO_HOME \
    CARGO_REGISTR* CARGO_HTTP_* CARGO_NET_* CARGO_TERM_* CARGO_CACHE_* CARGO_LOG CARGO_MAKEFLAGS \
    CARGO_BUILD_JOBS CARGO_TARGET_DIR CARGO_BUILD_TARGET_DIR CARGO_BUILD_BUILD_DIR CARGO_INSTALL_* \
    GOROOT* GOPATH GOBIN GOCACHE* GOMODCACHE GOTMPDIR GOTOOLDIR GOPROXY GOSUMDB GOPRIVATE GONO* \
    GOINSECURE GOAUTH GOVCS GOTELEMETRY* GOTOOLCHAIN GOMAXPROCS GOGC GOMEMLIMIT GOMOD GORELEASER_* \
    OS SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT USERPROFILE HOMEDRIVE HOMEPATH APPDATA \
    LOCALAPPDATA ALLUSERSPROFILE PROGRAM* COMMONPROGRAM* PROCESSOR_* NUMBER_OF_PROCESSORS \
    PSMODULEPATH MSYSTEM SHELL TERM* COLORTERM NO_COLOR CLICOLOR* FORCE_COLOR COLUMNS LINES";

fn is_among(list: &str, name: &str) -> bool {
    let name = name.to_uppercase();
    list.split(' ').any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(_), Some(_)) => name.contains(pattern.trim_matches('*')),
        (Some(end), None) => name.ends_with(end),
        (None, Some(start)) => name.starts_with(start),
        (None, None) => name == pattern,
    })
}

pub fn is_for_access(name: &str) -> bool {
    (is_among(ACCESS, name) && !is_among("AWS_LC_*", name)) || is_secret(name)
}

/// Whether a variable that release.yaml sets may be meant for the program.
pub fn is_chosen(name: &str) -> bool {
    !is_among("PATH *_PROXY GOPROXY", name)
}

/// Whether a user's command may put the variable into its result.
pub fn may_count(name: &str) -> bool {
    is_secret(name) || !(is_for_access(name) || is_among("OLDPWD SHLVL", name))
}

/// Those of the shell's, each with its value sealed.
pub fn sealed_variables() -> BTreeMap<String, String> {
    let variables = environment().filter(|(name, _)| may_count(name));
    variables.map(|(name, value)| (name, sealed(&value).to_string())).collect()
}

/// The words in capitals of the files among `inputs` that git doesn't ignore. Any may be a variable that
/// a tool has used, or found unset, as in a script that reads `process.env.SENTRY_DSN`.
pub fn names_in_files(inputs: &Inputs, checkout: &Checkout) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for input in inputs {
        let Input::Path(name) = input else { continue };
        let path = checkout.cache.places.path(name);
        if !checkout.is_ignored(&path) && is_small(&path) {
            names.extend(names_in_text(&std::fs::read_to_string(path).unwrap_or_default()));
        }
    }
    names
}

pub fn names_in_text(text: &str) -> impl Iterator<Item = String> {
    let is_in_capitals = |word: &&str| {
        word.starts_with(|c: char| c.is_ascii_uppercase())
            && !word.contains(|c: char| c.is_ascii_lowercase())
    };
    words(text).filter(is_in_capitals).map(String::from)
}

/// Whether a file is to be searched for the names of variables.
pub fn is_small(path: &Path) -> bool {
    const LARGEST_SCRIPT: u64 = 1 << 20;
    path.metadata().is_ok_and(|it| it.len() <= LARGEST_SCRIPT)
}

pub fn is_setting(name: &str) -> bool {
    [C, RUST, GO, OTHERS].iter().any(|list| is_among(list, name))
}

/// The variables of one build.
pub struct Environment {
    /// The shell's, under the build's own.
    pub all: BTreeMap<String, String>,
    /// The shell's settings.
    pub settings: BTreeMap<String, String>,
    /// The shell's variables that get through only if they are named.
    others: BTreeSet<String>,
}

impl Environment {
    /// `lists` name the settings of the tools that `call` runs.
    pub fn new(call: &Invocation, lists: &[&str]) -> Self {
        let (mut settings, mut others) = (BTreeMap::new(), BTreeSet::new());
        for (name, value) in environment().filter(|(name, _)| !is_for_access(name)) {
            if lists.iter().any(|list| is_among(list, &name)) {
                settings.insert(name, value);
            } else if !call.env.contains_key(&name) {
                others.insert(name);
            }
        }
        Self { all: environment().chain(call.env.clone()).collect(), settings, others }
    }

    /// Those that a build doesn't get, if its code has these names.
    pub fn withheld(&self, named: &BTreeSet<String>) -> BTreeSet<String> {
        self.others.difference(named).cloned().collect()
    }
}

/// Has git tell a build that the tree is clean if it is, though dist/ may not be ignored.
pub fn overlook_own_files(call: &mut Invocation, context: &Context) {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    if context.checkout.facts.git.as_ref().is_some_and(|git| git.change.is_none()) {
        let outer = call.env.get(COUNT).cloned().or(variable(&[COUNT]));
        let next: usize = outer.and_then(|count| count.parse().ok()).unwrap_or(0);
        call.env.insert(format!("GIT_CONFIG_KEY_{next}"), "status.showUntrackedFiles".into());
        call.env.insert(format!("GIT_CONFIG_VALUE_{next}"), "no".into());
        call.env.insert(COUNT.into(), (next + 1).to_string());
    }
}

/// The words of a text that could be variables' names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| word.len() > 1)
}
