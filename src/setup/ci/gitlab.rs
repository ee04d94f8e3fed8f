//! What the user's own .gitlab-ci.yml means for the jobs that it includes.

use std::path::Path;

use serde::Serialize;

use crate::support::limit::DOCUMENT;
use crate::support::yaml::Node;

/// The file that GitLab starts from. It is the user's, and includes ours.
pub const ENTRY: &str = ".gitlab-ci.yml";
pub const MOST_NEEDS: usize = 50;

#[derive(Serialize)]
pub struct UsersPipeline {
    /// All its jobs run for merge requests. Otherwise one of ours alone would make a pipeline for
    /// the request, and only that one would have to pass.
    has_merge_requests: bool,
    /// The last of its own stages, which replace the usual ones.
    stage: Option<String>,
}

impl UsersPipeline {
    pub fn read(top: &Path) -> Self {
        let text = DOCUMENT.read_text(&top.join(ENTRY)).unwrap_or_default();
        let workflow = section(&text, "workflow");
        // A rule may also name merge requests to turn them off.
        let is_for_requests = |rule: &str| {
            let is_named =
                rule.contains("merge_request_event") || rule.contains("CI_MERGE_REQUEST_I");
            is_named && !rule.contains("never") && !rule.contains("!=")
        };
        let stages = Node::parse(&section(&text, "stages"), Path::new(ENTRY));
        let stages =
            stages.and_then(|tree| tree.read::<std::collections::BTreeMap<String, Vec<String>>>());
        Self {
            has_merge_requests: workflow.split("- ").any(is_for_requests)
                || section(&text, "include").contains("Workflows/MergeRequest-Pipelines"),
            stage: stages
                .into_iter()
                .flatten()
                .flat_map(|(_, all)| all)
                .rfind(|it| !it.starts_with('.')),
        }
    }
}

/// The lines of one top-level key. The whole file may have tags that only GitLab reads.
fn section(text: &str, key: &str) -> String {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut lines = lines.skip_while(|line| !line.starts_with(&format!("{key}:")));
    let first = lines.next();
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with([' ', '-']));
    first.into_iter().chain(rest).map(|line| format!("{line}\n")).collect()
}
