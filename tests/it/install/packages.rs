//! Homebrew formulas and Scoop manifests in real git repositories, and cargo-binstall's names.

use std::fs;
use std::process::Command;

use serde_json::Value;

use super::shop::{HOST, SIX, Says, Shop, script};
use crate::support::loopback::{get, sha256};
use crate::support::{program, run};

const PACKAGES: &str = "homebrew: [{repository: ../tap}]\nscoop: [{repository: ../tap}]";

fn git(shop: &Shop, args: &str) -> String {
    run(Command::new("git").arg("-C").arg(shop.path("../tap")).args(args.split(' '))).ok().stdout
}

fn with_tap(targets: &str, settings: &str) -> Shop {
    let shop = Shop::new(targets, &format!("{PACKAGES}\n{settings}"));
    fs::create_dir(shop.path("../tap")).unwrap();
    git(&shop, "init --bare");
    shop
}

#[test]
fn packages_follow_the_highest_stable_version() {
    let shop = with_tap(SIX, "license: MIT OR Apache-2.0");
    shop.release("1.2.0");
    shop.crossdock("publish --dry-run").ok().says("commit  Formula/acme.rb");
    assert_eq!(git(&shop, "rev-list --all"), "");
    shop.crossdock("publish").ok();
    shop.crossdock("publish").ok();
    ["1.1.5", "2.0.0-rc.1", "1.10.0+b7"].iter().for_each(|version| shop.publish(version));
    assert_eq!(
        git(&shop, "log --format=%s"),
        "acme 1.10.0+b7\nacme 1.10.0+b7\nacme 1.2.0\nacme 1.2.0\n"
    );

    let scoop: Value = serde_json::from_str(&git(&shop, "show HEAD:bucket/acme.json")).unwrap();
    assert_eq!([&scoop["version"], &scoop["license"]], ["1.10.0+b7", "MIT|Apache-2.0"]);
    for (key, arch) in [("64bit", "amd64"), ("arm64", "arm64")] {
        let (entry, ending) = (&scoop["architecture"][key], format!("%2Bb7-windows-{arch}.zip"));
        let url = entry["url"].as_str().filter(|url| url.ends_with(&ending)).unwrap();
        assert_eq!(entry["hash"], sha256(&get(url).unwrap()));
        assert_eq!(entry["bin"], serde_json::json!(["acme-language-calc.exe", "acme.exe"]));
    }
}

#[test]
fn packages_leave_a_yanked_version() {
    let shop = with_tap("linux/amd64, windows/amd64", "");
    let files = || git(&shop, "show HEAD:Formula/acme.rb HEAD:bucket/acme.json");
    let [old, new] = ["1.0.0", "1.1.0"].map(|version| {
        shop.publish(version);
        files()
    });
    shop.crossdock("yank 1.1.0 --dry-run").ok().says("commit  Formula/acme.rb");
    assert_eq!(files(), new);
    shop.crossdock("yank 1.1.0").ok();
    assert_eq!(files(), old);
    shop.crossdock("publish").ok().says("stays yanked");
    assert_eq!(files(), old);
    shop.crossdock("yank 1.0.0").ok().says("remove  Formula/acme.rb");
    assert_eq!(git(&shop, "ls-tree -r HEAD"), "");
    shop.crossdock("yank 1.1.0 --undo").ok();
    assert_eq!(files(), new);
    shop.crossdock("yank 1.0.0 --undo").ok();
    shop.crossdock("yank 1.0.0").ok();
    assert_eq!(files(), new);
}

#[test]
fn nothing_is_committed_before_the_files_are_live() {
    let shop = with_tap("linux/amd64, windows/amd64", "");
    shop.configure(&format!("{PACKAGES}\ninstallers: {{base_url: '{}/elsewhere'}}", shop.url()));
    shop.release("1.0.0");
    shop.crossdock("publish").fails(1, &["elsewhere/acme-v1.0.0-linux-amd64.tar.gz is not there"]);
    assert_eq!(git(&shop, "rev-list --all"), "");

    shop.configure("homebrew: [{repository: ../no-such-tap}]");
    shop.release("1.1.0");
    shop.crossdock("publish").fails(1, &["no-such-tap"]);
    assert!(!shop.site("acme-v1.1.0-linux-amd64.tar.gz").exists());
}

#[test]
fn a_refused_push_is_tried_again() {
    let shop = with_tap("linux/amd64, windows/amd64", "");
    script(&shop.path("../tap/hooks/pre-receive"), "[ -e tried ] || { touch tried; exit 1; }");
    shop.publish("1.0.0");
    assert_eq!(git(&shop, "ls-tree -r --name-only HEAD"), "Formula/acme.rb\nbucket/acme.json\n");
}

