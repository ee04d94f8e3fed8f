//! Taking a version out of the pointers, or letting it back in. Its files stay.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rayon::prelude::*;

use super::report::PublishReport;
use super::{after, channels, local_manifest};
use crate::destination::{
    Action, Change, Chosen, Event, FormerDestinations, Occasion, OpenDestinations, PublishOptions,
    Tier, TurnFor,
};
use crate::model::current::Standing;
use crate::model::version::Version;
use crate::support::{text, ui};

/// A destination, with the change to its own marks if it keeps any.
type Marking<'a> = (&'a Chosen<'a>, Option<Change<'a>>);

/// A place, and what was done there.
type PlaceVisit = (String, Vec<Action>);

/// No chosen destination has the version.
#[derive(Debug, thiserror::Error)]
#[error(
    "{project} {version} is not published at {places}; `crossdock adopt` indexes other tools' releases"
)]
struct NotPublished {
    project: String,
    version: Version,
    places: String,
}

/// Without a channel in `options`, this reaches the releases and every channel that has the version.
pub fn yank(
    options: &PublishOptions,
    dist: &Path,
    version: &Version,
    undo: bool,
) -> Result<PublishReport> {
    let mut report = PublishReport::new(options, version);
    let first = yank_at(options, &options.open_all()?, dist, version, undo, &mut report);
    if options.channel.is_some() {
        return first.map(|()| report);
    }
    let channels = match channels::holding(options, version) {
        Ok(channels) => channels,
        Err(error) => return first.and(Err(error.context(not_done("a channel")))),
    };
    let is_no_release = first.as_ref().is_err_and(|error| error.is::<NotPublished>());
    let mut results = Vec::new();
    if !is_no_release || channels.is_empty() {
        results.push(first);
    }
    for channel in &channels {
        let options = &PublishOptions { channel: Some(channel), ..*options };
        let mut opened = options.open_all()?;
        if !is_no_release {
            opened.chosen.retain(|each| !each.destination.is_shared_by_channels());
        }
        results.push(yank_at(options, &opened, dist, version, undo, &mut report));
    }
    ui::all(results).map(|_| report)
}

/// The yank in the releases, or in one channel.
fn yank_at(
    options: &PublishOptions,
    opened: &OpenDestinations,
    dist: &Path,
    version: &Version,
    undo: bool,
    report: &mut PublishReport,
) -> Result<()> {
    let project = &options.config.project.value;
    let chosen = &opened.chosen;
    chosen.iter().try_for_each(|each| after::command(options, each, version).map(drop))?;
    let local = local_manifest(dist, project, version);
    let occasion = Occasion {
        event: if undo { Event::Undo } else { Event::Yank },
        project,
        versions: std::slice::from_ref(version),
        holders: &opened.holders(),
        local: local.as_ref(),
        built: &[dist.to_owned()],
        signing: options.signing(&[]),
        dry_run: options.dry_run,
    };
    let of_tier =
        |tier: Tier| chosen.par_iter().filter(move |each| each.destination.tier() == tier);
    let plan_all = |tier: Tier| ui::all(of_tier(tier).map(|each| plan(each, &occasion)).collect());

    // Every destination of the first tier is looked at before anything changes at any.
    let mut first = plan_all(Tier::Files)?;
    if !first.iter().any(has_version) {
        let indexes = plan_all(Tier::Indexes)?;
        if !indexes.iter().any(has_version) {
            let place = |(each, change): &Marking| {
                change.as_ref().map_or(each.destination.place(), |it| it.place.clone())
            };
            let asked = indexes.iter().filter(|(_, change)| first.is_empty() || change.is_some());
            let places = text::join(first.iter().chain(asked).map(place), " or ");
            bail!(NotPublished { project: project.clone(), version: version.clone(), places });
        }
    }
    // A failure stops the rest, and installers go by these.
    first.sort_by_key(|(each, _)| each.destination.files().is_none());
    for marking in first {
        report.add_all(make(options, marking, &occasion)?);
    }
    // A later one that is out of reach must not keep a bad version in the others.
    let mut results = Vec::new();
    for tier in [Tier::Indexes, Tier::Taps] {
        for each in chosen.iter().filter(|each| each.destination.tier() == tier) {
            let marking =
                plan(each, &occasion).with_context(|| not_done(&each.destination.place()));
            let visit = marking.and_then(|marking| make(options, marking, &occasion));
            results.push(visit.map(|visit| report.add_all(visit)));
        }
    }
    if options.to.is_empty()
        && options.channel.is_none()
        && let Err(error) = yank_at_former(options, &occasion, report)
    {
        report_unreached(report, version, &format!("{error:#}"));
    }
    if !options.dry_run {
        results.push(refuse_unnamed_lists(options, &occasion));
    }
    ui::all(results).map(drop)
}

