//! Logs in, and checks all that could make every row fail.

use arashi_model::{Fault, TaskInput};
use bytes::Bytes;
use tokio_postgres::{Client, NoTls, config::SslMode, tls::MakeTlsConnect};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{
    Settings,
    error::{advise, fault},
    marks::Marks,
    table::{Table, Target},
    transaction,
};
use crate::link::{Link, Socket};

pub struct Connection {
    pub link: Link,
    pub client: Client,
    /// By input.
    pub targets: Vec<Target>,
    pub marks: Marks,
    begin: String,
}

impl Connection {
    pub(super) async fn open(settings: &Settings, inputs: &[TaskInput]) -> Result<Self, Fault> {
        let (link, client) = log_in(settings).await?;
        let table = Table::find(&client, settings).await?;
        let targets = inputs.iter().map(|input| table.target(settings, &input.fields));
        let targets = targets.collect::<Result<_, _>>().map_err(Fault::fatal)?;
        let marks = Marks::prepare(&client, settings.marks_schema.as_ref().unwrap_or(&table.schema)).await?;
        let connection = Self { link, client, targets, marks, begin: begin(settings) };
        connection.rehearse().await?;
        Ok(connection)
    }

    pub async fn begin(&self, input: usize) -> Result<(), Fault> {
        self.link.begin_call();
        self.run(&format!("{}{}", self.begin, self.targets[input].prepare)).await
    }

    pub async fn run(&self, statements: &str) -> Result<(), Fault> {
        self.client.batch_execute(statements).await.map_err(fault)
    }

    /// Writing no rows shows a missing privilege or index, before any row can be blamed for it.
    async fn rehearse(&self) -> Result<(), Fault> {
        for (input, target) in self.targets.iter().enumerate() {
            self.begin(input).await?;
            let copy = self.client.prepare(&target.copy).await.map_err(fault)?;
            transaction::write(&self.client, target, &copy, Bytes::new(), 0..=0).await.map_err(|fault| {
                let lacks_index = fault.message.contains("42P10");
                if lacks_index {
                    advise(fault, "`key` must be the table's primary key, or a unique one")
                } else {
                    fault
                }
            })?;
            self.run("ROLLBACK").await?;
        }
        Ok(())
    }
}

async fn log_in(settings: &Settings) -> Result<(Link, Client), Fault> {
    let (login, mut config) = (&settings.login, tokio_postgres::Config::new());
    config.application_name("arashi").user(login.user.as_deref().unwrap_or_default());
    if let Some(password) = &login.password {
        config.password(password);
    }
    if let Some(database) = &login.database {
        config.dbname(database);
    }
    let (mut link, socket) = Link::connect(&settings.hosts, login).await?;
    let Some(tls) = &settings.tls else {
        let (client, driver) = config.ssl_mode(SslMode::Disable).connect_raw(socket, NoTls).await.map_err(fault)?;
        link.drive(async { drop(driver.await) });
        return Ok((link, client));
    };
    let mut tls = MakeRustlsConnect::new(arashi_outbound::tls_config(tls).map_err(Fault::fatal)?);
    let tls = MakeTlsConnect::<Socket>::make_tls_connect(&mut tls, &login.host);
    let tls = tls.map_err(|error| Fault::fatal(error.to_string()))?;
    let (client, driver) = config.ssl_mode(SslMode::Require).connect_raw(socket, tls).await.map_err(fault)?;
    link.drive(async { drop(driver.await) });
    Ok((link, client))
}

/// Settings are local to the transaction, so that they hold behind a pooler too.
///
/// The timeouts and keepalives free the mark that a vanished client has locked. Deferred constraints
/// are checked at once, while a row can still be blamed. A commit that is answered must be durable,
/// because its rows are not delivered again.
fn begin(settings: &Settings) -> String {
    // A little sooner than the client, so that the message is the server's.
    let milliseconds = (settings.timeout.as_millis() * 9 / 10).clamp(1, i32::MAX as u128);
    format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED;
         SET LOCAL statement_timeout = {milliseconds};
         SET LOCAL idle_in_transaction_session_timeout = {milliseconds};
         SET LOCAL tcp_keepalives_idle = 30;
         SET LOCAL tcp_keepalives_interval = 10;
         SET LOCAL tcp_keepalives_count = 3;
         SET CONSTRAINTS ALL IMMEDIATE;
         SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
    )
}
