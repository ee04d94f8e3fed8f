//! Base images for the tests, shaped like Debian's and made from this machine's C libraries.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};
use tar::{EntryType, Header};

use super::loopback::sha256;

const OCI: &str = "application/vnd.oci.image";

/// A layer's entries.
pub struct Layer(tar::Builder<Vec<u8>>);

impl Layer {
    pub fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    fn header(kind: EntryType, mode: u32, owner: u64, size: usize) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_uid(owner);
        header.set_gid(owner);
        header.set_size(size as u64);
        header
    }

    pub fn file(mut self, path: &str, bytes: impl AsRef<[u8]>) -> Self {
        let mut header = Self::header(EntryType::Regular, 0o755, 0, bytes.as_ref().len());
        self.0.append_data(&mut header, path, bytes.as_ref()).unwrap();
        self
    }

    fn folder(mut self, path: &str, mode: u32, owner: u64) -> Self {
        let mut header = Self::header(EntryType::Directory, mode, owner, 0);
        self.0.append_data(&mut header, path, &[][..]).unwrap();
        self
    }

    fn link(mut self, path: &str, to: &str) -> Self {
        self.0.append_link(&mut Self::header(EntryType::Symlink, 0o777, 0, 0), path, to).unwrap();
        self
    }

    /// A header alone, which may name any path and claim any size.
    pub fn claim(mut self, kind: EntryType, path: &str, link: &str, size: u64) -> Self {
        let mut header = Self::header(kind, 0o644, 0, size as usize);
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
        header.set_cksum();
        self.0.get_mut().extend(header.as_bytes());
        self
    }

    pub fn bytes(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }

    /// Without the blocks that end a tar.
    pub fn unfinished(self) -> Vec<u8> {
        self.0.get_ref().clone()
    }

    /// Folders, users and a merged /usr, but no C library.
    pub fn skeleton() -> Self {
        let folders = ["./etc/", "./home/", "./usr/", "./usr/bin/", "./usr/lib/"];
        (folders.iter().fold(Self::new(), |layer, path| layer.folder(path, 0o755, 0)))
            .folder("./home/app/", 0o700, 1000)
            .folder("./tmp/", 0o1777, 0)
            .link("./bin", "usr/bin")
            .link("./lib", "usr/lib")
            .link("./lib64", "usr/lib")
            .file("./etc/passwd", "root:x:0:0::/:\napp:x:1000:1000::/home/app:\n")
    }

    /// Debian's glibc for `amd64` or `arm64`.
    pub fn glibc(arch: &str) -> Self {
        let (cpu, loader) = match arch {
            "amd64" => ("x86_64", "ld-linux-x86-64.so.2"),
            _ => ("aarch64", "ld-linux-aarch64.so.1"),
        };
        let dir = match cpu == std::env::consts::ARCH {
            true => format!("/lib/{cpu}-linux-gnu"),
            false => format!("/usr/{cpu}-linux-gnu/lib"),
        };
        let names =
            [loader, "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "libresolv.so.2"];
        names.iter().fold(Self::new(), |layer, name| {
            layer.file(&format!("usr/lib/{name}"), std::fs::read(format!("{dir}/{name}")).unwrap())
        })
    }
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// Writes an OCI layout whose one index, tagged `1`, has these architectures. Returns its digest.
pub fn write(dir: &Path, platforms: Vec<(&str, Vec<Layer>)>) -> String {
    std::fs::create_dir_all(dir.join("blobs/sha256")).unwrap();
    let put = |kind: &str, bytes: &[u8]| {
        std::fs::write(dir.join("blobs/sha256").join(sha256(bytes)), bytes).unwrap();
        json!({"mediaType": format!("{OCI}.{kind}"), "digest": format!("sha256:{}", sha256(bytes)), "size": bytes.len()})
    };
    let document = |kind: &str, mut fields: Value| {
        fields["schemaVersion"] = 2.into();
        fields["mediaType"] = format!("{OCI}.{kind}").into();
        put(kind, fields.to_string().as_bytes())
    };
    let mut manifests = Vec::new();
    for (arch, layers) in platforms {
        let (mut packed, mut diff_ids) = (Vec::new(), Vec::new());
        for tar in layers.into_iter().map(Layer::bytes) {
            packed.push(put("layer.v1.tar+gzip", &gzip(&tar)));
            diff_ids.push(format!("sha256:{}", sha256(&tar)));
        }
        let labels = json!({"team": "base", "org.opencontainers.image.vendor": "Bases"});
        let config = json!({
            "os": "linux", "architecture": arch, "rootfs": {"type": "layers", "diff_ids": diff_ids},
            "config": {"Env": ["PATH=/usr/local/bin:/usr/bin", "LANG=C"], "Cmd": ["sh"], "User": "app", "Labels": labels},
        });
        let config = put("config.v1+json", config.to_string().as_bytes());
        let mut entry = document("manifest.v1+json", json!({"config": config, "layers": packed}));
        entry["platform"] = json!({"os": "linux", "architecture": arch});
        manifests.push(entry);
    }
    let mut index = document("index.v1+json", json!({"manifests": manifests}));
    index["annotations"] = json!({"org.opencontainers.image.ref.name": "1"});
    let top = json!({"schemaVersion": 2, "manifests": [index]});
    std::fs::write(dir.join("index.json"), top.to_string()).unwrap();
    std::fs::write(dir.join("oci-layout"), r#"{"imageLayoutVersion":"1.0.0"}"#).unwrap();
    index["digest"].as_str().unwrap().to_owned()
}

/// A base for amd64 and arm64, with glibc or without.
pub fn both(dir: &Path, glibc: bool) -> String {
    let layers =
        |arch| [Layer::skeleton()].into_iter().chain(glibc.then(|| Layer::glibc(arch))).collect();
    write(dir, ["amd64", "arm64"].map(|arch| (arch, layers(arch))).into())
}
