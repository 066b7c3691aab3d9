//! A cluster's tenants. They are records in the vault, and a node's folders hold only what it can fetch again.
//!
//! A tenant exists while `tenants/NAME/settings` does. All else of its is below `tenants/NAME/ID`, so that a later
//! tenant of the same name inherits nothing.

mod holds;
mod identity;
mod quotas;

use std::{collections::BTreeSet, fs, io, sync::Arc, time::Duration};

use arashi_cluster::Node;
use arashi_state::DataDir;

pub(super) use self::identity::open_identity;
pub use self::quotas::QuotaSharing;
use super::{
    Roll, Tenant,
    folders::{self, clear_transit},
    saved::Keeper,
    settings::Settings,
    taken,
};
use crate::{
    ApiError,
    api::{DEFAULT_TENANT, Quotas},
    cluster::{Cluster, Conflicts, Mirror, Record},
    files::{self, blocking},
};

pub const TENANTS: &str = "tenants";
/// Says which tenant of its name a folder is a cache for.
const ID_FILE: &str = "id.json";
/// Far longer than a mirror takes to get the settings that go with a record.
const LEFTOVER_AGE: Duration = Duration::from_secs(600);

pub struct Shared {
    data_dir: DataDir,
    roll: Roll,
    pub(super) mirror: Mirror,
    node: Node,
}

impl Shared {
    pub(super) async fn open(data_dir: &DataDir, roll: Roll, cluster: &Cluster) -> Result<Arc<Self>, ApiError> {
        let (mirror, node) = (cluster.mirror.clone(), cluster.node.clone());
        let shared = Arc::new(Self { data_dir: data_dir.clone(), roll, mirror, node });
        shared.insert(DEFAULT_TENANT, Settings::new(Quotas::default())).await?;
        shared.mirror.refresh().await?;
        let mut names = BTreeSet::from_iter(folders::names(data_dir)?);
        names.extend(shared.mirror.list(TENANTS).iter().filter_map(|it| Some(it.key.split('/').nth(1)?.to_owned())));
        for name in names {
            shared.follow(&name, |_| ()).await?;
        }
        holds::serve(&shared);
        Ok(shared)
    }

    /// Makes this node's tenant of a name what the mirror has. `release` is given one that has been deleted.
    pub async fn follow(&self, name: &str, release: impl FnOnce(&Tenant)) -> Result<Option<Arc<Tenant>>, ApiError> {
        let id = self.settings(name).mirrored()?.map(|settings| settings.value.id);
        let known = self.roll.read().get(name).cloned();
        if let Some(tenant) = known {
            if Some(tenant.id()) == id {
                return tenant.follow().map(|()| Some(tenant));
            }
            tenant.mark_deleted();
            self.roll.write().remove(name);
            release(&tenant);
        }
        let (data_dir, mirror, owned_name) = (self.data_dir.clone(), self.mirror.clone(), name.to_owned());
        let opened = blocking(move || {
            prepare_folder(&data_dir, &owned_name, id)?;
            let keeper =
                |id| Keeper::Vault { mirror, id, settings: settings_key(&owned_name), rest: prefix(&owned_name, id) };
            Ok(id.map(|id| Tenant::open(&data_dir, &owned_name, keeper(id))).transpose()?)
        });
        let tenant = opened.await?;
        self.roll.write().extend(tenant.clone().map(|tenant| (name.to_owned(), tenant)));
        Ok(tenant)
    }

    /// For a tenant that another node names, which may have made or changed it a moment ago.
    pub async fn find(&self, id: u64) -> Result<Option<Arc<Tenant>>, ApiError> {
        self.mirror.refresh().await?;
        Ok(self.roll.read().values().find(|tenant| tenant.id() == id).cloned())
    }

