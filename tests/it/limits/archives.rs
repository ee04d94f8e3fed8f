//! Archives and layers that claim or hold too much.

use std::io::Write;

use serde_json::Value;
use tar::EntryType;

use super::{capped, capped_at};
use crate::support::base_image::{self, Layer, gzip};
use crate::support::loopback::sha256;
use crate::support::{Project, Run, program};

const GIB: u64 = 1 << 30;

/// A project that takes its program out of this archive.
pub fn taking(name: &str, archive: &[u8]) -> Project {
    let binaries = format!("binaries: [{{name: acme, prebuilt: {name}}}]");
    let project = Project::new(&format!("project: acme\ntargets: [linux/amd64]\n{binaries}\n"));
    project.write(name, archive);
    project
}

pub fn release_from(name: &str, archive: &[u8]) -> Run {
    capped(&taking(name, archive), &["release"])
}

/// A project with an image on these layers.
pub fn on_base(layers: Vec<Layer>) -> Project {
    let project =
        Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", "images: [{base: 'oci:./base'}]\n");
    base_image::write(&project.path("base"), vec![("amd64", layers)]);
    project
}

pub fn zip(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, bytes) in entries {
        zip.start_file(path, zip::write::SimpleFileOptions::default().large_file(true)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn with_program(layer: Layer) -> Vec<u8> {
    layer.file("acme", program("linux/amd64", "1.0.0")).bytes()
}

/// gzip members can follow one another, so a gigabyte of zeros takes no time to make.
fn bomb(start: &[u8], mebibytes: usize) -> Vec<u8> {
    [gzip(start), gzip(&vec![0; 1 << 20]).repeat(mebibytes)].concat()
}

#[test]
fn a_tar_is_refused_at_the_header_that_claims_too_much() {
    for (kind, size, said) in [
        (EntryType::Regular, 33 * GIB, "limit of 32 GiB"),
        (EntryType::Directory, 33 * GIB, "limit of 32 GiB"),
        (EntryType::GNULongName, GIB, "limit of 1 MiB"),
        (EntryType::GNULongLink, GIB, "limit of 1 MiB"),
        (EntryType::XHeader, GIB, "limit of 1 MiB"),
    ] {
        let layer = || Layer::new().claim(kind, "acme", "", size);
        release_from("a.tgz", &bomb(&layer().bytes(), 1024)).fails(1, &[said]);
        let padded = layer().file("rest", vec![0; 2 << 20]);
        capped(&on_base(vec![padded]), &["release"]).fails(1, &["its layer", said]);
    }
    let long = |length: usize| gzip(&with_program(Layer::new().file(&"a".repeat(length), "")));
    release_from("a.tgz", &long(4096)).ok();
    release_from("a.tgz", &long(4097)).fails(1, &["limit of 4096 bytes"]);
    release_from("a.tgz", &bomb(&with_program(Layer::new()), 99)).fails(1, &["limit of 64 MiB"]);
}

#[test]
fn a_zip_is_held_to_the_sizes_that_it_claims() {
    let program = program("linux/amd64", "1.0.0");
    let claiming = |size: u64| {
        let (mut bytes, real) = (zip(&[("acme", &program)]), (program.len() as u64).to_le_bytes());
        let places: Vec<usize> = memchr::memmem::find_iter(&bytes, &real).collect();
        places.iter().for_each(|at| bytes[*at..][..8].copy_from_slice(&size.to_le_bytes()));
        release_from("a.zip", &bytes)
    };
    claiming(program.len() as u64).ok();
    claiming(33 * GIB).fails(1, &["limit of 32 GiB"]);
    claiming(100).fails(1, &["in the archive a.zip"]);
}

#[test]
fn a_window_has_a_limit() {
    let tar = with_program(Layer::new());
    let zstd = |bits: u32| {
        let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
        zstd.write_all(&tar).unwrap();
        let mut bytes = zstd.finish().unwrap();
        // The window's descriptor: RFC 8878, 3.1.1.1.2.
        bytes[5] = (bits as u8 - 10) << 3;
        release_from("a.tar.zst", &bytes)
    };
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&tar).unwrap();
    let packed = xz.finish().unwrap();
    let xz = |bits: u32| {
        // The first block's header holds the dictionary's size, and ends in its own checksum.
        let mut bytes = packed.clone();
        bytes[16] = (bits as u8 - 12) * 2;
        let sum = crc32fast::hash(&bytes[12..20]);
        bytes[20..24].copy_from_slice(&sum.to_le_bytes());
        release_from("a.tar.xz", &bytes)
    };
    for release in [&zstd as &dyn Fn(u32) -> Run, &xz] {
        release(28).ok();
        release(31).fails(1, &["window", "limit of 256 MiB"]);
    }
}

#[test]
fn ordinary_oddities_are_no_reason_to_refuse() {
    let layer = Layer::new().claim(EntryType::XGlobalHeader, "pax_global_header", "", 0);
    let layer = layer.file("man/Foo::Bar.3", "").claim(EntryType::Regular, "a//./b", "", 0);
    // bsdtar pads what it writes to a pipe.
    release_from("a.tgz", &[gzip(&with_program(layer)), vec![0; 9000]].concat()).ok();
}

#[test]
fn a_base_whose_layers_add_up_to_too_much_is_not_pulled() {
    let project = on_base(vec![Layer::skeleton(), Layer::new()]);
    let read = |entry: &Value| -> Value {
        let name = format!("base/blobs/{}", entry["digest"].as_str().unwrap().replace(':', "/"));
        serde_json::from_str(&project.read(&name)).unwrap()
    };
    let mut top: Value = serde_json::from_str(&project.read("base/index.json")).unwrap();
    let mut image = read(&read(&top["manifests"][0])["manifests"][0]);
    (0..2).for_each(|layer| image["layers"][layer]["size"] = (17 * GIB).into());
    let digest = sha256(image.to_string().as_bytes());
    top["manifests"][0]["digest"] = format!("sha256:{digest}").into();
    project.write(&format!("base/blobs/sha256/{digest}"), image.to_string());
    project.write("base/index.json", top.to_string());
    capped(&project, &["release"]).fails(1, &["layers are too large", "limit of 32 GiB"]);
}

#[test]
fn a_base_has_a_number_of_index_entries() {
    let project = on_base(vec![Layer::skeleton()]);
    let mut index: Value = serde_json::from_str(&project.read("base/index.json")).unwrap();
    // Three levels that each name the one below 999 times.
    for _ in 0..3 {
        let mut entry = index["manifests"][0].clone();
        index["manifests"] = vec![entry.clone(); 999].into();
        let digest = sha256(index.to_string().as_bytes());
        project.write(&format!("base/blobs/sha256/{digest}"), index.to_string());
        entry["digest"] = format!("sha256:{digest}").into();
        index["manifests"] = vec![entry].into();
    }
    project.write("base/index.json", index.to_string());
    capped(&project, &["release"]).fails(1, &["limit of 1000 entries"]);
}

#[test]
#[ignore = "takes minutes"]
fn slow_a_million_entries_and_31_gib_pass_and_no_more() {
    let folder = |path: &str| Layer::new().claim(EntryType::Directory, path, "", 0).unfinished();
    let thousand = gzip(&folder("a").repeat(1000));
    let end = gzip(&with_program(Layer::new()));
    let release = |start: Vec<u8>| {
        let project = taking("a.tgz", &[start, end.clone()].concat());
        capped_at(&project, "-d 262144 -t 900 -f 524288", &["release"])
    };
    release(thousand.repeat(999)).ok();
    release(thousand.repeat(1000)).fails(1, &["limit of 1000000 entries"]);
    let named = Layer::new().file(&"a".repeat(4000), "").unfinished();
    release(gzip(&named.repeat(1000)).repeat(70)).fails(1, &["paths", "limit of 256 MiB"]);
    let big = |size| Layer::new().claim(EntryType::Regular, "big", "", size).unfinished();
    let most = bomb(&big(31 * GIB), 31 << 10);
    release(most.clone()).ok();
    release([most, gzip(&big(GIB))].concat()).fails(1, &["limit of 32 GiB"]);
}
