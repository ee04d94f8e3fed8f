//! `pypi:`, a Python package index. Uploads use its form, and its "simple" pages say what it has.

mod simple;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::DestinationKind;
use super::index::{
    IndexDestination, IndexedFile, IndexedVersion, PackageIndex, Presence, at_origin,
    request_with_login, split_login,
};
use crate::destination::{Action, Destination, Settings, Verb};
use crate::engine::archive::read::each_file;
use crate::model::config::PublishEntry;
use crate::model::current::Standing;
use crate::model::debian::Stanza;
use crate::model::manifest::PackageType;
use crate::model::succession::{Deliverable, DeliverableForm, Succession};
use crate::model::version::{Maturity, Version, pep440, stage};
use crate::remote::{identity, parse_url};
use crate::support::digest::Digest;
use crate::support::http::{HttpRequest, basic, retry};
use crate::support::limit::{DOCUMENT, DOWNLOAD};
use crate::support::process::locked;
use crate::support::secrets::shell_word;
use crate::support::variables::variable;
use crate::support::yaml::At;
use simple::{ListedWheel, PythonVersion};

const PYPI: &str = "https://pypi.org/simple";
const ID_TOKEN: &str = "PYPI_ID_TOKEN";
/// PyPI's tokens for trusted publishers last for 15 minutes.
const MINTED_FOR: Duration = Duration::from_secs(10 * 60);

pub struct PypiKind;

impl DestinationKind for PypiKind {
    fn key(&self) -> &'static str {
        "pypi"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.pypi.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &["token_env", "url", "prereleases"]
    }

    fn takes_files(&self) -> bool {
        false
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        let written = settings.location()?;
        let (upload, login) =
            settings.address.blame(split_login(match &*written.trim().to_lowercase() {
                "pypi" => "https://upload.pypi.org/legacy",
                "testpypi" => "https://test.pypi.org/legacy",
                _ => &written,
            }))?;
        let simple = match (settings.optional(&settings.entry.url)?, &*upload) {
            (Some(url), _) => url.trim_end_matches('/').to_owned(),
            (None, "https://upload.pypi.org/legacy") => PYPI.into(),
            (None, _) => format!("{}/simple", upload.trim_end_matches("/legacy")),
        };
        let token = settings
            .token()?
            .or_else(|| variable(&["PYPI_TOKEN", "TWINE_PASSWORD", "UV_PUBLISH_TOKEN"]));
        let user = variable(&["TWINE_USERNAME"]).unwrap_or("__token__".into());
        let login = login.or(token.map(|token| basic(&format!("{user}:{token}"))));
        let index = Pypi {
            upload: upload + "/",
            simple,
            login,
            is_login_refused: OnceLock::new(),
            minted: Mutex::default(),
            pages: Mutex::default(),
        };
        Ok(Box::new(IndexDestination { index, settings }))
    }

    fn secrets(&self, _: &str) -> &'static [&'static str] {
        &["PYPI_TOKEN"]
    }

    fn github_scope(&self, _: &str) -> Option<&'static str> {
        Some("id-token")
    }
}

struct Pypi {
    upload: String,
    simple: String,
    login: Option<String>,
    /// Set once the index has said that it does not know that login.
    is_login_refused: OnceLock<()>,
    /// A trusted publisher's login, and when it was given.
    minted: Mutex<Option<(Instant, String)>>,
    /// Each package's wheels, until one is uploaded.
    pages: Mutex<BTreeMap<String, Arc<Vec<ListedWheel>>>>,
}

fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

impl Pypi {
    /// The login goes only to the server that takes uploads.
    fn request(&self, method: &'static str, url: &str) -> Result<HttpRequest> {
        let request = request_with_login(method, url, &self.upload, self.login.as_deref())?;
        Ok(request.header("cache-control", "no-cache"))
    }

    fn page_url(&self, package: &str) -> String {
        format!("{}/{}/", self.simple, normalised(package))
    }

    fn wheel_url(&self, package: &str, wheel: &ListedWheel) -> Result<String> {
        Ok(parse_url(&self.page_url(package))?.join(&wheel.href)?.into())
    }

    fn wheels(&self, package: &str) -> Result<Arc<Vec<ListedWheel>>> {
        if let Some(known) = locked(&self.pages).get(package) {
            return Ok(known.clone());
        }
        let ask =
            || self.request("GET", &self.page_url(package))?.header("accept", "text/html").send();
        let page = retry(|| ask()?.found()?.map(|reply| reply.text()).transpose())?;
        let wheels = Arc::new(simple::wheels(&page.unwrap_or_default()));
        locked(&self.pages).insert(package.to_owned(), wheels.clone());
        Ok(wheels)
    }

