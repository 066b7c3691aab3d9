//! Whose fault an error is: the row's (`Invalid`), the set-up's (`Fatal`), or nobody's (`Unavailable`).

use std::{error::Error as _, io, iter};

use arashi_model::{Fault, FaultKind, shorten};
use tokio_postgres::{Error, error::DbError};

const MAX_MESSAGE_BYTES: usize = 600;

pub fn fault(error: Error) -> Fault {
    if let Some(error) = error.as_db_error() {
        return Fault::new(kind(error), describe(error));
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
fn kind(error: &DbError) -> FaultKind {
    let (code, routine) = (error.code().code(), error.routine().unwrap_or_default());
    match (code.get(..2).unwrap_or_default(), code) {
        // A sequence that has run out.
        (_, "2200H") => FaultKind::Fatal,
        // Data, constraints, check options, what a trigger raises, and values too large or too deep.
        ("21" | "22" | "23" | "27" | "44" | "P0", _) | (_, "54000" | "54001") => FaultKind::Invalid,
        // Some types, such as `tsvector` and those of extensions, give these for text that they cannot read.
        (_, "42601" | "42602" | "42622" | "0A000" | "XX000") if column(error).is_some() => FaultKind::Invalid,
        // A row-level security policy.
        (_, "42501") if routine == "ExecWithCheckOptions" => FaultKind::Invalid,
        // A trigger's own code. It may also raise one that means "try again".
        ("08" | "40" | "53" | "55" | "57" | "58", _) => FaultKind::Unavailable,
        _ if routine == "exec_stmt_raise" => FaultKind::Invalid,
        // Features, logins, databases, schemas, and missing objects or privileges.
        ("0A" | "28" | "3D" | "3F" | "42", _) => FaultKind::Fatal,
        _ => FaultKind::Unavailable,
    }
}

/// The column whose text was being read, from a context such as `COPY events, line 3, column age: "x"`.
fn column(error: &DbError) -> Option<&str> {
    error.where_()?.split_once(", column ")?.1.split(':').next()
}

fn describe(error: &DbError) -> String {
    let column = column(error).map(|name| format!("column `{name}`: ")).unwrap_or_default();
    let message = shorten(format!("{column}{}", error.message()), MAX_MESSAGE_BYTES);
    let detail = error.detail().map(|detail| format!("; {}", shorten(detail.to_owned(), MAX_MESSAGE_BYTES)));
    format!("{message} (SQLSTATE {}){}", error.code().code(), detail.unwrap_or_default())
}

/// Adds what to do to a fault in the set-up.
pub fn advise(fault: Fault, advice: &str) -> Fault {
    if fault.kind == FaultKind::Fatal { Fault::fatal(format!("{fault}; {advice}")) } else { fault }
}
