//! Times as the API and the server's files write them.

use std::time::SystemTime;

/// RFC 3339, in UTC.
pub fn now() -> String {
    humantime::format_rfc3339_millis(SystemTime::now()).to_string()
}
