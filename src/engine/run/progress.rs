//! Shows what is running: live on a terminal, and as plain lines anywhere else.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use crate::support::ui;

pub struct Progress {
    total: ProgressBar,
    explain: bool,
}

/// A task that is being shown. It leaves the screen when dropped.
pub struct Shown {
    line: ProgressBar,
    start: Instant,
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template)
        .unwrap_or_else(|_| ProgressStyle::default_bar())
        .progress_chars("=> ")
}

impl Progress {
    pub fn new(tasks: usize, explain: bool) -> Self {
        let total = ProgressBar::new(tasks as u64)
            .with_style(style("   Releasing [{bar:30}] {pos}/{len} steps, {elapsed}"));
        Self { total: ui::LIVE.add(total), explain }
    }

    /// Shows a task that has work to do. `slow` ones get a line of their own in a log.
    pub fn start(&self, label: &str, reason: &str, slow: bool) -> Shown {
        if self.explain {
            ui::say("Running", format_args!("{label}, because {reason}"));
        } else if slow && ui::LIVE.is_hidden() {
            ui::say("Running", label);
        }
        let line =
            ProgressBar::new_spinner().with_style(style("{elapsed:>12} {prefix} {wide_msg:.dim}"));
        let line = ui::LIVE.insert_before(&self.total, line.with_prefix(label.to_owned()));
        if slow && !ui::LIVE.is_hidden() {
            line.enable_steady_tick(Duration::from_millis(250));
        }
        Shown { line, start: Instant::now() }
    }

    pub fn count_one(&self) {
        self.total.inc(1);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.total.finish_and_clear();
    }
}

impl Shown {
    /// Says what the task is doing now, on a terminal.
    pub fn detail(&self, text: &str) {
        self.line.set_message(text.to_owned());
    }

    pub fn finished(&self, label: &str) {
        ui::say("Finished", format_args!("{label} in {:.1}s", self.start.elapsed().as_secs_f64()));
    }
}

impl Drop for Shown {
    fn drop(&mut self) {
        self.line.finish_and_clear();
        ui::LIVE.remove(&self.line);
    }
}
