//! Archives and checksums, read by other people's programs.

use crate::support::{Project, tree};

const LONG: &str = "a-folder-with-a-long-name/that-goes-on-for-more-than-the-hundred-bytes/that-an-old-tar-header-has-room-for/é.txt";

fn project(archives: &str) -> Project {
    let project =
        Project::prebuilt(&["linux/amd64", "windows/amd64"], &["acme"], "1.0.0", archives);
    // Several batches of chunks, of text and of noise.
    let mut random = fastrand::Rng::with_seed(7);
    let big: Vec<u8> = (0..9_000_000u32)
        .map(|at| if at % 3_000_000 < 500_000 { random.u8(..) } else { (at / 7 % 61) as u8 })
        .collect();
    project.write("data/big", big).write("data/empty", "").write(&format!("data/{LONG}"), "long");
    project
        .write_executable("run.sh", "#!/bin/sh\n")
        .write("run.cmd", "@echo off\r\n")
        .write("LICENSE", "MIT");
    project
}

const READ_WITH_GO: &str = r#"package main

import ("archive/tar"; "archive/zip"; "compress/gzip"; "io"; "os"; "path/filepath")

func must[T any](value T, err error) T { if err != nil { panic(err) }; return value }

func save(name string, from io.Reader) {
	name = filepath.Join(os.Args[2], name)
	os.MkdirAll(filepath.Dir(name), 0o755)
	must(io.Copy(must(os.Create(name)), from))
}

func main() {
	if filepath.Ext(os.Args[1]) == ".zip" {
		for _, file := range must(zip.OpenReader(os.Args[1])).File { save(file.Name, must(file.Open())) }
		return
	}
	unzipped := must(gzip.NewReader(must(os.Open(os.Args[1]))))
	unzipped.Multistream(false)
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err == io.EOF { must(io.Copy(io.Discard, unzipped)); return }
		save(must(header, err).Name, files)
	}
}
"#;

#[test]
#[ignore = "needs bsdtar, unzip, xz, zstd, Python and Go"]
fn every_reader_gets_the_same_files_from_every_format() {
    let entry = |format: &str| {
        format!("- {{name_template: a, targets: linux, files: data, format: {format}}}\n")
    };
    let project = project(&format!(
        "archives:\n{}",
        ["tar.gz", "tar.xz", "tar.zst", "zip"].map(entry).concat()
    ));
    project.release(&[]);
    project.write("read.go", READ_WITH_GO).sh("CGO_ENABLED=0 go build -trimpath read.go; mkdir want; cp -r data vendor/linux-amd64/acme want");
    for unpack in [
        "tar -xf dist/a.tar.gz -C out",
        "tar -xf dist/a.tar.xz -C out",
        "tar -xf dist/a.tar.zst -C out",
        "bsdtar -xf dist/a.tar.gz -C out",
        "bsdtar -xf dist/a.zip -C out",
        "cat dist/a.zip | bsdtar -xf - -C out",
        "unzip -q dist/a.zip -d out",
        "python3 -m tarfile -e dist/a.tar.gz out",
        "python3 -m zipfile -e dist/a.zip out",
        "./read dist/a.tar.gz out",
        "./read dist/a.zip out",
    ] {
        project.sh(&format!("export LC_ALL=C.UTF-8; rm -rf out; mkdir out; {unpack}"));
        assert_eq!(tree(&project.path("out")), tree(&project.path("want")), "{unpack}");
    }
    project.run(&["verify"]).ok();
}

#[test]
#[ignore = "needs unzip"]
fn files_are_wrapped_renamed_and_chosen_by_system() {
    let project = project(
        "archives:\n- wrap: true\n  bin_dir: bin\n  name_template: '{{ os }}'\n  files:\n  - {src: LICENSE, dst: doc/COPYING, mode: 444}\n  \
         - {src: run.sh, targets: linux}\n  - {src: '*.cmd', dst: bin, targets: windows}\n  - {src: 'data/**/*.txt', flatten: true, targets: linux}\n",
    );
    project.release(&[]);
    assert_eq!(
        project.sh("export LC_ALL=C.UTF-8 TZ=UTC; tar -tvf dist/linux.tar.gz | awk '{print $1, $2, $4, $6}'"),
        "-rwxr-xr-x 0/0 2026-01-01 linux/bin/acme\n-r--r--r-- 0/0 2026-01-01 linux/doc/COPYING\n\
         -rwxr-xr-x 0/0 2026-01-01 linux/run.sh\n-rw-r--r-- 0/0 2026-01-01 linux/é.txt\n"
    );
    assert_eq!(
        project.sh("unzip -Z -T dist/windows.zip | awk '/^-/ {print $1, $3, $7, $8}'"),
        "-rwxr-xr-x unx 20260101.000000 windows/bin/acme.exe\n-rw-r--r-- unx 20260101.000000 windows/bin/run.cmd\n\
         -r--r--r-- unx 20260101.000000 windows/doc/COPYING\n"
    );
}

