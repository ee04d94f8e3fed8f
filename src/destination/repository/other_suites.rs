//! The suites and components of a folder's apt repository that this release.yaml does not name.
//!
//! Another branch's may, or an earlier one did. A yank must reach them all the same.

use std::collections::BTreeSet;

use anyhow::Result;

use super::apt::Apt;
use super::format::IndexFormat;
use super::ledger::Ledger;
use super::site::{Site, ledger_names};
use crate::model::debian::Stanza;
use crate::model::manifest::PackageType;

/// Those that the site's keys have signed. None beside a dnf repository.
pub fn find(site: &Site) -> Result<Vec<Apt>> {
    let mut found = Vec::new();
    for (suite, ledger) in ledgers(site)? {
        let release = ledger.entry.unwrap_or_default();
        for component in Stanza(&release).get("Components").split_whitespace() {
            found.extend(Apt::new(&suite, component));
        }
    }
    found.retain(|apt| apt.list_name() != site.format.list_name());
    Ok(found)
}

/// The packages that a yank took out of any of them.
pub fn taken_out(site: &Site) -> Result<BTreeSet<String>> {
    let own = site.format.list_name();
    let lists = ledgers(site)?.into_iter().flat_map(|(_, ledger)| ledger.taken_out);
    Ok(lists.filter(|(list, _)| *list != own).flat_map(|(_, hrefs)| hrefs).collect())
}

/// Each suite with its ledger, the site's own too.
fn ledgers(site: &Site) -> Result<Vec<(String, Ledger)>> {
    if site.format.package_type() != PackageType::Deb {
        return Ok(Vec::new());
    }
    let mut names = site.other_ledgers()?;
    names.extend(site.ledger()?.neighbours);
    names.extend(ledger_names(site.format));
    let mut found = Vec::new();
    for name in &names {
        if let Some(suite) = suite_of(name)
            && let Some(ledger) = Ledger::read_copy(&site.ledger_home(), name)?
        {
            found.push((suite.to_owned(), ledger));
        }
    }
    Ok(found)
}

fn suite_of(ledger_name: &str) -> Option<&str> {
    ledger_name.strip_prefix("crossdock-ledger-dists-")?.strip_suffix(".asc")
}
