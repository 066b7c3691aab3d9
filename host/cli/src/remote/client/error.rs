//! Why a request failed, in words that say what to do.

use std::io::ErrorKind;

use anyhow::anyhow;
use serde::Deserialize;
use serde_json::Value;
use ureq::{
    Body,
    http::{Response, StatusCode, header::LOCATION},
};

use super::{Address, Login};
use crate::exit::Failure;

const MAX_REFUSAL_BYTES: u64 = 4 << 20;

pub enum Error {
    Refused(Box<Refusal>),
    /// There was no answer, or none that an Arashi server gives.
    Other(anyhow::Error),
}

#[derive(Deserialize)]
pub struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    #[serde(rename = "error")]
    message: String,
    /// DRPC's errors are Storm's, which have a code in `error` and the message here.
    #[serde(rename = "errorMessage")]
    drpc_message: Option<String>,
    /// Those of a topology. The message then shows each at its line.
    problems: Option<Value>,
}

impl Error {
    pub(super) fn from_response(login: &Login, response: Response<Body>) -> Self {
        let (url, status) = (&login.url, response.status());
        if status.is_redirection() {
            let target = response.headers().get(LOCATION).and_then(|to| to.to_str().ok()).unwrap_or("elsewhere");
            return Self::Other(anyhow!(
                "{url} redirects to {target}. A token is never sent on; if that is the server, give its URL"
            ));
        }
        let body = response.into_body().into_with_config().limit(MAX_REFUSAL_BYTES).read_to_vec();
        let Some(refusal) = body.ok().and_then(|body| serde_json::from_slice::<Refusal>(&body).ok()) else {
            return Self::Other(anyhow!("{url} answered {status}, and not as an Arashi server does; check the URL"));
        };
        let mut message = refusal.drpc_message.unwrap_or(refusal.message);
        if status == StatusCode::UNAUTHORIZED {
            message = match login.token.is_empty() {
                true => no_token(url),
                false => format!("{url} does not accept the token {}: {message}", login.token_origin),
            };
        }
        Self::Refused(Box::new(Refusal { status, message, drpc_message: None, ..refusal }))
    }

    pub(super) fn from_transport(login: &Login, error: ureq::Error) -> Self {
        let url = &login.url;
        let tls = match &error {
            ureq::Error::Io(error) => error.get_ref().and_then(|cause| cause.downcast_ref::<rustls::Error>()),
            ureq::Error::Rustls(error) => Some(error),
            _ => None,
        };
        Self::Other(match (tls, &error) {
            (Some(tls @ rustls::Error::InvalidCertificate(_)), _) => {
                anyhow!("cannot trust {url}: {tls}. If a private authority signed it, give --ca-file")
            }
            (Some(tls), _) => anyhow!("cannot speak TLS with {url}: {tls}. If it has none, use http://"),
            (_, ureq::Error::Io(error)) if error.kind() == ErrorKind::ConnectionRefused => {
                anyhow!("no server is listening at {url}. Start one with `arashi serve`, or give --url or ARASHI_URL")
            }
            (_, ureq::Error::Protocol(error)) => {
                anyhow!("{url} does not answer in HTTP: {error}. If it uses TLS, use https://")
            }
            (_, ureq::Error::Io(error)) if is_cut(error.kind()) => {
                anyhow!("{url} closed the connection before its answer was complete; it may have stopped")
            }
            (_, ureq::Error::Timeout(_)) => anyhow!("{url} did not answer in time"),
            (_, ureq::Error::Io(error)) => anyhow!("cannot reach {url}: {error}"),
            (_, error) => anyhow!("cannot reach {url}: {error}"),
        })
    }

    /// The server's message, if it refused with this status.
    pub fn refusal(&self, status: StatusCode) -> Option<&str> {
        match self {
            Self::Refused(refusal) if refusal.status == status => Some(&refusal.message),
            _ => None,
        }
    }
}

pub fn no_token(url: &Address) -> String {
    format!(
        "there is no token for {url}. Run `arashi login`, or set ARASHI_TOKEN. \
         A new server writes its first token to admin.token in its data folder"
    )
}

fn is_cut(kind: ErrorKind) -> bool {
    matches!(kind, ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Other(error) => Self::Other(error),
            Error::Refused(refusal) => match *refusal {
                Refusal { message: report, problems: Some(problems), .. } => Self::Topology { report, problems },
                Refusal { status: StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY, message, .. } => {
                    Self::Usage(message)
                }
                Refusal { message, .. } => Self::Refused(message),
            },
        }
    }
}
