//! `crossdock targets`.

use serde_json::json;

use super::Common;
use crate::model::target::{Row, TABLE};
use crate::support::{text, ui};

pub fn run(common: &Common) -> anyhow::Result<()> {
    let known = |text: &'static str| (!text.is_empty()).then_some(text);
    if common.json {
        let describe = |row: &Row| {
            json!({
                "target": row.name,
                "triple": known(row.triple),
                "goarch": known(row.goarch),
                "oldest_glibc": row.glibc,
            })
        };
        return ui::print_json(
            &json!({ "targets": TABLE.iter().map(describe).collect::<Vec<_>>() }),
        );
    }
    let mut rows =
        vec![["target", "Rust triple", "GOARCH", "oldest glibc"].map(String::from).to_vec()];
    rows.extend(TABLE.iter().map(|row| {
        let triple = if row.goarch.is_empty() { "(amd64 and arm64, merged)" } else { row.triple };
        let glibc = row.glibc.map(String::from).unwrap_or_default();
        vec![row.name.into(), triple.into(), row.goarch.into(), glibc]
    }));
    ui::print(text::table(&rows))
}
