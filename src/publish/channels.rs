//! Finding the channels that a version went to, so that its yank reaches them.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use crate::destination::files::FileDestination;
use crate::destination::{PublishOptions, is_channel_name};
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::support::http::{Cause, Fault};
use crate::support::ui;

/// Tells the releases' folders of the channel that is about to show a version. A snapshot is in no
/// other place, and so is yanked by naming its channel.
pub fn note(options: &PublishOptions, manifest: &Manifest) -> Result<()> {
    let Some(channel) = options.channel else { return Ok(()) };
    if manifest.snapshot {
        return Ok(());
    }
    let releases = PublishOptions { channel: None, ..*options }.open_those(true)?;
    for files in releases.iter().filter_map(|each| each.destination.files()) {
        let place = files.store.place();
        match files.store.note_channel(&manifest.project, channel) {
            // The channel's job may have no right to write outside its folder.
            Err(error) if Fault::is(&error, Cause::Refused) => ui::warn(format_args!(
                "this login can't write beside the releases at {place}, so a yank of {} will need \
                 `--channel {channel}` too",
                manifest.version
            )),
            result => result.context(place)?,
        }
    }
    Ok(())
}

/// Whether a version that is on its way to a channel is a release, and was yanked as that.
pub fn is_yanked_release(options: &PublishOptions, manifest: &Manifest) -> Result<bool> {
    if options.channel.is_none() || manifest.snapshot {
        return Ok(false);
    }
    let reading = PublishOptions { channel: None, only_reads: true, ..*options };
    // The channel's job may have no right to read the releases.
    let is_yanked = |files: &FileDestination| {
        let holdings = files.store.holdings(&manifest.project).unwrap_or_default();
        holdings.standing(&manifest.version) == Some(Standing::Yanked)
    };
    Ok(reading.open_those(true)?.iter().filter_map(|each| each.destination.files()).any(is_yanked))
}

/// Fails if the same commit's build was tried in a channel, and yanked there.
pub fn refuse_yanked_trial(options: &PublishOptions, manifest: &Manifest) -> Result<()> {
    let Manifest { project, version, .. } = manifest;
    let reading = PublishOptions { only_reads: true, ..*options };
    // The release's job may have no right to read the channels.
    for channel in holding(&reading, version).unwrap_or_default() {
        let opened = PublishOptions { channel: Some(&channel), ..reading }.open_those(true)?;
        for files in opened.iter().filter_map(|each| each.destination.files()) {
            let tried = files.store.published(project, version)?;
            let is_same_build = tried.is_some_and(|it| it.manifest.commit == manifest.commit);
            ensure!(
                !is_same_build
                    || files.store.holdings(project)?.standing(version) != Some(Standing::Yanked),
                "nothing was published, since {version} is yanked in the channel {channel}; if it is \
                 good after all, run `crossdock yank {version} --undo` first"
            );
        }
    }
    Ok(())
}

/// The channels in which a chosen destination has this project's version.
pub fn holding(options: &PublishOptions, version: &Version) -> Result<Vec<String>> {
    let project = &options.config.project.value;
    let mut candidates = BTreeSet::new();
    for files in options.open_those(true)?.iter().filter_map(|each| each.destination.files()) {
        let found = files.store.channels(project, version);
        candidates.extend(found.with_context(|| files.store.place())?);
    }
    let mut channels = Vec::new();
    // On a forge, another project's tags look like a channel's.
    for channel in candidates.into_iter().filter(|name| is_channel_name(name)) {
        let opened = PublishOptions { channel: Some(&channel), ..*options }.open_those(true)?;
        let has_version = |files: &FileDestination| {
            let published = files.store.published(project, version);
            Ok(published.with_context(|| files.store.place())?.is_some())
        };
        let places = opened.iter().filter_map(|each| each.destination.files());
        let answers = places.map(has_version).collect::<Result<Vec<bool>>>()?;
        if answers.contains(&true) {
            channels.push(channel.clone());
        }
    }
    Ok(channels)
}
