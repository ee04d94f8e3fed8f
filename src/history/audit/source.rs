//! A store under audit: what it lists, and what its refusals mean.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use anyhow::{Result, ensure};

use crate::destination::files::Store;
use crate::model::version::Version;
use crate::remote::{Folder, login, parse_url};
use crate::support::http::{Cause, Fault, HttpRequest};

/// After this many requests in a row have used up their retries, no more are sent.
const MOST_FAILURES: u32 = 4;
/// Asked for to learn how a server answers for a missing file.
const NO_SUCH_FILE: &str = "crossdock-no-such-file";

pub struct AuditedStore<'a> {
    pub store: &'a dyn Store,
    /// Where users download the same files, if that is elsewhere.
    public: Option<&'a Folder>,
    /// The address is not the user's own, so no login is sent.
    anonymous: bool,
    listing: OnceLock<ListedFiles>,
    hides_missing: OnceLock<bool>,
    forbade: AtomicBool,
    served: AtomicBool,
    failures: AtomicU32,
}

#[derive(Default)]
pub struct ListedFiles {
    pub names: BTreeSet<String>,
    /// A file that is not listed is not there. A web page's links promise no such thing.
    pub whole: bool,
}

impl<'a> AuditedStore<'a> {
    pub fn new(store: &'a dyn Store, public: Option<&'a Folder>, anonymous: bool) -> Self {
        let (listing, hides_missing, forbade, served, failures) = Default::default();
        Self { store, public, anonymous, listing, hides_missing, forbade, served, failures }
    }

    /// The files of a flat store, as far as it tells.
    pub fn listing(&self) -> Result<&ListedFiles> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing);
        }
        let listing = match self.store.shared_folder() {
            None => ListedFiles::default(),
            Some(folder) => match folder.list("") {
                Ok(Some(files)) => {
                    self.served.store(true, Relaxed);
                    ListedFiles {
                        names: files.into_iter().map(|file| file.name).collect(),
                        whole: true,
                    }
                }
                Ok(None) => ListedFiles { names: self.links().unwrap_or_default(), whole: false },
                // Public buckets often let anyone read, and nobody list.
                Err(error) if is_forbidden(&error) => ListedFiles::default(),
                Err(error) => return Err(error),
            },
        };
        Ok(self.listing.get_or_init(|| listing))
    }

    /// The files that a web folder's own page links to. Many have no such page.
    fn links(&self) -> Result<BTreeSet<String>> {
        let base = parse_url(&format!("{}/", self.store.place()))?;
        let login = login::basic(&base).filter(|_| !self.anonymous);
        let login = login.map(|value| ("authorization".to_owned(), value));
        let page = HttpRequest::new("GET", base.clone()).headers(&login).send()?.ok()?.text()?;
        let name = |after: &str| {
            let link = base.join(after.split(['"', '\'']).nth(1)?).ok()?;
            let name = link.path().strip_prefix(base.path())?;
            let name = percent_encoding::percent_decode_str(name).decode_utf8().ok()?;
            let is_file = link.origin() == base.origin() && !name.contains('/');
            (is_file && crate::support::files::is_inside(&name)).then(|| name.into_owned())
        };
        Ok(page.split("href=").skip(1).filter_map(name).collect())
    }

    /// Asks about one file. A 403 is a missing file where the server says that of any such file.
    pub fn ask<T>(
        &self,
        folder: &Folder,
        name: &str,
        question: impl FnOnce(&Folder, &str) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        if self.listing.get().is_some_and(|files| files.whole && !files.names.contains(name)) {
            return Ok(None);
        }
        ensure!(
            self.failures.load(Relaxed) < MOST_FAILURES,
            Fault::down("not asked for, since the server stopped answering")
        );
        let answer = question(folder, name);
        match &answer {
            Ok(found) => {
                self.failures.store(0, Relaxed);
                self.served.fetch_or(found.is_some(), Relaxed);
            }
            Err(error) if Fault::is(error, Cause::Down) => {
                self.failures.fetch_add(1, Relaxed);
            }
            Err(error) if is_forbidden(error) && self.hides_missing(folder) => {
                self.forbade.store(true, Relaxed);
                return Ok(None);
            }
            Err(_) => {}
        }
        answer
    }

    fn hides_missing(&self, folder: &Folder) -> bool {
        let is_listed = self.listing.get().is_some_and(|listing| listing.whole);
        let probe = || folder.stat(NO_SUCH_FILE).is_err_and(|error| is_forbidden(&error));
        !is_listed && *self.hides_missing.get_or_init(probe)
    }

    /// Fails if there was nothing but 403s, which may as well mean a refused login.
    pub fn check_login(&self) -> Result<()> {
        let message = format!(
            "{} answered 403 Forbidden to every request: the login is refused, or none of these \
             files is there",
            self.store.place()
        );
        let is_shut = self.forbade.load(Relaxed) && !self.served.load(Relaxed);
        ensure!(!is_shut, Fault { cause: Cause::Refused, status: None, message, wait: None });
        Ok(())
    }

    /// Where a user downloads a file.
    pub fn url(&self, tag: Option<&str>, version: &Version, name: &str) -> Option<String> {
        self.public.map_or_else(|| self.store.url(tag, version, name), |public| public.url(name))
    }
}

/// Unlike a 401, this may be about the file and not the login.
fn is_forbidden(error: &anyhow::Error) -> bool {
    let fault = Fault::of(error).filter(|fault| fault.cause == Cause::Refused);
    fault.is_some_and(|fault| fault.status == Some(403))
}
