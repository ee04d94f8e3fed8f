//! `crossdock audit`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::{Common, places};
use crate::check::verify::surroundings::Surroundings;
use crate::destination::files::FileDestination;
use crate::destination::{PublishOptions, open_from};
use crate::history::audit::stack::{self, Address};
use crate::history::audit::{
    self, AuditQuery, AuditReport, AuditedProject, AuditedStore, Depth, Versions,
};
use crate::model::config::Config;
use crate::model::target::Target;
use crate::support::error::usage;
use crate::support::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// A folder, or an https, s3, github, gitea or gitlab URL; may be repeated [default: the
    /// destinations of release.yaml]
    #[arg(long, value_name = "DIR_OR_URL")]
    from: Vec<String>,
    /// Expect this target, or `host`; may be repeated [default: release.yaml's, else all published]
    #[arg(long = "target", value_name = "T", value_delimiter = ',')]
    targets: Vec<String>,
    #[arg(long = "version", value_name = "V", help = places::VERSION_HELP)]
    versions: Vec<Versions>,
    /// The published project [default: release.yaml's, else all that are listed]
    #[arg(long, value_name = "NAME")]
    project: Option<String>,
    /// Also open each archive, and check which platform its programs are for
    #[arg(long)]
    deep: bool,
    /// Download no archive: compare sizes, and the digests that the server gives
    #[arg(long, conflicts_with = "deep")]
    quick: bool,
    /// Also write the table as a web page, with download links
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Check the providers in the output of `pulumi stack export`; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["versions", "project", "deep", "quick", "html"])]
    stack: Option<PathBuf>,
    /// Ask the servers that the stack itself names, without a login
    #[arg(long, requires = "stack")]
    follow: bool,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    // A stack with its servers is whole in itself, whatever folder this runs in.
    let is_alone =
        args.stack.is_some() && !args.targets.is_empty() && (args.follow || !args.from.is_empty());
    let config =
        if is_alone && common.config.is_none() { None } else { places::optional_config(common)? };
    let matrix = config.as_ref().map(|(config, _)| config.matrix()).unwrap_or_default();
    let targets = places::targets(&args.targets, &matrix)?;
    let chosen = match &config {
        _ if args.follow || !args.from.is_empty() => Vec::new(),
        Some((config, _)) => {
            places::file_destinations(&PublishOptions::new(config, &[], true), None)?
        }
        None => {
            bail!(usage("there is no release.yaml here; say where the releases are with --from"))
        }
    };
    let destinations = Vec::from_iter(chosen.iter().filter_map(|it| it.destination.files()));
    common.transfers()?.install(|| match &args.stack {
        Some(file) => {
            let targets =
                [targets, matrix, vec![Target::host()]].into_iter().find(|all| !all.is_empty());
            let config = config.as_ref().map(|(config, _)| config);
            stack(common, args, file, &targets.unwrap_or_default(), &destinations, config)
        }
        None => releases(common, args, &targets, &destinations, config.as_ref()),
    })
}

fn releases(
    common: &Common,
    args: &Args,
    targets: &[Target],
    destinations: &[&FileDestination],
    config: Option<&(Config, PathBuf)>,
) -> Result<()> {
    let subject = match (config, &args.project) {
        (Some((config, file)), name)
            if name.as_ref().is_none_or(|name| *name == *config.project) =>
        {
            Some(AuditedProject::of(config, file)?)
        }
        (_, name) => name.as_deref().map(AuditedProject::named),
    };
    let depth = match (args.deep, args.quick) {
        (true, _) => Depth::Deep,
        (_, true) => Depth::Quick,
        _ => Depth::Checksums,
    };
    let query = AuditQuery { targets, versions: &args.versions, depth };
    let given: Vec<_> = args.from.iter().map(|from| open_from(from)).collect::<Result<_>>()?;
    let own = destinations.iter().map(|it| (&*it.store, it.public.as_ref(), None));
    let what = subject.as_ref().map_or("any project", |subject| &subject.project);
    let mut tables = Vec::new();
    let mut unmet = Vec::new();
    let mut problems = Vec::new();
    let project_config = config.map(|(config, _)| config).filter(|it| *it.project == what);
    let mut surroundings = Surroundings::new(project_config);
    let given = given.iter().zip(&args.from).map(|(store, from)| (&**store, None, Some(&**from)));
    for (store, public, from) in given.chain(own) {
        let source = AuditedStore::new(store, public, false);
        let own = match &subject {
            Some(subject) => vec![audit::project(&source, subject, &query)?],
            None => audit::everything(&source, &query)?,
        };
        for table in &own {
            let versions =
                Vec::from_iter(table.manifests.iter().map(|(it, standing)| (it, *standing)));
            problems.extend(surroundings.inspect(store, from, &versions)?);
        }
        let rows = own.iter().flat_map(|table| &table.versions);
        let found = Vec::from_iter(rows.map(|row| row.version.clone()));
        unmet.extend(audit::check_found(&found, &args.versions, what, &[store.place()]).err());
        tables.extend(own.into_iter().filter(|table| !table.versions.is_empty()));
    }
    let unmet = text::join(unmet, "\nerror: ");
    ensure!(!tables.is_empty(), "{unmet}");

    if args.from.is_empty() {
        problems.extend(audit::disagreements(&tables));
    }
    let mut report = AuditReport::new(tables, problems);
    report.ok &= unmet.is_empty();
    if let Some(path) = &args.html {
        files::write(&std::path::absolute(path)?, report.html()?)?;
    }
    common.print(&report)?;
    ensure!(unmet.is_empty(), "{unmet}");
    let (failing, all) = report.tally();
    ensure!(
        failing == 0,
        "{failing} of {all} versions have a download that is missing, wrong or could not be checked"
    );
    ensure!(report.ok, "the files are whole, but users are not led to them as they should be");
    Ok(())
}

fn stack(
    common: &Common,
    args: &Args,
    file: &Path,
    targets: &[Target],
    destinations: &[&FileDestination],
    config: Option<&Config>,
) -> Result<()> {
    let given = args.from.iter().map(|from| Address::Given(from));
    let servers: Vec<_> = given
        .chain(destinations.iter().map(|destination| Address::Open(&*destination.store)))
        .collect();
    let project = config.map(|config| config.project.as_str());
    let report = stack::run(
        file,
        &stack::StackQuery { targets, servers: &servers, follow: args.follow, project },
    )?;
    common.print(&report)?;
    let count = |is: fn(audit::DownloadState) -> bool| {
        report.providers.iter().filter(|each| is(each.state)).count()
    };
    let (missing, all) =
        (count(|state| state == audit::DownloadState::Missing), report.providers.len());
    ensure!(
        missing == 0,
        "the stack will not work there: {missing} of {all} downloads are missing"
    );
    ensure!(
        report.ok,
        "{} of {all} downloads could not be checked",
        count(|state| !state.is_fine())
    );
    Ok(())
}
