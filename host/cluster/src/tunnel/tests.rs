use std::{
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
    time::Duration,
};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    sync::mpsc,
    time::{sleep, timeout},
};

use super::{
    frame::Frame,
    pump::{Pump, WINDOW_BYTES, Wire},
    *,
};

const PATIENCE: Duration = Duration::from_secs(5);

struct Lossy {
    far_end: mpsc::UnboundedSender<Frame>,
    sent: Arc<AtomicUsize>,
    loses: Arc<dyn Fn(usize) -> bool + Send + Sync>,
}

impl Wire for Lossy {
    fn max_payload_bytes(&self) -> usize {
        30_000
    }

    async fn send(&self, frame: Frame) {
        if !(self.loses)(self.sent.fetch_add(1, SeqCst)) {
            let _ = self.far_end.send(Frame::decode(frame.encode()).unwrap());
        }
    }
}

/// `loses` is asked about each frame, by its number among those of both directions.
fn connect(loses: impl Fn(usize) -> bool + Send + Sync + 'static) -> [Tunnel; 2] {
    let (sent, loses) = (Arc::<AtomicUsize>::default(), Arc::new(loses));
    let ((to_first, first), (to_second, second)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    [(to_second, first), (to_first, second)].map(|(far_end, mut on_the_way)| {
        let (sender, arrivals) = mpsc::channel(1);
        let (pump, tunnel) = Pump::new(Lossy { far_end, sent: sent.clone(), loses: loses.clone() }, arrivals, PATIENCE);
        tokio::spawn(pump.run());
        tokio::spawn(async move {
            while let Some(frame) = on_the_way.recv().await {
                let _ = sender.send(frame).await;
            }
            // A wire says nothing when its other end has gone.
            sender.closed().await;
        });
        tunnel
    })
}

async fn echo(mut tunnel: Tunnel) -> io::Result<()> {
    let mut bytes = Vec::new();
    tunnel.read_to_end(&mut bytes).await?;
    tunnel.write_all(&bytes).await
}

async fn ask(mut tunnel: Tunnel, question: &[u8]) -> io::Result<Vec<u8>> {
    tunnel.write_all(question).await?;
    tunnel.shutdown().await?;
    let mut answer = Vec::new();
    tunnel.read_to_end(&mut answer).await.map(|_| answer)
}

#[tokio::test(start_paused = true)]
async fn whichever_frame_is_lost_the_reader_gets_all_or_an_error() {
    let mut random = fastrand::Rng::with_seed(7);
    let question = Vec::from_iter((0..3 * WINDOW_BYTES).map(|_| random.u8(..)));
    let (mut whole, mut broken) = (0, 0);
    for lost in 0..140 {
        let [near, far] = connect(move |number| number == lost);
        tokio::spawn(echo(far));
        match timeout(PATIENCE * 3, ask(near, &question)).await.expect("it never hangs") {
            Ok(answer) => {
                assert!(answer == question, "frame {lost} was lost unnoticed");
                whole += 1;
            }
            Err(_) => broken += 1,
        }
    }
    assert!(whole > 0 && broken > 0, "{whole} whole, {broken} broken");
}

#[tokio::test(start_paused = true)]
async fn a_writer_waits_for_its_reader_however_long_that_takes() {
    let [mut near, mut far] = connect(|_| false);
    let mut written = 0;
    while let Ok(bytes) = timeout(PATIENCE * 4, near.write(&[7; 10_000])).await {
        written += bytes.unwrap();
        assert!(written < 2 * WINDOW_BYTES);
    }
    drop(near);
    let mut read = Vec::new();
    far.read_to_end(&mut read).await.unwrap();
    assert_eq!(read, vec![7; written]);
}

#[tokio::test(start_paused = true)]
async fn an_early_answer_is_read_and_then_writes_fail() {
    let [mut near, mut far] = connect(|_| false);
    far.write_all(b"no").await.unwrap();
    drop(far);
    near.write_all(&vec![0; 4 * WINDOW_BYTES]).await.unwrap();
    let mut answer = String::new();
    near.read_to_string(&mut answer).await.unwrap();
    assert_eq!(answer, "no");
    sleep(PATIENCE).await;
    assert!(near.write_all(b"more").await.is_err());
}

#[tokio::test(start_paused = true)]
async fn silence_breaks_it() {
    let [near, _far] = connect(|_| true);
    assert_eq!(ask(near, b"hello").await.unwrap_err().to_string(), "it does not answer");
}
