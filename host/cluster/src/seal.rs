//! What the cluster key is used for. NATS never sees the key.

use arashi_model::Fault;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Prk, Salt},
};

const MIN_KEY_BYTES: usize = 32;

#[derive(Clone)]
pub struct Seal(Prk);

impl Seal {
    /// White space at its ends does not count, since editors and secret stores add and drop a last line break.
    pub fn new(key: &[u8]) -> Result<Self, Fault> {
        if key.len() < MIN_KEY_BYTES || key.trim_ascii().len() < MIN_KEY_BYTES / 2 {
            return Err(Fault::fatal(format!(
                "the cluster key must have at least {MIN_KEY_BYTES} random bytes; \
                 make one with `openssl rand -hex 32`, and give every node the same"
            )));
        }
        Ok(Self(Salt::new(HKDF_SHA256, b"arashi cluster key").extract(key.trim_ascii())))
    }

    /// The same on every node. It tells nothing of the key, or of what another purpose gives.
    pub fn derive(&self, purpose: &str) -> [u8; 32] {
        self.expand("derive ", purpose)
    }

    /// Only the same `context` opens it again, so that it cannot be passed off as another value.
    pub fn encrypt(&self, context: &str, plain: &[u8]) -> Vec<u8> {
        let (mut nonce, mut sealed) = ([0; NONCE_LEN], plain.to_vec());
        getrandom::fill(&mut nonce).expect("the system has random numbers");
        self.cipher(context)
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut sealed)
            .expect("it is shorter than 256 GiB");
        [&nonce[..], &sealed].concat()
    }

    pub fn decrypt(&self, context: &str, sealed: &[u8]) -> Result<Vec<u8>, Fault> {
        let opened = sealed.split_first_chunk().and_then(|(&nonce, rest)| {
            let (nonce, mut rest) = (Nonce::assume_unique_for_key(nonce), rest.to_vec());
            Some(self.cipher(context).open_in_place(nonce, Aad::empty(), &mut rest).ok()?.to_vec())
        });
        opened.ok_or_else(|| Fault::fatal(format!("`{context}` is damaged, or was encrypted with another cluster key")))
    }

    fn cipher(&self, context: &str) -> LessSafeKey {
        let key = UnboundKey::new(&CHACHA20_POLY1305, &self.expand("encrypt ", context));
        LessSafeKey::new(key.expect("it has the cipher's length"))
    }

    fn expand(&self, kind: &str, name: &str) -> [u8; 32] {
        let (info, mut bytes) = ([kind.as_bytes(), name.as_bytes()], [0; 32]);
        self.0.expand(&info, HKDF_SHA256).and_then(|it| it.fill(&mut bytes)).expect("it has the hash's length");
        bytes
    }
}