/// Such a place may be gone for good, so its failure is not the yank's.
fn yank_at_former(
    options: &PublishOptions,
    occasion: &Occasion,
    report: &mut PublishReport,
) -> Result<()> {
    let version = &occasion.versions[0];
    let Some(manifest) = occasion.release(version).manifest()? else { return Ok(()) };
    let Some(former) = FormerDestinations::of(options.config, &manifest)? else { return Ok(()) };
    for entry in &former.out_of_reach {
        report_unreached(report, version, entry);
    }
    let mut visit = |chosen: Chosen| {
        if let Some((place, mut actions)) = make(options, plan(&chosen, occasion)?, occasion)? {
            // It may be one of today's places, visited again for other names.
            actions.retain(|action| !report.has(&place, action));
            if !actions.is_empty() {
                report.add(place, actions);
            }
        }
        Ok(())
    };
    let results = former.open(options).into_iter().map(|it| it.and_then(&mut visit)).collect();
    ui::all(results).map(drop)
}

fn report_unreached(report: &mut PublishReport, version: &Version, detail: &str) {
    let what = format!("reach what only the release.yaml of {version} names ({detail})");
    let advice = "if that still has users, run this again from the version's tag";
    report.add("its former destinations".into(), vec![Action::cannot(what, advice)]);
}

/// An older branch's release.yaml may not know of a folder's repository, and so can't sign its lists.
fn refuse_unnamed_lists(options: &PublishOptions, occasion: &Occasion) -> Result<()> {
    let Some(manifest) = occasion.release(&occasion.versions[0]).manifest()? else { return Ok(()) };
    let standing = Standing::of(occasion.event == Event::Yank);
    for (entry, _) in options.entries()?.into_iter().filter(|(_, takes_files)| *takes_files) {
        for Chosen { destination, .. } in options.unnamed_repositories_of(entry)? {
            if let Some(problem) = destination.inspect(&[(&manifest, standing)])?.first() {
                bail!(
                    "{}: {problem}; run this yank again with a release.yaml that has that repository",
                    destination.place()
                );
            }
        }
    }
    Ok(())
}

fn not_done(place: &str) -> String {
    format!("{place} is not done yet; a rerun continues from here")
}

fn has_version((_, change): &Marking) -> bool {
    change.as_ref().is_some_and(|change| !change.actions.is_empty())
}

fn plan<'a>(chosen: &'a Chosen<'a>, occasion: &Occasion) -> Result<Marking<'a>> {
    let release = occasion.release(&occasion.versions[0]);
    Ok((chosen, chosen.destination.yank(&release, occasion.event == Event::Undo)?))
}

/// None where there is nothing to report.
fn make(
    options: &PublishOptions,
    (chosen, change): Marking,
    occasion: &Occasion,
) -> Result<Option<PlaceVisit>> {
    let version = &occasion.versions[0];
    let destination = &chosen.destination;
    let place = change.as_ref().map_or_else(|| destination.place(), |change| change.place.clone());
    if change.as_ref().is_some_and(|change| change.actions.is_empty()) {
        ui::warn(format_args!("{place} does not have {version}"));
        return Ok(Some((place, Vec::new())));
    }
    let work = || {
        let turn = match options.dry_run {
            true => None,
            false => destination.turn(occasion.project, version, TurnFor::Yank)?,
        };
        let mut actions = change.map_or(Ok(Vec::new()), |change| change.make(options.dry_run))?;
        actions.extend(destination.follow(occasion)?);
        drop(turn);
        after::follow(options, chosen, version, &mut actions).map(|()| actions)
    };
    let actions = work().with_context(|| not_done(&place))?;
    Ok((!actions.is_empty()).then_some((place, actions)))
}
