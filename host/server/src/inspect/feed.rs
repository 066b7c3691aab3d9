//! The sending end of a long answer, which is made no faster than its client takes it.

use std::sync::Arc;

use arashi_model::{Charge, MemoryBudget};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::ApiError;

const CHUNK_BYTES: usize = 64 << 10;
/// Less than this is not charged, so that a tenant whose memory is full can still find out why.
const FREE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Feed {
    chunks: mpsc::Sender<Vec<u8>>,
    memory: Arc<MemoryBudget>,
}

impl Feed {
    pub fn new(memory: Arc<MemoryBudget>) -> (Self, mpsc::Receiver<Vec<u8>>) {
        let (chunks, receiver) = mpsc::channel(2);
        (Self { chunks, memory }, receiver)
    }

    pub async fn send(&self, bytes: Vec<u8>) -> Result<(), ApiError> {
        let mut charge = Charge::new(self.memory.clone());
        charge.try_set(bytes.len().saturating_sub(FREE_BYTES))?;
        for chunk in bytes.chunks(CHUNK_BYTES) {
            self.chunks.send(chunk.to_vec()).await.map_err(|_| ApiError::bad_request("the client has gone"))?;
        }
        Ok(())
    }

    /// Sends each as a line of JSON.
    pub async fn send_lines(&self, lines: Vec<impl Serialize>) -> Result<(), ApiError> {
        let mut bytes = Vec::new();
        for line in lines {
            serde_json::to_writer(&mut bytes, &line).map_err(anyhow::Error::from)?;
            bytes.push(b'\n');
        }
        self.send(bytes).await
    }
}
