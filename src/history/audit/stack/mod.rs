//! Will this Pulumi stack work on that machine? Only if each provider it pins can be downloaded.

mod server;
mod state;

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;
use rayon::prelude::*;
use serde::Serialize;

pub use server::Address;

use super::report::DownloadState;
use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::error::Usage;
use crate::support::process::locked;
use crate::support::text;
use server::{Plugin, Server};
use state::Provider;

/// How many neighbouring versions are asked for, where the server's list can't be trusted.
const MOST_NEIGHBOURS: usize = 20;

pub struct StackQuery<'a> {
    pub targets: &'a [Target],
    pub servers: &'a [Address<'a>],
    /// Ask a provider's own URL instead, if it has one.
    pub follow: bool,
    /// The name in release.yaml, if there is one.
    pub project: Option<&'a str>,
}

#[derive(Serialize)]
pub struct StackReport {
    pub ok: bool,
    pub providers: Vec<ProviderFinding>,
}

#[derive(Clone, Serialize)]
pub struct ProviderFinding {
    name: String,
    /// None where the stack pins none, so that Pulumi takes the newest.
    version: Option<Version>,
    /// The stack's own URL, without any login.
    download_url: Option<String>,
    target: Target,
    pub state: DownloadState,
    /// The archive, if it is there.
    url: Option<String>,
    reason: Option<String>,
    /// The nearest version that has the target.
    nearest: Option<Version>,
    backfill: Option<String>,
}

/// The places that have served any file.
type Open = Mutex<BTreeSet<String>>;

pub fn run(file: &Path, query: &StackQuery) -> Result<StackReport> {
    let providers = state::read(file)?;
    let pairs: Vec<_> =
        providers.iter().flat_map(|each| query.targets.iter().map(move |t| (each, t))).collect();
    let open = Open::default();
    let check = |(provider, target): &(&Provider, &Target)| check(provider, target, query, &open);
    let first: Vec<ProviderFinding> = pairs.par_iter().map(check).collect::<Result<_>>()?;
    // A server that served another provider meanwhile means by its 403 that this one is missing.
    let again = |(pair, finding): (_, ProviderFinding)| match finding.state {
        DownloadState::Refused => check(pair),
        _ => Ok(finding),
    };
    let providers: Vec<ProviderFinding> =
        pairs.par_iter().zip(first).map(again).collect::<Result<_>>()?;
    Ok(StackReport { ok: providers.iter().all(|finding| finding.state.is_fine()), providers })
}

/// Without its login and query, which may hold secrets. It may have any scheme, and placeholders.
fn shown(url: &str) -> String {
    let url = url.split(['?', '#']).next().unwrap_or_default();
    let (scheme, rest) = url.split_once("://").unwrap_or(("", url));
    let host_end = rest.find('/').unwrap_or(rest.len());
    let rest = rest[..host_end].rfind('@').map_or(rest, |at| &rest[at + 1..]);
    format!("{scheme}://{rest}").trim_start_matches("://").escape_debug().to_string()
}

fn check(
    provider: &Provider,
    target: &Target,
    query: &StackQuery,
    open: &Open,
) -> Result<ProviderFinding> {
    let blank = ProviderFinding {
        name: provider.name.clone(),
        version: provider.version.clone(),
        download_url: provider.url.as_deref().map(shown),
        target: target.clone(),
        state: DownloadState::Unchecked,
        url: None,
        reason: Some("the stack names no server for it; give one with --from".into()),
        nearest: None,
        backfill: None,
    };
    let followed = provider.url.as_deref().filter(|_| query.follow).map(Address::Followed);
    let addresses = followed.as_ref().map_or(query.servers, std::slice::from_ref);
    let plugin = Plugin { name: &provider.name, target };
    let mut findings = Vec::new();
    for address in addresses {
        let look = |server: &Server| {
            let finding = look(server, *address, &plugin, query, blank.clone())?;
            let (place, mut open) = (server.source.store.place(), locked(open));
            match server.source.check_login() {
                Ok(()) => drop(open.insert(place)),
                Err(error) if finding.state == DownloadState::Missing && !open.contains(&place) => {
                    return Err(error);
                }
                Err(_) => {}
            }
            Ok(finding)
        };
        let finding = match address.with(&plugin, provider.version.as_ref(), look) {
            Ok(finding) => finding,
            Err(error) if error.is::<Usage>() && !address.varies() => return Err(error),
            Err(error) => {
                let state =
                    Some(DownloadState::of(&error)).filter(|state| *state != DownloadState::Wrong);
                let (state, reason) =
                    (state.unwrap_or(DownloadState::Unchecked), format!("{error:#}"));
                ProviderFinding { state, reason: Some(reason), ..blank.clone() }
            }
        };
        if finding.state.is_fine() {
            return Ok(finding);
        }
        findings.push(finding);
    }
    // The server that knows the provider says most.
    let best = findings.into_iter().min_by_key(|each| {
        (
            each.backfill.is_none() && each.nearest.is_none(),
            each.state == DownloadState::Unchecked,
            each.state,
        )
    });
    Ok(best.unwrap_or(blank))
}