    /// An index checks the login before the form, so an empty form tries it and uploads nothing.
    fn check_login(&self) -> Result<()> {
        let has_identity = identity::is_at_hand(ID_TOKEN);
        let Some(login) = &self.login else {
            ensure!(
                has_identity,
                "there is no login; set PYPI_TOKEN, or publish from a CI job that the index trusts"
            );
            return Ok(());
        };
        let reply = retry(|| {
            let request = HttpRequest::new("POST", &self.upload).header("authorization", login);
            let form = "--end\r\nContent-Disposition: form-data; name=\":action\"\r\n\r\nfile_upload\r\n--end--\r\n";
            request
                .header("content-type", "multipart/form-data; boundary=end")
                .send_bytes(form.as_bytes())
        })?;
        if matches!(reply.status(), 401 | 403) {
            if !has_identity {
                return Err(reply.error().context("the index refuses this token"));
            }
            self.is_login_refused.get_or_init(|| ());
        }
        Ok(())
    }

    /// Python's versions have no room for a prerelease's own words, nor for more than two numbers.
    fn check_order(&self, IndexedFile { package, version, .. }: &IndexedFile) -> Result<()> {
        let is_squeezed = stage(version)
            .is_some_and(|(stage, numbers)| stage == Maturity::Other || numbers.len() > 2);
        let Some(own) = PythonVersion::parse(&package.version) else { return Ok(()) };
        let wheels = self.wheels(&package.name)?;
        if !is_squeezed || wheels.iter().any(|wheel| wheel.version() == package.version) {
            return Ok(());
        }
        for wheel in wheels.iter().filter(|wheel| !wheel.is_yanked) {
            if let Some(other) = PythonVersion::parse(wheel.version())
                && other.release == own.release
                && !other.is_final()
                && other > own
            {
                bail!(
                    "{version} is {} to pip, which would take the earlier {} for newer; number it \
                     above that, or call it alpha, beta or rc",
                    package.version,
                    wheel.version()
                );
            }
        }
        Ok(())
    }

    fn login(&self) -> Result<String> {
        let mut minted = locked(&self.minted);
        let fresh = minted.as_ref().filter(|it| it.0.elapsed() < MINTED_FOR).map(|it| &it.1);
        let stored = if self.is_login_refused.get().is_some() { None } else { self.login.as_ref() };
        if let Some(login) = stored.or(fresh) {
            return Ok(login.clone());
        }
        let route = |name: &str| at_origin(&self.upload, &format!("/_/oidc/{name}"));
        let audience = || {
            let answer: Value =
                retry(|| HttpRequest::new("GET", route("audience")?).send()?.ok()?.json())?;
            answer["audience"].as_str().map(str::to_owned).context("the index names no audience")
        };
        let claim = json!({"token": identity::token(ID_TOKEN, audience)?});
        let token = identity::secret_in("token", || {
            HttpRequest::new("POST", route("mint-token")?).send_json(&claim)
        });
        let token = token.context(
            "the index does not trust this job; add it as a publisher there, or set PYPI_TOKEN",
        )?;
        Ok(minted.insert((Instant::now(), basic(&format!("__token__:{token}")))).1.clone())
    }
}

impl PackageIndex for Pypi {
    const FORMAT: PackageType = PackageType::Wheel;

    fn url(&self) -> &str {
        &self.upload
    }

    fn presence(&self, IndexedFile { file, package, .. }: &IndexedFile) -> Result<Presence> {
        let wheels = self.wheels(&package.name)?;
        let Some(wheel) = wheels.iter().find(|wheel| wheel.name == file.name) else {
            return Ok(Presence::Missing);
        };
        let digest = match wheel.sha256 {
            Some(digest) => digest,
            None => {
                let url = self.wheel_url(&package.name, wheel)?;
                let body = || anyhow::Ok(self.request("GET", &url)?.send()?.ok()?.download().body);
                retry(|| Ok(Digest::of_reader(DOWNLOAD.guard(body()?))?.0))?
            }
        };
        Ok(if digest == file.sha256 { Presence::Same } else { Presence::Other })
    }

    fn download_probe(&self, file: &IndexedFile) -> Result<Option<HttpRequest>> {
        let package = &file.package.name;
        let wheels = self.wheels(package)?;
        let wheel = wheels.iter().find(|wheel| wheel.name == file.file.name);
        wheel.map(|wheel| self.request("HEAD", &self.wheel_url(package, wheel)?)).transpose()
    }

    fn version(&self, package: &str, version: &Version) -> Result<IndexedVersion> {
        let own = pep440(version);
        let wheels = self.wheels(package)?;
        let mut of_version = wheels.iter().filter(|wheel| wheel.version() == own).peekable();
        if of_version.peek().is_some() {
            return Ok(IndexedVersion::Has(Standing::of(of_version.all(|wheel| wheel.is_yanked))));
        }
        if wheels.is_empty() {
            return Ok(IndexedVersion::LacksAll);
        }
        let lowest = wheels.iter().filter_map(|wheel| PythonVersion::parse(wheel.version())).min();
        let began_later = lowest > PythonVersion::parse(&own);
        Ok(if began_later { IndexedVersion::BeganLater } else { IndexedVersion::Lacks })
    }

