//! Stand-ins for the headers that common C libraries include and that only Apple's SDK has.

use std::path::Path;

use anyhow::Result;

use crate::support::files;

macro_rules! headers {
    ($($name:literal,)*) => {
        [$(($name, include_str!(concat!("../../../templates/apple/include/", $name)))),*]
    };
}

const ALL: &[(&str, &str)] = &headers![
    "CommonCrypto/CommonCryptoError.h",
    "CommonCrypto/CommonRandom.h",
    "CoreFoundation/CoreFoundation.h",
    "Security/SecCertificate.h",
    "Security/SecureTransport.h",
    "SystemConfiguration/SCDynamicStoreCopySpecific.h",
    "for-go/resolv.h",
    "sys/ptrace.h",
    "sys/syscall.h",
    "sys/xattr.h",
    "util.h",
];

pub fn write(dir: &Path) -> Result<()> {
    ALL.iter().try_for_each(|(name, text)| files::write(&dir.join(name), text))
}

pub fn texts() -> impl Iterator<Item = &'static str> {
    ALL.iter().map(|(_, text)| *text)
}

/// The stand-in that holds a part of `framework`.
pub fn of_framework(framework: &str) -> Option<&'static str> {
    let mut names = ALL.iter().map(|(name, _)| *name);
    names.rfind(|name| name.split('/').next() == Some(framework))
}
