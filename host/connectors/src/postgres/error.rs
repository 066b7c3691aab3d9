//! Whose fault an error is: the row's (`Invalid`), the set-up's (`Fatal`), or nobody's (`Unavailable`).

use std::{error::Error as _, io, iter};

use arashi_model::{Fault, FaultKind, shorten};
use tokio_postgres::{Error, error::DbError};

const MAX_MESSAGE_BYTES: usize = 600;

pub fn fault(error: Error) -> Fault {
    if let Some(error) = error.as_db_error() {
        return Fault::new(kind(error.code().code()), describe(error));
    }
    let causes = || iter::successors(error.source(), |&cause| cause.source());
    // rustls reports a bad certificate as invalid data.
    let is_broken = |cause: &io::Error| cause.kind() != io::ErrorKind::InvalidData;
    let is_down = error.is_closed() || causes().filter_map(|cause| cause.downcast_ref()).any(is_broken);
    let mut message = causes().fold(error.to_string(), |message, cause| format!("{message}: {cause}"));
    if !is_down && message.contains("TLS") {
        message += "; name its authority in `tls: { ca: PEM }`, or do without TLS by `tls: false`";
    }
    Fault::new(if is_down { FaultKind::Unavailable } else { FaultKind::Fatal }, message)
}

/// By the SQLSTATE classes of the manual's appendix, "PostgreSQL Error Codes".
fn kind(code: &str) -> FaultKind {
    match (code.get(..2).unwrap_or_default(), code) {
        // A sequence that has run out.
        (_, "2200H") => FaultKind::Fatal,
        // Data, constraints, check options, what a trigger raises, and values too large or too deep.
        ("21" | "22" | "23" | "27" | "44" | "P0", _) | (_, "54000" | "54001") => FaultKind::Invalid,
        // Features, logins, databases, schemas, and missing objects or privileges.
        ("0A" | "28" | "3D" | "3F" | "42", _) => FaultKind::Fatal,
        _ => FaultKind::Unavailable,
    }
}

fn describe(error: &DbError) -> String {
    // As in `COPY events, line 3, column age: "x"`. The line means nothing to the user.
    let column = error.where_().and_then(|context| context.split_once(", column ")?.1.split(':').next());
    let column = column.map(|name| format!("column `{name}`: ")).unwrap_or_default();
    let message = shorten(format!("{column}{}", error.message()), MAX_MESSAGE_BYTES);
    let detail = error.detail().map(|detail| format!("; {}", shorten(detail.to_owned(), MAX_MESSAGE_BYTES)));
    format!("{message} (SQLSTATE {}){}", error.code().code(), detail.unwrap_or_default())
}

/// Adds what to do to a fault in the set-up.
pub fn advise(fault: Fault, advice: &str) -> Fault {
    if fault.kind == FaultKind::Fatal { Fault::fatal(format!("{fault}; {advice}")) } else { fault }
}
