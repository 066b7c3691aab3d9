//! The client's side of TLS, for everything that connects.

use std::sync::{Arc, LazyLock};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};

/// All are PEM text.
#[derive(Clone, Default)]
pub struct TlsOptions {
    /// Trusted in place of the system's authorities.
    pub ca: Option<String>,
    /// The client's own chain, which goes with `key`.
    pub certificate: Option<String>,
    pub key: Option<String>,
}

static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// The error names the option, and shows nothing of its text. The system's authorities are read at their first use.
pub fn tls_config(options: &TlsOptions) -> Result<ClientConfig, String> {
    let roots = options.ca.as_deref().map_or_else(|| Ok(SYSTEM_ROOTS.clone()), own_roots)?;
    #[expect(deprecated, reason = "the provider with post-quantum key exchange needs a large C library")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots);
    match (&options.certificate, &options.key) {
        (None, None) => Ok(builder.with_no_client_auth()),
        (Some(chain), Some(key)) => {
            let key = PrivateKeyDer::from_pem_slice(key.as_bytes())
                .map_err(|_| "`key` must be the text of a PEM private key that has no passphrase")?;
            builder
                .with_client_auth_cert(certificates("certificate", chain)?, key)
                .map_err(|error| format!("`key` cannot be used with `certificate`: {error}"))
        }
        _ => Err("`certificate` and `key` go together; give both or neither".to_owned()),
    }
}

fn own_roots(pem: &str) -> Result<Arc<RootCertStore>, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates("ca", pem)? {
        roots.add(certificate).map_err(|error| format!("`ca` has a certificate that cannot be read: {error}"))?;
    }
    Ok(Arc::new(roots))
}

fn certificates(option: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let read = CertificateDer::pem_slice_iter(pem.trim_start_matches('\u{feff}').as_bytes());
    read.collect::<Result<Vec<_>, _>>().ok().filter(|certificates| !certificates.is_empty()).ok_or_else(|| {
        format!("`{option}` must be PEM text that starts with `-----BEGIN CERTIFICATE-----`, and not a file's path")
    })
}