/// What a formula uses of Homebrew: it fetches, installs and tests the one for ARGV's platform.
const BREW: &str = r##"
require "digest"; require "fileutils"; require "open-uri"; require "pathname"; require "tmpdir"
class Pathname
  def install(files) = FileUtils.mv(files, tap(&:mkpath))
  def install_symlink(file) = FileUtils.ln_s(file, tap(&:mkpath))
end
class Formula
  SET = {}
  class << self
    %i[desc homepage version license url sha256].each { |key| define_method(key) { |value| SET[key] = value } }
    %w[macos linux arm intel].each { |key| define_method("on_#{key}") { |&block| block.call if ARGV.include?(key) } }
    def test(&block) = define_method(:test, &block)
  end
  def bin = PREFIX/"bin"
  def libexec = PREFIX/"libexec"
  def shell_output(command) = `#{command}`.tap { raise "failed" unless $?.success? }
  def assert_match(text, output) = output.include?(text) ? puts("tested #{text}") : raise(output)
end
load ARGV[0]
bytes = URI.open(Formula::SET[:url], proxy: false).read
raise "bad sha256" unless Digest::SHA256.hexdigest(bytes) == Formula::SET[:sha256]
puts Formula::SET.values_at(:desc, :url)
PREFIX = Pathname(Dir.pwd)
Dir.mktmpdir do |stage|
  IO.popen(["tar", "-xzf", "-", "-C", stage], "w") { |tar| tar.write(bytes) }
  top = Dir["#{stage}/*"]
  Dir.chdir(top.one? && File.directory?(top[0]) ? top[0] : stage) { Acme.new.install }
end
Acme.new.test if ARGV.include?("test")
"##;

#[test]
#[ignore = "needs ruby"]
fn the_formula_installs_each_archive_and_tests_the_version() {
    let description = r#"Says "hi" \ #{exit 9}"#;
    let shop = with_tap(
        SIX,
        &format!("description: '{description}'\narchives: [{{wrap: {{linux: 'true'}}}}]"),
    );
    shop.publish("1.0.0");
    fs::write(shop.path("../acme.rb"), git(&shop, "show HEAD:Formula/acme.rb")).unwrap();
    for (platform, target) in [
        ("macos arm", "darwin/arm64"),
        ("macos intel", "darwin/amd64"),
        ("linux arm", "linux/arm64"),
        ("linux intel", "linux/amd64"),
    ] {
        let (prefix, is_host) = (tempfile::tempdir().unwrap(), target == HOST);
        let mut ruby = Command::new("ruby");
        ruby.args(["-e", BREW])
            .arg(shop.path("../acme.rb"))
            .args(platform.split(' '))
            .args(is_host.then_some("test"));
        let said = run(ruby.current_dir(&prefix)).ok().says(description);
        assert_eq!(said.stdout.contains("tested 1.0.0"), is_host);
        assert!(fs::read(prefix.path().join("bin/acme")).unwrap() == program(target, "1.0.0"));
    }
}

#[test]
fn the_binstall_layout_names_archives_by_triple() {
    let shop = Shop::new(
        "darwin/arm64, linux/amd64-musl, windows/amd64",
        "archives: [{layout: binstall}]",
    );
    shop.release("1.0.0");
    for ending in [
        "aarch64-apple-darwin.tar.gz",
        "x86_64-unknown-linux-musl.tar.gz",
        "x86_64-pc-windows-gnu.zip",
    ] {
        assert!(shop.path(&format!("dist/acme-v1.0.0-{ending}")).exists(), "{ending}");
    }
}

#[test]
fn a_package_goes_beside_the_others() {
    let other = "echo 'class Other < Formula; end' > $formulas/other.rb; echo '{\"version\": \"1\"}' > other.json";
    for (formulas, expected) in [(".", "acme.rb"), ("HomebrewFormula", "HomebrewFormula/acme.rb")] {
        let shop = with_tap("linux/amd64, windows/amd64", "");
        let fill = format!(
            "formulas={formulas}; mkdir -p $formulas; {other}; git add .; git commit -qm Others"
        );
        crate::support::sh(
            &shop.path(".."),
            &format!("git clone -q tap own; cd own; {fill}; git push -q origin HEAD"),
        );
        shop.configure("homebrew: [{repository: ../tap, folder: Formula}]");
        shop.release("1.0.0");
        shop.crossdock("publish").fails(2, &["a new Formula/ would hide the packages"]);
        shop.configure(PACKAGES);
        shop.publish("1.0.1");
        let files = git(&shop, "ls-tree -r --name-only HEAD");
        let mut ours = Vec::from_iter(files.lines().filter(|name| name.contains("acme")));
        ours.sort_by_key(|name| name.ends_with(".rb"));
        assert_eq!(ours, ["acme.json", expected]);
    }
}
