//! `crossdock schema`.

pub fn run() -> anyhow::Result<()> {
    crate::support::ui::print_json(&crate::model::config::schema())
}
