//! Which cluster a node's folder belongs to, and the admin's token, which all nodes have in their folders.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::{
    ApiError,
    cluster::{Mirror, Record},
    files::{self, blocking},
    tenants::tokens::{self, hash},
};

const PREFIX: &str = "cluster";
const KEY: &str = "cluster/identity";
const MEMO_FILE: &str = "cluster.json";

#[derive(Serialize, Deserialize)]
struct Identity {
    id: String,
    admin_token: String,
}

/// What a folder remembers.
#[derive(PartialEq, Serialize, Deserialize)]
struct Memo {
    id: String,
    /// Of the token that the node last wrote. Any other in its place is the operator's.
    admin_token_sha256: String,
}

struct Copy {
    record: Record<Identity>,
    data_folder: PathBuf,
    admin_token_hash: watch::Sender<String>,
}

/// Gives the hash of the admin's token. If the folder's was replaced or removed, the cluster's is replaced.
pub async fn open_identity(data_folder: &Path, mirror: &Mirror) -> anyhow::Result<watch::Receiver<String>> {
    let record = Record::new(mirror, KEY);
    let memo: Option<Memo> = files::read_json(&data_folder.join(MEMO_FILE))?;
    let Some(memo) = memo else {
        record.write(None, &Identity { id: tokens::random()?, admin_token: tokens::new_admin_token()? }).await?;
        return Copy::keep(record, data_folder).await;
    };
    // Whatever the cluster does not know of would be removed as stale, and it may be the last copy.
    ensure!(
        record.read().await?.is_some_and(|identity| identity.value.id == memo.id),
        "the data folder {} belongs to another cluster, or NATS has lost this one's data; check --cluster and the \
         namespace, or give --data-dir a new or empty folder",
        data_folder.display()
    );
    let token = tokens::read_admin_token(data_folder)?.map_or_else(tokens::new_admin_token, Ok)?;
    if hash(&token) != memo.admin_token_sha256 {
        record.update(|_| Ok((Identity { id: memo.id.clone(), admin_token: token.clone() }, ()))).await?;
        mirror.publish().await;
        tracing::info!("the admin's token is replaced on every node");
    }
    Copy::keep(record, data_folder).await
}

impl Copy {
    async fn keep(record: Record<Identity>, data_folder: &Path) -> anyhow::Result<watch::Receiver<String>> {
        let (mirror, (admin_token_hash, hashes)) = (record.mirror().clone(), watch::channel(String::new()));
        let copy = Arc::new(Self { record, data_folder: data_folder.to_owned(), admin_token_hash });
        mirror.refresh().await?;
        copy.clone().follow().await?;
        mirror.attend(PREFIX, move |_| copy.clone().follow());
        Ok(hashes)
    }

    async fn follow(self: Arc<Self>) -> Result<(), ApiError> {
        let Identity { id, admin_token } = self.record.mirrored()?.context("the cluster has lost its identity")?.value;
        let memo = Memo { id, admin_token_sha256: hash(&admin_token) };
        self.admin_token_hash.send_replace(memo.admin_token_sha256.clone());
        blocking(move || {
            let path = self.data_folder.join(MEMO_FILE);
            if files::read_json(&path)?.as_ref() != Some(&memo) {
                tokens::write_admin_token(&self.data_folder, &admin_token)?;
                files::write_json(&path, &memo)?;
            }
            Ok(())
        })
        .await
    }
}
