//! The request that a redirect asks for.

use reqwest::Method;

use super::{HttpError, Request, Response, Target};

/// Any other might be a credential, under whatever name its service chose.
const HEADERS_FOR_ANY_ORIGIN: [&str; 6] =
    ["accept", "accept-encoding", "accept-language", "content-type", "range", "user-agent"];

pub fn is_one(status: u16) -> bool {
    matches!(status, 301..=303 | 307 | 308)
}

/// Makes `request` the next one to send, if there is one.
pub fn follow(request: &mut Request, response: &Response) -> Result<bool, HttpError> {
    let Some(location) = response.headers.get("location").filter(|_| is_one(response.status)) else { return Ok(false) };
    let next = Target::relative_to(Some(&request.target), &location)
        .map_err(|reason| HttpError::Refused(format!("after a redirect from {}: {reason}", request.target)))?;
    let (method, headers) = (&mut request.method.0, &mut request.headers.0);
    if next.0.origin() != request.target.0.origin() {
        let private: Vec<_> =
            headers.keys().filter(|name| !HEADERS_FOR_ANY_ORIGIN.contains(&name.as_str())).cloned().collect();
        private.iter().for_each(|name| _ = headers.remove(name));
    }
    let becomes_get = match response.status {
        301 | 302 => *method == Method::POST,
        303 => *method != Method::HEAD,
        _ => false,
    };
    if becomes_get {
        (*method, request.body) = (Method::GET, Default::default());
        headers.remove("content-type");
    }
    request.target = next;
    Ok(true)
}
