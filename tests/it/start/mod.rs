//! A newcomer's way in: the tutorial, the xtask, the pinned crossdock, workflows and their nights.

mod channel;
mod first_run;
mod jobs;
mod tutorial;
mod workflows;
mod xtask;

use std::sync::OnceLock;

use crate::support::loopback::Server;
use crate::support::{Project, web};

/// The URL at which the crossdock under test is released, by itself.
fn releases() -> &'static str {
    static SERVER: OnceLock<Server> = OnceLock::new();
    let release = || {
        let site = concat!(env!("CARGO_TARGET_TMPDIR"), "/own-releases");
        let project = Project::new(&format!(
            "project: crossdock\ntargets: [linux/amd64]\nglibc: '2.41'\npublish: {{dir: '{site}'}}\n\
             binaries: {{name: crossdock, prebuilt: target/crossdock}}\n"
        ));
        project.tag(concat!("v", env!("CARGO_PKG_VERSION")));
        project.sh(&format!("rm -rf '{site}'; mkdir target; strip -o target/crossdock $CROSSDOCK; $CROSSDOCK release; $CROSSDOCK publish"));
        web::serve(site.as_ref(), 404)
    };
    &SERVER.get_or_init(release).url
}
