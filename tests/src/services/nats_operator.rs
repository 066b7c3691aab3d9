//! What a NATS server needs to take `.creds` files: an operator, and an account that has JetStream.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use nkeys::KeyPair;
use serde_json::{Value, json};

pub struct NatsOperator {
    account: KeyPair,
    /// For [`super::Nats::start_with`].
    pub settings: String,
}

impl NatsOperator {
    pub fn generate() -> Self {
        let (operator, system, account) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_account());
        let limits =
            json!({ "subs": -1, "data": -1, "payload": -1, "conn": -1, "disk_storage": -1, "mem_storage": -1 });
        let settings = format!(
            "operator: \"{}\"\nsystem_account: {1}\nresolver: MEMORY\nresolver_preload {{ {1}: \"{2}\", {3}: \"{4}\" }}",
            jwt(&operator, &operator, json!({ "type": "operator" })),
            system.public_key(),
            jwt(&operator, &system, json!({ "type": "account" })),
            account.public_key(),
            jwt(&operator, &account, json!({ "type": "account", "limits": limits })),
        );
        Self { account, settings }
    }

    /// The `.creds` file of a new user.
    pub fn credentials(&self) -> String {
        let user = KeyPair::new_user();
        format!(
            "-----BEGIN NATS USER JWT-----\n{}\n------END NATS USER JWT------\n\n\
             -----BEGIN USER NKEY SEED-----\n{}\n------END USER NKEY SEED------\n",
            jwt(&self.account, &user, json!({ "type": "user", "subs": -1, "data": -1, "payload": -1 })),
            user.seed().expect("a new key has its seed")
        )
    }
}

fn jwt(issuer: &KeyPair, subject: &KeyPair, mut claims: Value) -> String {
    claims["version"] = 2.into();
    let header = json!({ "typ": "JWT", "alg": "ed25519-nkey" });
    let body = json!({ "iat": 1, "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
    let signed = [header, body].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let signature = issuer.sign(signed.as_bytes()).expect("a new key can sign");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature))
}