    fn check(&self, missing: &[&IndexedFile]) -> Result<()> {
        self.check_login()?;
        missing.iter().try_for_each(|file| self.check_order(file))
    }

    fn log_in(&self, missing: &[&IndexedFile]) -> Result<()> {
        if missing.is_empty() { Ok(()) } else { self.login().map(drop) }
    }

    fn refuses_addition(&self, _: &IndexedFile) -> Result<Option<Action>> {
        Ok(None)
    }

    fn upload(&self, indexed: &IndexedFile) -> Result<()> {
        locked(&self.pages).remove(&indexed.package.name);
        let file = indexed.file;
        let content = indexed.content()?;
        let mut metadata = String::new();
        each_file(indexed.path()?, PackageType::Wheel, |name, _, bytes| {
            if name.ends_with(".dist-info/METADATA") {
                metadata = String::from_utf8(DOCUMENT.read(bytes)?)?;
            }
            Ok(())
        })?;
        let ((head, description), digest) =
            (metadata.split_once("\n\n").unwrap_or((&metadata, "")), file.sha256.to_string());
        let field = |(name, value): (&str, _)| {
            (name.to_lowercase().replace('-', "_").replace("project_url", "project_urls"), value)
        };
        let own = [
            (":action", "file_upload"),
            ("protocol_version", "1"),
            ("filetype", "bdist_wheel"),
            ("pyversion", "py3"),
            ("sha256_digest", &digest),
            ("description", description),
        ];
        // No file holds its own digest.
        let part =
            |name: &str| format!("--{digest}\r\nContent-Disposition: form-data; name=\"{name}\"");
        let fields = own.into_iter().chain(Stanza(head).fields()).map(field);
        let mut start = String::from_iter(
            fields.map(|(name, value)| format!("{}\r\n\r\n{value}\r\n", part(&name))),
        );
        start += &format!(
            "{}; filename=\"{}\"\r\nContent-Type: application/octet-stream\r\n\r\n",
            part("content"),
            file.name
        );
        let end = format!("\r\n--{digest}--\r\n");
        let login = self.login()?;
        retry(|| {
            let request = HttpRequest::new("POST", &self.upload).header("authorization", &login);
            let request =
                request.header("content-type", format!("multipart/form-data; boundary={digest}"));
            let body = || Ok(start.as_bytes().chain(content.send()?).chain(end.as_bytes()));
            request
                .send_stream((start.len() + end.len()) as u64 + content.size, body)?
                .ok()
                .map(drop)
        })
    }

    fn yank(&self, package: &str, version: &Version, undo: bool, _: bool) -> Result<Vec<Action>> {
        let name = format!("{package} {}", pep440(version));
        if self.version(package, version)? == IndexedVersion::Has(Standing::of(!undo)) {
            return Ok(vec![Verb::Keep.on(name)]);
        }
        let verb = if undo { "restore" } else { "yank" };
        let what = format!("{verb} {name}, as a Python index has no API for that");
        Ok(vec![Action::cannot(what, "do it on the project's page there")])
    }

    fn succession(&self, files: &[&IndexedFile]) -> Result<Option<Succession>> {
        let package = files[0].package;
        let wheels = self.wheels(&package.name)?;
        let rank = |text: &str| PythonVersion::parse(text).filter(PythonVersion::is_final);
        let standing = wheels.iter().filter(|wheel| !wheel.is_yanked).map(ListedWheel::version);
        let present = standing.filter(|it| rank(it).is_some()).max_by_key(|it| rank(it));
        let Some(present) = present.filter(|it| rank(it) < rank(&package.version)) else {
            return Ok(None);
        };
        let deliverable = |target| {
            Deliverable::new(DeliverableForm::Package(Self::FORMAT), &package.name, Some(&target))
        };
        let before = wheels.iter().filter(|wheel| wheel.version() == present);
        Ok(Some(Succession {
            version: present.to_owned(),
            before: before
                .flat_map(|wheel| simple::targets(&wheel.name))
                .map(deliverable)
                .collect(),
            after: files
                .iter()
                .flat_map(|it| simple::targets(&it.file.name))
                .map(deliverable)
                .collect(),
        }))
    }

    fn instructions(&self, package: &str) -> String {
        let index = (self.simple != PYPI).then(|| {
            format!(" --index-url {}", shell_word(&crate::support::http::shown(&self.simple)))
        });
        format!("pip install{} {package}", index.unwrap_or_default())
    }
}
