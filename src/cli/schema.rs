//! `crossdock schema`.

pub fn run() -> anyhow::Result<()> {
    crate::ui::print_json(&crate::config::schema())
}