#[test]
#[ignore = "needs b3sum"]
fn checksums_of_every_kind_hold() {
    let project = project(
        "archives: [{format: binary}]\nchecksums: [{algorithm: sha512, name_template: SHA512SUMS}, blake3, {per_file: true}]\n",
    );
    project.release(&[]);
    let said = project.sh(
        "cd dist; sha256sum -c acme-1.0.0-checksums.txt *.sha256; sha512sum -c SHA512SUMS; b3sum -c acme-1.0.0-checksums-blake3.txt
        ./acme-v1.0.0-linux-amd64",
    );
    assert_eq!(said.matches("acme-v1.0.0-windows-amd64.exe: OK").count(), 4, "{said}");
    assert!(said.ends_with(" 1.0.0\n"), "{said}");
}

#[test]
fn bytes_do_not_depend_on_folder_umask_times_jobs_or_selection() {
    let project = project("archives: [{files: [data, run.sh]}, {name: other}]\nimages: [{}]\n");
    project.release(&["--jobs", "1"]);
    project.sh(
        "umask 077; mkdir '../else where'; cp -r .git .gitignore * '../else where'; cd '../else where'; rm -r dist
        find . -path ./.git -prune -o -exec touch -d 2001-01-01 {} +
        TZ=Asia/Tokyo $CROSSDOCK release --jobs 7; $CROSSDOCK release --only acme --target windows/amd64 --out ../part",
    );
    let whole = tree(&project.path("dist"));
    assert_eq!(tree(&project.path("../else where/dist")), whole);
    let name = "acme-v1.0.0-windows-amd64.zip";
    assert_eq!(tree(&project.path("../part"))[name], whole[name]);
    assert!(project.read("../part/manifest.json").contains("\"complete\": false"));
}

#[test]
#[ignore = "needs bsdtar and unzip"]
fn a_path_of_3000_bytes_fits_in_tar_and_zip() {
    let path = format!("{}/", "é".repeat(127)).repeat(12) + "LICENSE";
    let project = project(&format!(
        "archives: [{{name_template: a, files: [{{src: LICENSE, dst: {path}}}]}}]\n"
    ));
    project.release(&[]);
    for unpack in [
        "tar -xf ../dist/a.tar.gz",
        "bsdtar -xf ../dist/a.tar.gz",
        "bsdtar -xf ../dist/a.zip",
        "unzip -q ../dist/a.zip",
    ] {
        project.sh(&format!(
            "export LC_ALL=C.UTF-8; rm -rf out; mkdir out; cd out; {unpack}; cmp {path} ../LICENSE"
        ));
    }
    project.run(&["verify"]).ok();
}

/// Noise doesn't shrink, so the archive itself, and the offset of `last`, pass 4 GiB too.
#[test]
#[ignore = "needs bsdtar, openssl and unzip, 20 GB of disk and 15 minutes"]
fn slow_a_file_over_4_gib_fits_in_tar_and_zip() {
    let project = project("archives: [{name_template: a, files: [huge, last]}]\n");
    project.write("last", "last").write(".gitignore", "/dist\n/huge\n");
    project.sh(
        "head -c 4200M /dev/zero | openssl enc -aes-128-ctr -K 00 -iv 00 >huge; $CROSSDOCK release",
    );
    assert!(project.path("dist/a.zip").metadata().unwrap().len() > 1 << 32);
    for read in [
        "tar -xOf dist/a.tar.gz",
        "bsdtar -xOf dist/a.tar.gz",
        "bsdtar -xOf dist/a.zip",
        "unzip -p dist/a.zip",
    ] {
        project.sh(&format!("{read} huge last | cmp - <(cat huge last)"));
    }
    project.run(&["verify"]).ok();
}
