//! Tokens. A tenant's is `arashi_TENANT_RANDOM`, and only its hash is kept.
//!
//! The random part has 256 bits, so a fast hash is enough, and comparing hashes gives no clue by its timing.

use std::{collections::BTreeMap, fmt::Write, fs, future::pending, io::ErrorKind, path::Path, sync::Arc};

use anyhow::{Context, anyhow, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use super::{Tenant, check_name};
use crate::{
    ApiError,
    api::{IssuedToken, NewToken, Role, TokenInfo},
    files, timestamp,
};

const PREFIX: &str = "arashi_";
const MAX_TOKENS: usize = 256;
/// Also its name in the audit log, which no tenant's token can have.
const ADMIN_FILE: &str = "admin.token";
const MIN_ADMIN_TOKEN_BYTES: usize = 32;

pub(super) type Tokens = BTreeMap<String, StoredToken>;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredToken {
    role: Role,
    created: String,
    sha256: String,
}

/// A token that was good when it was shown.
pub struct Credential {
    pub name: String,
    pub role: Role,
    /// The default tenant, for the server's admin.
    pub tenant: Arc<Tenant>,
    sha256: String,
    /// For the server's admin, whose token another node of a cluster may replace.
    admin_sha256: Option<watch::Receiver<String>>,
}

impl Credential {
    pub(super) fn server_admin(tenant: Arc<Tenant>, sha256: String, current: watch::Receiver<String>) -> Self {
        Self { name: ADMIN_FILE.to_owned(), role: Role::ServerAdmin, tenant, sha256, admin_sha256: Some(current) }
    }

    pub fn is_revoked(&self) -> bool {
        match &self.admin_sha256 {
            Some(current) => *current.borrow() != self.sha256,
            None => !self.is_among(&self.tenant.tokens.get()),
        }
    }

    pub async fn revoked(&self) {
        let Some(mut current) = self.admin_sha256.clone() else {
            return self.tenant.tokens.wait_until(|tokens| !self.is_among(tokens)).await;
        };
        if current.wait_for(|current| *current != self.sha256).await.is_err() {
            pending().await
        }
    }

    fn is_among(&self, tokens: &Tokens) -> bool {
        tokens.get(&self.name).is_some_and(|token| token.sha256 == self.sha256)
    }
}

impl Tenant {
    pub fn tokens(&self) -> Vec<TokenInfo> {
        let info = |(name, token): (&String, &StoredToken)| TokenInfo {
            name: name.clone(),
            role: token.role,
            created: token.created.clone(),
        };
        self.tokens.get().iter().map(info).collect()
    }

    pub async fn issue_token(&self, NewToken { name, role }: NewToken) -> Result<IssuedToken, ApiError> {
        check_name("token", &name)?;
        if role == Role::ServerAdmin {
            return Err(ApiError::bad_request("a tenant's token can have the role query, read, deploy or admin"));
        }
        let token = format!("{PREFIX}{}_{}", self.name(), random()?);
        let add = |tokens: &mut Tokens| {
            if tokens.contains_key(&name) {
                return Err(ApiError::conflict(format!("there is a token `{name}`; revoke it, or use another name")));
            }
            if tokens.len() >= MAX_TOKENS {
                return Err(ApiError::conflict(format!("a tenant can have {MAX_TOKENS} tokens; revoke one")));
            }
            tokens.insert(name.clone(), StoredToken { role, created: timestamp::now(), sha256: hash(&token) });
            Ok(())
        };
        self.tokens.change(add).await?;
        Ok(IssuedToken { name, role, tenant: self.name().to_owned(), token })
    }

    pub async fn revoke_token(&self, name: &str) -> Result<(), ApiError> {
        // Whoever gives the token itself for its name must not see it repeated.
        let unknown = || ApiError::not_found("there is no token of that name; list the tokens to see their names");
        self.tokens.change(|tokens| tokens.remove(name).map(drop).ok_or_else(unknown)).await
    }

    pub(super) fn credential(self: Arc<Self>, sha256: String) -> Option<Credential> {
        let tokens = self.tokens.get();
        let (name, token) = tokens.iter().find(|(_, token)| token.sha256 == sha256)?;
        Some(Credential { name: name.clone(), role: token.role, tenant: self, sha256, admin_sha256: None })
    }
}

/// No name is that long.
pub fn looks_like_token(text: &str) -> bool {
    text.starts_with(PREFIX) && text.len() > super::MAX_NAME_BYTES
}

/// The tenant that a token claims to belong to.
pub(super) fn tenant_of(token: &str) -> Option<&str> {
    Some(token.strip_prefix(PREFIX)?.rsplit_once('_')?.0)
}

/// The hash of the token in `admin.token`, which is written if it is missing.
pub(super) fn open_admin_token(data_folder: &Path) -> anyhow::Result<String> {
    if let Some(token) = read_admin_token(data_folder)? {
        return Ok(hash(&token));
    }
    let token = new_admin_token()?;
    write_admin_token(data_folder, &token).map(|()| hash(&token))
}

pub(super) fn new_admin_token() -> anyhow::Result<String> {
    Ok(format!("{PREFIX}{}", random()?))
}

pub(super) fn write_admin_token(data_folder: &Path, token: &str) -> anyhow::Result<()> {
    let (path, text) = (data_folder.join(ADMIN_FILE), format!("{token}\n"));
    files::write_private(&path, text.as_bytes()).with_context(|| format!("cannot write {}", path.display()))?;
    tracing::info!("wrote the admin's token to {}", path.display());
    Ok(())
}

pub(super) fn read_admin_token(data_folder: &Path) -> anyhow::Result<Option<String>> {
    let path = data_folder.join(ADMIN_FILE);
    let text = match fs::read_to_string(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        text => text.with_context(|| format!("cannot read {}", path.display()))?,
    };
    let token = text.trim_start_matches('\u{FEFF}').trim();
    ensure!(
        token.len() >= MIN_ADMIN_TOKEN_BYTES && token.bytes().all(|byte| byte.is_ascii_graphic()),
        "{} must hold one token of at least {MIN_ADMIN_TOKEN_BYTES} ASCII characters and no spaces; \
         remove it to have a new one made",
        path.display()
    );
    Ok(Some(token.to_owned()))
}

pub(super) fn hash(token: &str) -> String {
    hex(&Sha256::digest(token))
}

pub(super) fn random() -> anyhow::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(hex(&bytes))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}