fn look(
    server: &Server,
    address: Address,
    plugin: &Plugin,
    query: &StackQuery,
    mut finding: ProviderFinding,
) -> Result<ProviderFinding> {
    let place = server.source.store.place();
    let is_elsewhere = |url: &&String| {
        let fixed = url.split("${").next().unwrap_or_default().trim_end_matches('/');
        !matches!(address, Address::Followed(_)) && !place.starts_with(fixed)
    };
    let elsewhere = finding.download_url.as_ref().filter(is_elsewhere);
    let elsewhere = elsewhere.map(|url| format!("the stack's own {url} was not asked (--follow)"));
    let mut notes = Vec::new();
    let mut listed = None;
    let version = match finding.version.clone() {
        Some(version) => version,
        None => {
            let all = listed.insert(server.versions(plugin, query.project)?).iter();
            let newest = all.map(|(version, _)| version).max_by_key(|v| (v.pre.is_empty(), *v));
            let Some(newest) = newest else {
                let reason = format!("no version is pinned, and {place} lists none");
                return Ok(ProviderFinding { reason: Some(reason), ..finding });
            };
            notes.push(format!("no version is pinned, so Pulumi takes the newest, {newest}"));
            newest.clone()
        }
    };
    finding.url = server.find(plugin, &version)?;
    finding.state = DownloadState::Present;
    if finding.url.is_none() {
        let listed = listed.map_or_else(|| server.versions(plugin, query.project), Ok);
        // The file is missing, whether or not the search for others succeeds.
        let note = listed
            .and_then(|listed| explain((server, address), plugin, &version, listed, &mut finding));
        notes.extend(note.unwrap_or_else(|error| Some(format!("{error:#}"))));
        // A server that never had this provider says nothing about the one that the stack names.
        let is_stranger = finding.backfill.is_none() && finding.nearest.is_none();
        finding.state = if is_stranger && elsewhere.is_some() {
            DownloadState::Unchecked
        } else {
            DownloadState::Missing
        };
    }
    notes.extend(elsewhere);
    Ok(ProviderFinding { reason: (!notes.is_empty()).then(|| notes.join("; ")), ..finding })
}

/// Finds the ways out of a gap, and says what is particular about it.
fn explain(
    (server, address): (&Server, Address),
    plugin: &Plugin,
    version: &Version,
    mut listed: Vec<(Version, bool)>,
    finding: &mut ProviderFinding,
) -> Result<Option<String>> {
    // The same release first. Then upwards, since a provider may not read a newer one's state.
    listed.sort_by_key(|(other, _)| {
        let order = other.cmp_precedence(version);
        let is_far = (other.major != version.major, order.is_ne() && !other.pre.is_empty());
        let (up, down) = (order.is_gt().then(|| other.clone()), Reverse(other.clone()));
        (is_far, order.is_ne(), order.is_lt(), up, down)
    });
    listed.dedup();
    let candidates = listed.iter().filter(|(other, has)| *has && other != version);
    for (other, _) in candidates.take(MOST_NEIGHBOURS) {
        if server.find(plugin, other)?.is_some() {
            finding.nearest = Some(other.clone());
            break;
        }
    }
    let target = plugin.target;
    let backfill =
        |version| format!("crossdock backfill --target {target} --version {version} --publish");
    let mut twins =
        listed.iter().map(|(other, _)| other).filter(|o| o.cmp_precedence(version).is_eq());
    let mut is_published = listed.iter().any(|(other, _)| other == version);
    for other in super::usual_targets() {
        let plugin = Plugin { name: plugin.name, target: &other };
        let find = |server: &Server| server.find(&plugin, version);
        is_published = is_published
            || match address.varies() {
                // That platform's folder need not exist.
                true => address.with(&plugin, Some(version), find).is_ok_and(|url| url.is_some()),
                false => find(server)?.is_some(),
            };
    }
    if is_published {
        finding.backfill = Some(backfill(version));
        return Ok(None);
    }
    let Some(twin) = twins.next() else {
        let place = server.source.store.place();
        return Ok(Some(format!("{place} does not have {version} for the usual platforms either")));
    };
    finding.backfill = (finding.nearest.as_ref() != Some(twin)).then(|| backfill(twin));
    let cure = if version.build.is_empty() {
        ", or give it both names with `crossdock adopt`"
    } else {
        ""
    };
    Ok(Some(format!("it is published as {twin}, which differs only by `+build`; pin that{cure}")))
}

impl fmt::Display for StackReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.providers.is_empty() {
            return writeln!(f, "the stack has no provider to download");
        }
        let head = ["provider", "version", "target", "state", "download URL"];
        let (mut rows, mut details) = (vec![head.map(String::from).to_vec()], String::new());
        for each in &self.providers {
            let ProviderFinding { name, target, state, .. } = each;
            let version = each.version.as_ref().map_or("(none)".into(), Version::to_string);
            let url = each.download_url.clone().unwrap_or_else(|| "(default)".into());
            rows.push(vec![
                name.clone(),
                version.clone(),
                target.to_string(),
                state.to_string(),
                url,
            ]);
            let nearest =
                each.nearest.iter().map(|v| format!("nearest version with {target}: {v}"));
            let backfill = each.backfill.iter().map(|command| format!("to fill it: {command}"));
            let lines: Vec<String> =
                each.reason.iter().cloned().chain(nearest).chain(backfill).collect();
            if !lines.is_empty() {
                details += &format!("\n{name} {version} for {target}\n  {}\n", lines.join("\n  "));
            }
        }
        write!(f, "{}{details}", text::table(&rows))
    }
}
