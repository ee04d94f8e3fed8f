//! What the lists of a dnf repository say of one rpm.

use anyhow::Result;
use rpm::{Dependency, DependencyFlags, FileType, PackageMetadata};

use super::format::Offer;
use super::xml::escape;

/// An rpm's element in the primary list, the list of files and the other one, as createrepo_c writes them.
pub fn describe(Offer { href, file, .. }: &Offer, rpm: &PackageMetadata) -> Result<[String; 3]> {
    let text = |value: Result<&str, rpm::Error>| escape(value.unwrap_or_default()).into_owned();
    let name = text(rpm.get_name());
    let arch = text(rpm.get_arch());
    let digest = file.sha256;
    let epoch = rpm.get_epoch().unwrap_or(0);
    let time = rpm.get_build_time()?;
    let version = format!(
        "<version epoch=\"{epoch}\" ver=\"{}\" rel=\"{}\"/>",
        text(rpm.get_version()),
        text(rpm.get_release())
    );
    let mut all_files = String::new();
    let mut usual_files = String::new();
    for entry in rpm.get_file_entries()? {
        let path = format!("{}{}", entry.dirname(), entry.basename());
        let is_folder = entry.file_type() == FileType::Dir;
        let element = format!(
            "<file{}>{}</file>",
            if is_folder { " type=\"dir\"" } else { "" },
            escape(&path)
        );
        usual_files
            .extend((path.starts_with("/etc/") || path.contains("bin/")).then_some(&*element));
        all_files += &element;
    }
    let mut relations = String::new();
    for (kind, all) in [
        ("provides", rpm.get_provides()?),
        ("requires", rpm.get_requires()?),
        ("conflicts", rpm.get_conflicts()?),
        ("obsoletes", rpm.get_obsoletes()?),
        ("recommends", rpm.get_recommends()?),
        ("suggests", rpm.get_suggests()?),
    ] {
        let entries = String::from_iter(
            all.iter().filter(|it| !it.name.starts_with("rpmlib(")).map(relation),
        );
        relations
            .extend((!entries.is_empty()).then(|| format!("<rpm:{kind}>{entries}</rpm:{kind}>")));
    }
    let parts = rpm.get_package_segment_offsets();
    let primary = format!(
        "<package type=\"rpm\"><name>{name}</name><arch>{arch}</arch>{version}<checksum type=\"sha256\" pkgid=\"YES\">{digest}</checksum>\
         <summary>{}</summary><description>{}</description><packager>{}</packager><url>{}</url><time file=\"{time}\" build=\"{time}\"/>\
         <size package=\"{}\" installed=\"{installed}\" archive=\"{installed}\"/><location href=\"{}\"/><format><rpm:license>{}</rpm:license>\
         <rpm:vendor>{}</rpm:vendor><rpm:group>{}</rpm:group><rpm:buildhost>{}</rpm:buildhost><rpm:sourcerpm>{}</rpm:sourcerpm>\
         <rpm:header-range start=\"{}\" end=\"{}\"/>{relations}{usual_files}</format></package>",
        text(rpm.get_summary()),
        text(rpm.get_description()),
        text(rpm.get_packager()),
        text(rpm.get_url()),
        file.size,
        escape(href),
        text(rpm.get_license()),
        text(rpm.get_vendor()),
        text(rpm.get_group()),
        text(rpm.get_build_host()),
        text(rpm.get_source_rpm()),
        parts.header,
        parts.payload,
        installed = rpm.get_installed_size()?,
    );
    let short = |body: &str| {
        format!(
            "<package pkgid=\"{digest}\" name=\"{name}\" arch=\"{arch}\">{version}{body}</package>"
        )
    };
    Ok([primary, short(&all_files), short("")])
}

fn relation(Dependency { name, flags, version }: &Dependency) -> String {
    let signs = [
        (DependencyFlags::LE, "LE"),
        (DependencyFlags::GE, "GE"),
        (DependencyFlags::LESS, "LT"),
        (DependencyFlags::GREATER, "GT"),
        (DependencyFlags::EQUAL, "EQ"),
    ];
    let mut text = format!("<rpm:entry name=\"{}\"", escape(name));
    if let Some((_, sign)) = signs.iter().find(|(own, _)| flags.contains(*own)) {
        let (epoch, rest) = version.split_once(':').unwrap_or(("0", version));
        let (version, release) = rest.rsplit_once('-').map_or((rest, None), |(a, b)| (a, Some(b)));
        text +=
            &format!(" flags=\"{sign}\" epoch=\"{}\" ver=\"{}\"", escape(epoch), escape(version));
        text.extend(release.map(|release| format!(" rel=\"{}\"", escape(release))));
    }
    let is_early = flags.intersects(DependencyFlags::SCRIPT_PRE | DependencyFlags::SCRIPT_POST);
    text + if is_early { " pre=\"1\"/>" } else { "/>" }
}
