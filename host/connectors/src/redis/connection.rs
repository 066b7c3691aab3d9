//! Logs in, and runs commands as one transaction.

use std::{io::ErrorKind, sync::Arc};

use arashi_model::{Fault, FaultKind, shorten};
use redis::{
    AsyncConnectionConfig, Pipeline, RedisConnectionInfo, RedisError, ServerError, Value, aio::MultiplexedConnection,
};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

use super::Settings;
use crate::link::Link;

const MAX_MESSAGE_BYTES: usize = 600;

pub struct Connection {
    pub link: Link,
    client: MultiplexedConnection,
}

impl Connection {
    pub(super) async fn open(settings: &Settings) -> Result<Self, Fault> {
        let login = &settings.login;
        let (link, socket) = Link::connect(&settings.hosts, login).await?;
        let mut connection = match &settings.tls {
            None => Self::over(link, socket).await?,
            Some(tls) => {
                let tls = TlsConnector::from(Arc::new(arashi_outbound::tls_config(tls).map_err(Fault::fatal)?));
                let name = ServerName::try_from(login.host.clone()).map_err(|error| Fault::fatal(error.to_string()))?;
                let stream = tls.connect(name, socket).await.map_err(|error| match error.kind() {
                    ErrorKind::InvalidData => {
                        Fault::fatal(format!("TLS failed: {error}; check the port, or name its authority in `tls.ca`"))
                    }
                    _ => Fault::unavailable(format!("TLS failed: {error}")),
                })?;
                Self::over(link, stream).await?
            }
        };
        // Sent here, not by the library, so that a server that is still loading is told from a wrong password.
        let mut greeting = Pipeline::new();
        if let Some(password) = &login.password {
            greeting.cmd("AUTH").arg(&login.user).arg(password);
        }
        if settings.database > 0 {
            greeting.cmd("SELECT").arg(settings.database);
        }
        let greeted = connection.run(greeting.cmd("MULTI").cmd("EXEC")).await;
        // A server that lacks a command repeats its arguments.
        let hide = |message: String| login.password.iter().fold(message, |message, it| message.replace(it, "***"));
        greeted.map_err(|fault| Fault::new(fault.kind, hide(fault.message)))?;
        Ok(connection)
    }

    async fn over(mut link: Link, stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<Self, Fault> {
        let (info, config) = (RedisConnectionInfo::default().set_skip_set_lib_name(), AsyncConnectionConfig::new());
        let opened = MultiplexedConnection::new_with_config(&info, stream, config.set_response_timeout(None)).await;
        let (client, driver) = opened.map_err(broken)?;
        link.drive(driver);
        Ok(Self { link, client })
    }

    /// `queued` begins with `MULTI`. Returns the error, if any, of each command after that.
    ///
    /// `EXEC` waits until all are queued. So a server that hangs, and is given up on, has no backlog
    /// of old values to run when it wakes, after the next connection has written newer ones.
    pub async fn transact(&mut self, queued: &Pipeline) -> Result<Vec<Option<ServerError>>, Fault> {
        self.link.begin_call();
        self.run(queued).await?;
        match self.run(Pipeline::new().cmd("EXEC")).await?.pop() {
            Some(Value::Array(replies)) if replies.len() + 1 == queued.len() => {
                Ok(replies.into_iter().map(error_in).collect())
            }
            _ => Err(Fault::unavailable("its reply to EXEC does not fit the transaction")),
        }
    }

    pub async fn run(&mut self, commands: &Pipeline) -> Result<Vec<Value>, Fault> {
        let replies = self.client.send_packed_commands(commands, 0, commands.len()).await.map_err(broken)?;
        match replies.iter().find(|reply| matches!(reply, Value::ServerError(_))) {
            Some(Value::ServerError(error)) => Err(fault(error)),
            _ => Ok(replies),
        }
    }
}

fn error_in(reply: Value) -> Option<ServerError> {
    if let Value::ServerError(error) = reply { Some(error) } else { None }
}

pub fn fault(error: &ServerError) -> Fault {
    let details = error.details().unwrap_or_default();
    let (kind, advice) = match error.code() {
        "WRONGTYPE" => (FaultKind::Invalid, ""),
        "NOAUTH" | "WRONGPASS" => (FaultKind::Fatal, "; check `password`, and the user in `url`"),
        "MOVED" | "ASK" | "CROSSSLOT" => (FaultKind::Fatal, "; Redis Cluster is not supported"),
        "ERR" if details.starts_with("max number of clients") => (FaultKind::Unavailable, ""),
        "ERR" | "NOPERM" | "DENIED" => (FaultKind::Fatal, ""),
        // Such as OOM, LOADING, READONLY, BUSY, MISCONF and NOREPLICAS.
        _ => (FaultKind::Unavailable, ""),
    };
    Fault::new(kind, shorten(format!("{} {details}", error.code()), MAX_MESSAGE_BYTES) + advice)
}

fn broken(error: RedisError) -> Fault {
    Fault::unavailable(shorten(format!("the connection failed: {error}"), MAX_MESSAGE_BYTES))
}
