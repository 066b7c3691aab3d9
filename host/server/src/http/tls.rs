//! The server's certificate.

use std::{path::Path, sync::Arc};

use anyhow::{Context, ensure};
use rustls::{
    ServerConfig,
    crypto::ring,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub struct Tls(pub(super) TlsAcceptor);

impl Tls {
    /// Both files are PEM, and may be the same file. The chain starts with the server's own certificate.
    pub fn load(chain_file: &Path, key_file: &Path) -> anyhow::Result<Self> {
        let (chain_name, key_name) = (chain_file.display(), key_file.display());
        let chain = CertificateDer::pem_slice_iter(&read_pem(chain_file)?).collect::<Result<Vec<_>, _>>();
        let chain = chain.with_context(|| format!("cannot read the certificates in {chain_name}"))?;
        ensure!(!chain.is_empty(), "{chain_name} holds no certificate in PEM form");
        // The parser's own message may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&read_pem(key_file)?).ok();
        let key = key.with_context(|| format!("{key_name} holds no unencrypted private key in PEM form"))?;
        #[expect(deprecated, reason = "the provider with post-quantum key exchange needs a large C library")]
        let provider = Arc::new(ring::default_provider());
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)
            .with_context(|| format!("the key in {key_name} cannot be used with the certificate in {chain_name}"))?;
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Ok(Self(TlsAcceptor::from(Arc::new(config))))
    }
}

/// A byte-order mark would hide the first section.
fn read_pem(path: &Path) -> anyhow::Result<Vec<u8>> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&bytes).to_vec())
}
