//! A work folder with real compilers' files in it, damaged as crashes and CI caches damage it.

use crate::support::programs::{BOTH, compiled, zig_home};
use crate::support::{Project, tree};

#[test]
fn a_bare_program_gets_its_mode_back() {
    let project =
        Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", "archives: {format: binary}");
    project.sh("$CROSSDOCK release; chmod -x dist/*amd64; $CROSSDOCK release; test -x dist/*amd64");
}

#[test]
#[ignore = "needs Go"]
fn a_rerun_mends_the_compilers_folders() {
    let project = compiled(BOTH);
    project.release(&[]);
    let clean = tree(&project.path("dist"));
    let flip = "for f in $(find store cargo -type f -size +10k); do
        printf xxxx | dd of=$f bs=1 seek=9999 conv=notrunc status=none; done";
    for damage in [
        "find . -type f -exec truncate -s 0 {} +",
        "rm -r cargo store",
        flip,
        &format!("{flip}; rm -r records"),
        "find cargo -name '*.rlib' -o -name '*.rmeta' | xargs truncate -s 100; rm -r store",
    ] {
        project.sh(&format!("rm -r dist; cd .crossdock; {damage}"));
        project.release(&[]);
        assert_eq!(tree(&project.path("dist")), clean, "{damage}");
    }
}

#[test]
#[ignore = "needs a minute"]
fn slow_a_rerun_mends_zigs_cache() {
    let project = compiled("{cargo: oxide}");
    project.sh(&format!(
        "mkdir ../cache; ln -s '{}' ../cache; export CROSSDOCK_CACHE_DIR=../cache
         $CROSSDOCK release --out ../clean
         for damage in -delete '-exec truncate -s 0 {{}} +'; do
             find ../cache/*-cache/o -name '*.a' $damage; rm -r .crossdock
             $CROSSDOCK release; diff -r dist ../clean
         done",
        zig_home().display()
    ));
}
