//! What a smoke test found, as a table, as JSON and as JUnit.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::secrets::{redact, redact_result};
use crate::support::text;

#[derive(Serialize)]
pub struct SmokeReport {
    pub schema: u32,
    pub project: String,
    pub version: Version,
    /// Of the manifest, which holds the digest of every file that was tested.
    pub manifest_sha256: Digest,
    pub targets: Vec<TargetReport>,
}

#[derive(Serialize, Deserialize)]
pub struct TargetReport {
    pub target: Target,
    pub status: Status,
    pub runner: Option<String>,
    /// Why nothing ran.
    pub reason: Option<String>,
    pub checks: Vec<Check>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ran,
    Failed,
    /// Downloaded, installed and read, but no program was started.
    Inspected,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub status: Status,
    /// What went wrong, or how it was done.
    pub detail: String,
    pub seconds: f64,
    /// How a program was started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The program, where this is the check that it gets for want of a setting.
    #[serde(skip)]
    pub default_for: Option<String>,
}

impl Check {
    /// Times `work`, which returns how far it got and a word on how.
    pub fn of(name: String, work: impl FnOnce() -> Result<(Status, String)>) -> Self {
        let start = Instant::now();
        let (status, detail) =
            work().unwrap_or_else(|error| (Status::Failed, format!("{error:#}")));
        Self {
            name: redact_result(&name),
            status,
            detail: redact(&detail),
            seconds: start.elapsed().as_millis() as f64 / 1000.0,
            command: None,
            default_for: None,
        }
    }
}

impl TargetReport {
    pub fn new(
        target: Target,
        runner: Result<&str, &str>,
        mut checks: Vec<Check>,
        required: bool,
    ) -> Self {
        let any = |status| checks.iter().any(|check| check.status == status);
        let (ran, failed) = (any(Status::Ran), any(Status::Failed));
        let reason = (!ran && !failed)
            .then(|| redact(runner.err().unwrap_or("it has no check that runs a program")));
        let status = match &reason {
            Some(reason) if required => {
                checks.push(Check::of("--require".to_owned(), || {
                    anyhow::bail!("nothing ran: {reason}")
                }));
                Status::Failed
            }
            Some(_) => Status::Inspected,
            None if failed => Status::Failed,
            None => Status::Ran,
        };
        Self { target, status, runner: runner.ok().map(redact), reason, checks }
    }

    fn having(&self, status: Status) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.status == status)
    }
}

impl SmokeReport {
    /// Each failed check and what it printed, once for all the targets where it went the same way.
    pub fn failures(&self) -> Vec<String> {
        let mut failures: Vec<(Vec<&Target>, String)> = Vec::new();
        for report in &self.targets {
            for check in report.having(Status::Failed) {
                let said = format!("{}: {}", check.name, check.detail);
                match failures.iter_mut().find(|(_, other)| *other == said) {
                    Some((targets, _)) => targets.push(&report.target),
                    None => failures.push((vec![&report.target], said)),
                }
            }
        }
        let line = |(targets, said)| format!("{}: {said}", text::join(targets, ", "));
        let mut lines: Vec<String> = failures.into_iter().map(line).collect();
        let failed = self.targets.iter().flat_map(|report| report.having(Status::Failed));
        let programs: BTreeSet<_> = failed.filter_map(|check| check.default_for.as_ref()).collect();
        if let Some(last) = lines.last_mut().filter(|_| !programs.is_empty()) {
            *last += &format!("\n\n{}", crate::model::smoke_check::advice(&programs));
        }
        lines
    }

    pub fn table(&self) -> String {
        let mut rows = vec![["TARGET", "RESULT", "RUNNER", "DETAIL"].map(String::from).to_vec()];
        for report in &self.targets {
            let (result, detail) = match report.status {
                Status::Ran => {
                    ("ran", format!("checks run: {}", report.having(Status::Ran).count()))
                }
                Status::Failed => (
                    "failed",
                    text::join(report.having(Status::Failed).map(|check| &check.name), ", "),
                ),
                Status::Inspected => ("inspected only", report.reason.clone().unwrap_or_default()),
            };
            let runner = report.runner.as_deref().unwrap_or("-");
            rows.push(vec![
                report.target.to_string(),
                result.to_owned(),
                runner.to_owned(),
                detail,
            ]);
        }
        text::table(&rows)
    }

    /// A suite per target. What was only inspected counts as skipped, never as passed.
    pub fn junit(&self) -> Result<String> {
        let mut xml = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
        writeln!(
            xml,
            "<testsuites name=\"{}\">",
            escape(&format!("{} {}", self.project, self.version))
        )?;
        for report in &self.targets {
            let target = escape(&report.target.to_string());
            let skipped = if report.having(Status::Ran).next().is_some() {
                0
            } else {
                report.having(Status::Inspected).count()
            };
            let (tests, failures) = (report.checks.len(), report.having(Status::Failed).count());
            writeln!(
                xml,
                "  <testsuite name=\"{target}\" tests=\"{tests}\" failures=\"{failures}\" skipped=\"{skipped}\">"
            )?;
            for Check { name, status, detail, seconds, .. } in &report.checks {
                let body = match status {
                    Status::Failed => {
                        let first = escape(detail.lines().next().unwrap_or(""));
                        format!("<failure message=\"{first}\">{}</failure>", escape(detail))
                    }
                    Status::Inspected if skipped > 0 => {
                        format!(
                            "<skipped message=\"inspected only: {}\"/>",
                            escape(report.reason.as_deref().unwrap_or(detail))
                        )
                    }
                    _ => String::new(),
                };
                writeln!(
                    xml,
                    "    <testcase classname=\"{target}\" name=\"{}\" time=\"{seconds}\">{body}</testcase>",
                    escape(name)
                )?;
            }
            xml += "  </testsuite>\n";
        }
        Ok(xml + "</testsuites>\n")
    }
}

/// XML has no way to write most control characters, which programs do print.
fn escape(text: &str) -> String {
    let is_illegal = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{fffe}' | '\u{ffff}')
    };
    text.replace(is_illegal, "")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}
