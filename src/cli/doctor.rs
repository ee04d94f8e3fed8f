//! `crossdock doctor`.

use anyhow::{Result, ensure};

use super::{Common, Selection};
use crate::build::toolchain::{Need, Toolchains, user_cache};
use crate::release::Planned;
use crate::support::{text, ui};

pub fn run(common: &Common, selection: &Selection) -> Result<()> {
    let Planned { plan, facts, .. } =
        Planned::load(&common.config_path()?, &common.out_dir()?, &selection.request())?;
    let needs = Toolchains::probe(&plan)?.needs();
    let ready = needs.iter().all(|need| need.present || need.automatic);
    let (work, cache) = (facts.work.display().to_string(), user_cache()?.display().to_string());
    if common.json {
        ui::print_json(
            &serde_json::json!({ "ready": ready, "needs": needs, "work_dir": work, "cache_dir": cache }),
        )?;
    } else {
        let row = |need: &Need| {
            let advice = match (need.present, need.automatic, &need.fix) {
                (true, ..) => String::new(),
                (false, true, _) => "`release` will install it".into(),
                (false, _, Some(fix)) => format!("run: {fix}"),
                (false, _, None) => "install it".into(),
            };
            vec![if need.present { "ok" } else { "missing" }.to_owned(), need.what.clone(), advice]
        };
        let rows = text::table(&needs.iter().map(row).collect::<Vec<_>>());
        ui::print(format_args!("{rows}build state is in {work}, and zig in {cache}\n"))?;
    }
    ensure!(ready, "this machine lacks something that `release` can't install by itself");
    Ok(())
}
