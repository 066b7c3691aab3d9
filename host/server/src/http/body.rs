//! Bodies of requests and answers, bounded in time and size.

use std::{
    error::Error,
    iter,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    BoxError,
    body::{Body, Bytes, HttpBody, to_bytes},
    http::StatusCode,
};
use http_body_util::LengthLimitError;
use hyper::body::{Frame, Incoming, SizeHint};
use tokio::time::{Instant, Sleep, sleep};

use super::PATIENCE;
use crate::ApiError;

const MIN_BYTES_PER_SECOND: u32 = 16 << 10;
const PIECE_BYTES: usize = 32 << 10;

/// A request's body that fails if its client stalls or drips. hyper times only the reading of heads.
pub(super) struct Paced {
    body: Incoming,
    /// Waiting spends it, and bytes earn it back.
    patience: Duration,
    /// Runs while the client is waited for.
    stall: Option<Pin<Box<Sleep>>>,
}

impl Paced {
    pub fn new(body: Incoming) -> Self {
        Self { body, patience: PATIENCE, stall: None }
    }
}

impl HttpBody for Paced {
    type Data = Bytes;
    type Error = BoxError;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, BoxError>>> {
        let Self { body, patience, stall } = self.get_mut();
        let Poll::Ready(frame) = Pin::new(body).poll_frame(cx) else {
            ready!(stall.get_or_insert_with(|| Box::pin(sleep(*patience))).as_mut().poll(cx));
            let (seconds, rate) = (PATIENCE.as_secs(), MIN_BYTES_PER_SECOND >> 10);
            let message = format!("the body stalled for {seconds} s, or came at less than {rate} KiB a second");
            return Poll::Ready(Some(Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, message).into())));
        };
        if let Some(stall) = stall.take() {
            *patience = stall.deadline().saturating_duration_since(Instant::now());
        }
        let bytes = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref()).map_or(0, Bytes::len);
        *patience = PATIENCE.min(*patience + Duration::from_secs(bytes as u64) / MIN_BYTES_PER_SECOND);
        Poll::Ready(frame.map(|frame| frame.map_err(BoxError::from)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// An answer's body that keeps `T` until it has been sent. It goes in pieces, because hyper would take a large one
/// into its buffer and let go of `T` while a slow client still held that memory.
pub(super) struct Holding<T> {
    body: Body,
    rest: Bytes,
    _held: T,
}

impl<T: Send + Unpin + 'static> Holding<T> {
    pub fn wrap(body: Body, held: T) -> Body {
        Body::new(Self { body, rest: Bytes::new(), _held: held })
    }
}

impl<T: Unpin> HttpBody for Holding<T> {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, rest, .. } = self.get_mut();
        if rest.is_empty() {
            let Some(frame) = ready!(Pin::new(body).poll_frame(cx)) else { return Poll::Ready(None) };
            match frame?.into_data() {
                Ok(data) => *rest = data,
                Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
            }
        }
        Poll::Ready(Some(Ok(Frame::data(rest.split_to(rest.len().min(PIECE_BYTES))))))
    }

    fn is_end_stream(&self) -> bool {
        self.rest.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let exact = self.body.size_hint().exact();
        exact.map_or_else(SizeHint::new, |bytes| SizeHint::with_exact(bytes + self.rest.len() as u64))
    }
}

/// The whole body, less the byte-order mark that one sent from a file may start with. None if it is over the limit.
pub(super) async fn read_text(body: Body, max_bytes: usize) -> Result<Option<Bytes>, ApiError> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Ok(None);
    }
    match to_bytes(body, max_bytes).await {
        Ok(bytes) => Ok(Some(without_mark(bytes))),
        Err(error) if cause::<LengthLimitError>(&error).is_some() => Ok(None),
        Err(error) => Err(error.into()),
    }
}

pub(super) fn without_mark(text: Bytes) -> Bytes {
    text.strip_prefix("\u{FEFF}".as_bytes()).map_or_else(|| text.clone(), |rest| text.slice_ref(rest))
}

/// What reading a request's body fails with.
impl From<axum::Error> for ApiError {
    fn from(error: axum::Error) -> Self {
        cause(&error).cloned().unwrap_or_else(|| Self::bad_request(format!("the body is broken: {error}")))
    }
}

fn cause<E: Error + 'static>(error: &axum::Error) -> Option<&E> {
    iter::successors(error.source(), |&error| error.source()).find_map(|error| error.downcast_ref())
}
