//! A repository as apt or dnf finds it, with no key but the one that it serves.

use std::collections::BTreeSet;

use anyhow::Result;

use super::PackageRepository;
use super::format::{IndexFormat, RepositoryAddress, key_file, name_and_epoch};
use super::keys::RepositoryKeys;
use super::other_suites;
use super::site::{Site, ledger_names};
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::layout;
use crate::support::http::{Cause, Fault};

/// What is wrong with the lists, and with the places that these versions have in them.
pub fn problems(
    repository: &PackageRepository,
    versions: &[(&Manifest, Standing)],
) -> Result<Vec<String>> {
    let holder = repository.holder()?;
    let folder = match &holder.public {
        Some(public) => public,
        None => repository.folder()?,
    };
    let format = &*repository.format;
    // Some servers refuse a name that they don't have.
    let read = |name: &str| match folder.read(name) {
        Err(error) if Fault::is(&error, Cause::Refused) => Ok(None),
        read => read,
    };
    let with_packages =
        versions.iter().find(|(manifest, _)| !repository.hrefs(manifest).is_empty());
    let Some((Manifest { project, .. }, _)) = with_packages else { return Ok(Vec::new()) };
    let [ledger, second_ledger] = ledger_names(format);
    let key_name = key_file(&repository.name);
    if read(&ledger)?.is_none() && read(&second_ledger)?.is_none() {
        // Without the key's file, the first publish to it is still to come.
        let entry_point = format.entry_point();
        let is_lost = repository.settings.is_some()
            && read(&key_name)?.is_some()
            && read(&entry_point)?.is_none();
        return Ok(Vec::from_iter(
            is_lost.then(|| format!("{entry_point} is missing, and so are its ledgers")),
        ));
    }
    let Some(keys) = read(&key_name)?.and_then(|file| RepositoryKeys::of_user(&file).ok()) else {
        // Without its entry of release.yaml, the repository may be another project's.
        let is_ours = repository.settings.is_some();
        return Ok(Vec::from_iter(is_ours.then(|| format!("{key_name} is missing or damaged"))));
    };
    let name = &repository.name;
    let site = Site {
        format,
        folder,
        name,
        url: None,
        keeps_address: true,
        keys,
        trusts_unsigned: false,
        siblings: &[],
    };
    let state = match site.read() {
        Err(error) if Fault::of(&error).is_none() => return Ok(vec![format!("{error:#}")]),
        state => state?,
    };
    let mut problems = state.damage.clone();
    if state.ledger.is_ahead() {
        problems.push("its lists are dated after this machine's clock; publish again".into());
    }
    let url = holder.public.as_ref().and_then(|public| public.url(""));
    if let (Some(url), Some(old), Some(_)) = (url, &state.ledger.address, format.client_file(name))
        && url.trim_end_matches('/') != old
    {
        problems.push(format!("it leads users to {old}; publish the latest version again"));
    }
    if let Some(file) = format.client_file(name)
        && repository.settings.is_some()
    {
        match (read(&file)?, &state.ledger.address) {
            (None, _) => problems.push(format!("{file} is missing")),
            (Some(bytes), Some(url)) => {
                let address = RepositoryAddress { name: name.clone(), url: url.clone() };
                let text = String::from_utf8_lossy(&bytes);
                let lost = format.lost_client_settings(&address, &text);
                problems.extend(lost.iter().map(|line| {
                    format!("{file} lacks `{line}`; publish the latest version again")
                }));
            }
            (Some(_), None) => {}
        }
    }

    // The versions before the first that it lists may be older than the repository.
    let listed = state.by_identity();
    let manifests = versions.iter().map(|(manifest, _)| manifest);
    let packages = manifests.flat_map(|manifest| manifest.packages(format.package_type()));
    let names = BTreeSet::from_iter(packages.map(|(_, package)| &*package.name));
    let mut own = state.list.listed();
    own.retain(|it| names.contains(name_and_epoch(&it.identity).0));
    let holdings = holder.store.holdings(project)?;
    let first =
        holdings.versions().find(|it| own.iter().any(|own| layout::holds_version(&own.href, it)));
    let hrefs = BTreeSet::from_iter(own.iter().map(|it| &it.href));
    let is_below_yanked = |version: &Version| {
        holdings
            .versions()
            .any(|it| it > version && holdings.standing(it) == Some(Standing::Yanked))
    };
    for (manifest, standing) in versions {
        if *standing == Standing::Yanked {
            let still_listed =
                repository.hrefs(manifest).into_iter().filter(|it| hrefs.contains(it));
            problems.extend(still_listed.map(|href| format!("it still lists the yanked {href}")));
            continue;
        }
        let is_expected = match first {
            Some(first) => *first <= manifest.version,
            // The repository may have begun with a later version, which has been yanked since.
            None => repository.settings.is_some() && !is_below_yanked(&manifest.version),
        };
        for offer in repository.offers(manifest)? {
            match listed.get(&*offer.identity) {
                Some(there) if there.sha256.is_some_and(|it| offer.others.contains(&it)) => {}
                Some(_) => problems.push(format!("it lists {} with other bytes", offer.identity)),
                None if state.ledger.withdrawn.contains(&offer.file.sha256)
                    || (is_expected && !repository.was_kept_back(manifest)) =>
                {
                    problems.push(format!("it does not list {}", offer.href));
                }
                None => {}
            }
        }
    }
    problems.extend(yanked_in_other_suites(repository, site, versions)?);
    Ok(problems)
}

fn yanked_in_other_suites(
    repository: &PackageRepository,
    site: Site,
    versions: &[(&Manifest, Standing)],
) -> Result<Vec<String>> {
    let yanked = versions.iter().filter(|(_, standing)| *standing == Standing::Yanked);
    let hrefs = BTreeSet::from_iter(yanked.flat_map(|(manifest, _)| repository.hrefs(manifest)));
    if hrefs.is_empty() {
        return Ok(Vec::new());
    }
    // The public address of a folder can't list it.
    let site = Site { folder: repository.folder()?, ..site };
    let others = other_suites::find(&site)?;
    let mut site = site;
    let mut problems = Vec::new();
    for apt in &others {
        site.format = apt;
        let state = site.read()?;
        for package in state.list.listed().into_iter().filter(|it| hrefs.contains(&it.href)) {
            problems.push(format!("{} still lists the yanked {}", apt.list_name(), package.href));
        }
    }
    Ok(problems)
}
