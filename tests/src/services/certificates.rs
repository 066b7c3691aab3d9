//! A new authority, and its certificate for a server on loopback.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// The paths of three PEM files.
pub struct Certificates {
    pub authority: PathBuf,
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    /// `names` are the host names and addresses that the certificate is good for.
    pub fn write(folder: &Path, names: &[&str]) -> Self {
        let new_key = || KeyPair::generate().expect("a key can be made");
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Arashi test authority");
        let authority = CertifiedIssuer::self_signed(authority, new_key()).expect("it can sign itself");
        let (key, names) = (new_key(), names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>());
        let certificate = CertificateParams::new(names).and_then(|server| server.signed_by(&key, &authority));
        let write = |name: &str, pem: String| {
            let path = folder.join(name);
            fs::write(&path, pem).expect("the folder is writable");
            fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).expect("the file is ours");
            path
        };
        Self {
            authority: write("ca.pem", authority.pem()),
            certificate: write("server.pem", certificate.expect("the names are valid").pem()),
            key: write("server.key", key.serialize_pem()),
        }
    }
}
