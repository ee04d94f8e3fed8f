//! A night's results as Markdown: targets by checks, what failed, and how the archives grew.

mod record;

use std::collections::{BTreeMap, BTreeSet};

use indicatif::DecimalBytes;

pub use record::{JobReport, Stage};

use super::smoke::{Check, Status};
use crate::destination::notes::markdown::escape;
use crate::model::target::Target;
use crate::support::secrets;
use crate::support::text::join;

/// With these a summary stays below GitHub's limit of 1 MiB.
const MOST_FAILURES: usize = 40;
const LONGEST_OUTPUT: usize = 8000;
const MOST_SIZES: usize = 2000;

const COLUMNS: [&str; 7] =
    ["build", "download", "install", "run", "scripts", "images", "last release"];

pub struct Summary<'a> {
    pub project: &'a str,
    pub targets: Vec<Target>,
    pub reports: &'a [JobReport],
}

fn column(stage: Stage, check: &Check) -> &'static str {
    match (stage, check.name.split(' ').next().unwrap_or_default()) {
        (Stage::Build, _) => "build",
        (Stage::Published, _) => "last release",
        (_, "unpack") => "images",
        (_, "run") if check.name.contains(" in image ") => "images",
        (_, "run" | "--require") => "run",
        (_, "script") => "scripts",
        (_, "install") => "install",
        _ => "download",
    }
}

fn table(head: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let rows = rows.into_iter().map(|row| format!("| {} |\n", row.join(" | ")));
    format!("| {} |\n{}|\n{}", head.join(" | "), "|---".repeat(head.len()), join(rows, ""))
}

/// A block that nothing in `text` can end. Of a long one, both ends are kept.
fn fenced(text: &str) -> String {
    let text = secrets::redact(text);
    let mut kept = Vec::from_iter(text.chars().filter(|c| !c.is_control() || "\n\t".contains(*c)));
    if kept.len() > LONGEST_OUTPUT {
        kept.splice(LONGEST_OUTPUT / 4..kept.len() - LONGEST_OUTPUT * 3 / 4, "\n…\n".chars());
    }
    let text = String::from_iter(kept);
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}\n{}\n{fence}\n", text.trim_end())
}

impl Summary<'_> {
    fn checks(&self) -> impl Iterator<Item = (Stage, Option<&Target>, &Check)> {
        self.reports.iter().flat_map(|report| {
            report.checks.iter().map(|(target, check)| (report.stage, target.as_ref(), check))
        })
    }

    fn failures(&self) -> impl Iterator<Item = (Stage, Option<&Target>, &Check)> {
        self.checks().filter(|(.., check)| check.status == Status::Failed)
    }

    /// What went wrong, if anything did.
    pub fn verdict(&self) -> Option<&'static str> {
        let has = |stage| self.reports.iter().any(|report| report.stage == stage);
        match (self.failures().next(), has(Stage::Smoke)) {
            (Some(_), _) => Some("failed"),
            (None, false) => Some("a job ended before anything new was tested"),
            (None, true) => None,
        }
    }

    fn version(&self, is_published: bool) -> Option<String> {
        let own = self.reports.iter().filter(|it| (it.stage == Stage::Published) == is_published);
        own.filter_map(|report| Some(escape(&report.version.as_ref()?.to_string()))).next()
    }

    pub fn markdown(&self) -> String {
        let (project, version) = (escape(self.project), self.version(false).unwrap_or_default());
        let verdict = self.verdict().unwrap_or("no check failed");
        let title = format!("{project} {version}");
        format!(
            "## {}: {verdict}\n\n{}{}{}",
            title.trim(),
            self.grid(),
            self.details(),
            self.sizes()
        )
    }

    fn grid(&self) -> String {
        let mut cells = BTreeMap::<_, Vec<Status>>::new();
        for (stage, target, check) in self.checks() {
            cells.entry((target, column(stage, check))).or_default().push(check.status);
        }
        let is_used = |name: &&str| *name == "run" || cells.keys().any(|(_, used)| used == name);
        let columns = Vec::from_iter(COLUMNS.into_iter().filter(is_used));
        let cell = |target: &Target, name: &str| {
            let Some(all) = cells.get(&(Some(target), name)) else { return "–".to_owned() };
            match all.iter().filter(|status| **status == Status::Failed).count() {
                0 if ["images", "last release"].contains(&name) && !all.contains(&Status::Ran) => {
                    "inspected".into()
                }
                0 => "ok".into(),
                _ if all.len() == 1 => "**failed**".into(),
                failed => format!("**{failed} of {} failed**", all.len()),
            }
        };
        let row = |target: &Target| {
            let cells = columns.iter().map(|name| cell(target, name));
            [escape(&target.to_string())].into_iter().chain(cells).collect()
        };
        table(&[&["target"], &columns[..]].concat(), self.targets.iter().map(row))
    }

    /// Each failure once, for all the targets where it went the same way.
    fn details(&self) -> String {
        let mut groups = BTreeMap::<_, (BTreeSet<&Target>, &Check)>::new();
        for (stage, target, check) in self.failures() {
            let words = check.detail.split("\nto repeat: ").next();
            let key = (stage == Stage::Published, &check.command, words);
            groups.entry(key).or_insert_with(|| (BTreeSet::new(), check)).0.extend(target);
        }
        let mut text = String::new();
        for ((is_published, ..), (targets, check)) in groups.iter().take(MOST_FAILURES) {
            let of = if *is_published { "The last release, " } else { "" };
            let targets =
                if targets.is_empty() { "a whole job".into() } else { join(targets, ", ") };
            let command = check.command.as_ref().map(|it| format!("$ {it}\n")).unwrap_or_default();
            let title = escape(&format!("{of}{targets}: {}", check.name));
            text += &format!("\n### {title}\n\n{}", fenced(&(command + &check.detail)));
        }
        if groups.len() > MOST_FAILURES {
            text += &format!("\nThe jobs' logs have {} more.\n", groups.len() - MOST_FAILURES);
        }
        text
    }

    fn sizes(&self) -> String {
        let of = |is_published: bool| {
            let own =
                self.reports.iter().filter(|it| (it.stage == Stage::Published) == is_published);
            let sizes = own.flat_map(|report| &report.sizes);
            BTreeMap::from_iter(sizes.map(|(name, target, size)| ((name, target), *size)))
        };
        let (new, old, last) = (of(false), of(true), self.version(true));
        let row = |(key @ (name, target), size): (&(&String, &Target), &u64)| {
            let change = match old.get(key) {
                Some(old) if old == size => "same".to_owned(),
                Some(old) => {
                    let share = (*size as f64 / (*old).max(1) as f64 - 1.0) * 100.0;
                    let sign = if size > old { '+' } else { '-' };
                    format!("{sign}{} ({share:+.1}%)", DecimalBytes(size.abs_diff(*old)))
                }
                None => "new".to_owned(),
            };
            let cells =
                [escape(name), escape(&target.to_string()), DecimalBytes(*size).to_string()];
            cells.into_iter().chain(last.is_some().then_some(change)).collect()
        };
        let since = last.as_ref().map(|last| format!("since {last}"));
        let head =
            Vec::from_iter(["archive", "target", "size"].into_iter().chain(since.as_deref()));
        match new.is_empty() {
            true => String::new(),
            false => {
                format!("\n### Sizes\n\n{}", table(&head, new.iter().take(MOST_SIZES).map(row)))
            }
        }
    }
}
