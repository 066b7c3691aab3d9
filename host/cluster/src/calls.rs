//! A question and its answer, each in JSON, through a tunnel of their own.

use std::{io, sync::Arc, time::Duration};

use arashi_model::Fault;
use futures_util::future::join_all;
use serde::{Serialize, de::DeserializeOwned};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use crate::{Node, NodeId, Tunnel};

const MAX_MESSAGE_BYTES: u64 = 256 << 20;

impl Node {
    /// Each call is answered in a task of its own, which goes on even if the caller gives up.
    pub fn serve<Q, A, F>(&self, service: &str, answer: impl Fn(Q) -> F + Send + Sync + 'static)
    where
        Q: DeserializeOwned + Send,
        A: Serialize + Send,
        F: Future<Output = Result<A, Fault>> + Send,
    {
        let answer = Arc::new(answer);
        self.listen(service, move |mut tunnel| {
            let answer = answer.clone();
            async move {
                let answered = match read(&mut tunnel).await {
                    Ok(question) => answer(question).await,
                    Err(error) => Err(Fault::fatal(format!("a node could not read another's call: {error}"))),
                };
                let reply = serde_json::to_vec(&answered);
                // A caller that hears nothing says so.
                let _ = write(&mut tunnel, reply).await;
            }
        });
    }

    /// If it fails as unavailable, the call may still have been made, or be made later.
    pub async fn call<Q: Serialize, A: DeserializeOwned>(
        &self,
        node: &NodeId,
        service: &str,
        question: &Q,
        patience: Duration,
    ) -> Result<A, Fault> {
        let (mut tunnel, question) = (self.dial(node, service), serde_json::to_vec(question));
        let exchange = async {
            write(&mut tunnel, question).await?;
            read(&mut tunnel).await
        };
        match timeout(patience, exchange).await {
            Ok(Ok(answered)) => answered,
            Ok(Err(error)) => Err(Fault::unavailable(format!("the node `{node}` cannot be asked: {error}"))),
            Err(_) => Err(Fault::unavailable(format!("the node `{node}` did not answer within {patience:?}"))),
        }
    }

    /// Calls every node that is up, this one included.
    pub async fn call_all<Q: Serialize, A: DeserializeOwned>(
        &self,
        service: &str,
        question: &Q,
        patience: Duration,
    ) -> Vec<(NodeId, Result<A, Fault>)> {
        let calls = self.up().into_iter().map(|member| async move {
            let answer = self.call(&member.id, service, question, patience).await;
            (member.id, answer)
        });
        join_all(calls).await
    }
}

async fn write(tunnel: &mut Tunnel, json: serde_json::Result<Vec<u8>>) -> io::Result<()> {
    tunnel.write_all(&json?).await?;
    tunnel.shutdown().await
}

async fn read<T: DeserializeOwned>(tunnel: &mut Tunnel) -> io::Result<T> {
    let mut json = Vec::new();
    if tunnel.take(MAX_MESSAGE_BYTES).read_to_end(&mut json).await? as u64 == MAX_MESSAGE_BYTES {
        return Err(io::Error::other(format!("the message is over {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    Ok(serde_json::from_slice(&json)?)
}
