//! The values of `${secret:NAME}`. No route returns one.
//!
//! | Route | Role | Body | Answer |
//! | --- | --- | --- | --- |
//! | `GET /v1/secrets` | deploy | | [`SecretList`] |
//! | `PUT /v1/secrets/{secret}` | admin | [`SecretValue`] | 204 |
//! | `DELETE /v1/secrets/{secret}` | admin | | 204 |

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SecretValue {
    #[schema(write_only)]
    pub value: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SecretInfo {
    pub name: String,
    #[schema(format = DateTime)]
    pub updated: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct SecretList {
    pub secrets: Vec<SecretInfo>,
}