    pub(super) async fn create(&self, name: String, settings: Settings) -> Result<Arc<Tenant>, ApiError> {
        let id = self.insert(&name, settings).await?.ok_or_else(|| taken(&name))?;
        self.mirror.publish().await;
        let missing = || format!("the tenant `{name}` was made, but this node does not have it; see the node's log");
        self.find(id).await?.ok_or_else(|| ApiError::unavailable(missing()))
    }

    /// No change of the tenant's may be under way at this node.
    pub(super) async fn delete(
        &self,
        tenant: &Tenant,
        release: impl Future<Output = Result<(), ApiError>>,
    ) -> Result<(), ApiError> {
        let _holds = holds::take(&self.node, tenant).await?;
        self.mirror.refresh().await?;
        release.await?;
        let (record, mut conflicts) = (self.settings(tenant.name()), Conflicts::default());
        while let Some(settings) = record.read().await?.filter(|settings| settings.value.id == tenant.id()) {
            if record.remove(settings.revision).await? {
                break;
            }
            conflicts.back_off().await?;
        }
        self.mirror.publish().await;
        if let Err(error) = self.clear(&prefix(tenant.name(), tenant.id())).await {
            tracing::warn!(tenant = tenant.name(), "the rest of its records will be removed later: {error}");
        }
        Ok(())
    }

    /// Removes what a deletion that was cut short has left, or a node wrote before it knew of one.
    pub async fn clear_leftovers(&self) -> Result<(), ApiError> {
        let old = self.mirror.list(TENANTS).into_iter().filter(|entry| self.mirror.age(entry) > LEFTOVER_AGE);
        let owners = old.filter_map(|entry| {
            let mut path = entry.key.split('/').skip(1);
            Some((path.next()?.to_owned(), u64::from_str_radix(path.next()?, 16).ok()?))
        });
        for (name, id) in BTreeSet::from_iter(owners) {
            if self.settings(&name).mirrored()?.is_none_or(|settings| settings.value.id != id) {
                self.clear(&prefix(&name, id)).await?;
            }
        }
        Ok(())
    }

    /// Gives its id, unless the name is taken.
    async fn insert(&self, name: &str, settings: Settings) -> Result<Option<u64>, ApiError> {
        let id = getrandom::u64().map_err(|error| ApiError::internal(format!("there is no randomness: {error}")))?;
        Ok(self.settings(name).write(None, &Settings { id, ..settings }).await?.map(|_| id))
    }

    /// The blobs go first, since only the records tell that there is something left.
    async fn clear(&self, prefix: &str) -> Result<(), ApiError> {
        let vault = self.mirror.vault();
        vault.remove_blobs(prefix).await?;
        for entry in self.mirror.list(prefix) {
            // One that has been written since is removed later.
            let _ = vault.swap(&entry.key, Some(entry.revision), None).await?;
        }
        Ok(())
    }

    fn settings(&self, name: &str) -> Record<Settings> {
        Record::new(&self.mirror, settings_key(name))
    }
}

fn settings_key(name: &str) -> String {
    format!("{TENANTS}/{name}/settings")
}

pub(super) fn prefix(name: &str, id: u64) -> String {
    format!("{TENANTS}/{name}/{id:016x}")
}

/// Leaves a folder for the tenant with this id, and none of any other of its name. Blocks.
fn prepare_folder(data_dir: &DataDir, name: &str, id: Option<u64>) -> io::Result<()> {
    let folder = data_dir.tenant_folder(name);
    let marked = files::read_json::<u64>(&folder.join(ID_FILE)).unwrap_or_default();
    if id.is_some() && marked == id {
        return Ok(());
    }
    // A data folder must always have the default tenant's, and that one is never made anew.
    if name != DEFAULT_TENANT && fs::exists(&folder)? {
        files::rename(&folder, &clear_transit(data_dir)?)?;
        clear_transit(data_dir)?;
    }
    id.map_or(Ok(()), |id| folders::make_private(&folder).and_then(|()| files::write_json(&folder.join(ID_FILE), &id)))
}
