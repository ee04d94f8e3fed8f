//! Takes a finished program from a path or a URL, or out of an archive at either.

use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::{Built, Programs};
use crate::engine::archive::read;
use crate::engine::cache::{Blob, Record};
use crate::engine::run::Context;
use crate::model::manifest::Format;
use crate::plan::{Prebuilt, PrebuiltSource};
use crate::support::digest::Digest;
use crate::support::files::shown;
use crate::support::http::{self, HttpRequest, retry};
use crate::support::limit::DOWNLOAD;
use crate::support::pattern::glob;

pub fn run(context: &Context, prebuilt: &Prebuilt) -> Result<Programs> {
    let source = match &prebuilt.source {
        PrebuiltSource::Path(path) => {
            let blob = match prebuilt.sha256 {
                Some(_) => context.cache.blob(path)?,
                None => context.checkout.take(path)?,
            };
            check_pin(&shown(path), blob.digest, prebuilt.sha256)?;
            blob
        }
        PrebuiltSource::Url(url) => {
            let pin = prebuilt.sha256.context("a URL needs a sha256")?;
            context.cache.by_digest(pin, |path| download(url, pin, path))?
        }
    };
    let blob = match &prebuilt.extract {
        None => source,
        Some((format, inner)) => {
            let key = context
                .cache
                .key()
                .with("the archive", &source.digest)?
                .with("`extract`", inner)?;
            let mut blob = context.cached(key, |key| {
                let blob = extract(&source.path, *format, inner, &prebuilt.output)?;
                let blob = context.cache.take(&blob.path)?;
                Ok(Record::new(key, &blob)?.stored([&blob]))
            })?;
            context.cache.locate(&mut blob);
            blob
        }
    };
    Ok([(prebuilt.name.clone(), Built::new(blob, "prebuilt"))].into())
}

fn check_pin(what: &str, found: Digest, pin: Option<Digest>) -> Result<()> {
    match pin {
        Some(pin) if pin != found => bail!(
            "{what} has the SHA-256 {found}, not the pinned {pin}; if the new file is right, update `sha256`"
        ),
        _ => Ok(()),
    }
}

fn download(url: &str, pin: Digest, path: &Path) -> Result<Blob> {
    let name = http::shown(url);
    crate::support::ui::say("Downloading", &name);
    let blob = retry(|| {
        let reply =
            HttpRequest::new("GET", url).send()?.ok().context("check the `prebuilt` URL")?;
        DOWNLOAD.check(reply.size().unwrap_or(0))?;
        save(path, &mut reply.download().body)
    });
    let blob = blob.with_context(|| format!("cannot download {name}"))?;
    check_pin(&name, blob.digest, Some(pin)).inspect_err(|_| drop(std::fs::remove_file(path)))?;
    Ok(blob)
}

fn save(path: &Path, reader: &mut dyn Read) -> Result<Blob> {
    Blob::write(path, |out| Ok(std::io::copy(&mut DOWNLOAD.guard(reader), out).map(drop)?))
}

fn extract(archive: &Path, format: Format, inner: &str, output: &Path) -> Result<Blob> {
    let wanted = glob(inner.trim_start_matches("./"))?;
    let (mut found, mut others) = (None::<(String, Blob)>, Vec::new());
    read::each_file(archive, format, |name, _, reader| {
        if !wanted.is_match(name) {
            others.extend((others.len() < 1000).then(|| name.to_owned()));
            return Ok(());
        }
        if let Some((first, _)) = &found {
            bail!("`{inner}` matches both {first} and {name}; name one in `extract`");
        }
        found = Some((name.to_owned(), save(output, reader)?));
        Ok(())
    })?;
    let hint = || crate::support::error::suggest(inner.trim_start_matches("**/"), &others);
    Ok(found
        .with_context(|| format!("the archive has no file `{inner}`; set `extract`: {}", hint()))?
        .1)
}
