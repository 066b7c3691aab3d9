//! Plugins as a server keeps them: WebAssembly components, named by their hashes.
//!
//! | Route | Role | Answer |
//! | --- | --- | --- |
//! | `GET /v1/components` | read | [`ComponentList`] |
//! | `GET /v1/components/{hash}` | deploy | [`Component`], or 404 if it has to be uploaded |
//! | `PUT /v1/components/{hash}` | deploy | [`Component`], once the body is compiled |

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub use arashi_sandbox::hash as component_hash;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Component {
    /// Its SHA-256, in lowercase hexadecimal.
    pub hash: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ComponentList {
    pub components: Vec<Component>,
}
