//! The digests beyond SHA-256 that checksum files may ask for.

use std::io::Read;
use std::path::Path;

use anyhow::Result;
use sha2::{Digest as _, Sha512};

use crate::model::manifest::Algorithm;

/// A file's SHA-512 and BLAKE3 in hex, as far as they are among `algorithms`.
pub fn more_digests(
    path: &Path,
    algorithms: &[Algorithm],
) -> Result<(Option<String>, Option<String>)> {
    let mut sha512 = algorithms.contains(&Algorithm::Sha512).then(Sha512::new);
    let mut blake3 = algorithms.contains(&Algorithm::Blake3).then(blake3::Hasher::new);
    if sha512.is_some() || blake3.is_some() {
        let (mut file, mut buffer) = (fs_err::File::open(path)?, vec![0; 1 << 16]);
        while let count @ 1.. = file.read(&mut buffer)? {
            sha512.iter_mut().for_each(|hasher| hasher.update(&buffer[..count]));
            blake3.iter_mut().for_each(|hasher| _ = hasher.update(&buffer[..count]));
        }
    }
    Ok((sha512.map(|it| hex::encode(it.finalize())), blake3.map(|it| it.finalize().to_string())))
}
