//! Keeps rows until their epoch is complete, for a step that works on whole epochs.

use crate::flow::Parcel;

/// More than this cannot be meant as one batch, and would soon exhaust the host.
pub const MAX_STASH_BYTES: usize = 512 << 20;

#[derive(Default)]
pub struct Stash {
    parts: Vec<Part>,
    pub bytes: usize,
}

struct Part {
    input: usize,
    parcel: Parcel,
    oldest_epoch: u64,
    /// The task's watermark when it came. Its rows may be as old as that.
    watermark: Option<i64>,
}

impl Stash {
    pub fn add(&mut self, input: usize, parcel: Parcel, watermark: Option<i64>) {
        if let Some(&oldest_epoch) = parcel.tags.epochs.iter().min() {
            self.bytes += parcel.bytes();
            self.parts.push(Part { input, parcel, oldest_epoch, watermark });
        }
    }

    pub fn oldest_epoch(&self) -> Option<u64> {
        self.parts.iter().map(|part| part.oldest_epoch).min()
    }

    /// How far the task's output has got in event time, if the stash holds it back.
    pub fn watermark(&self) -> Option<Option<i64>> {
        self.parts.iter().map(|part| part.watermark).min()
    }

    /// The rows of all epochs through this one: for each input, sorted by epoch, and otherwise in order.
    pub fn release(&mut self, through: u64, inputs: usize) -> Vec<Option<Parcel>> {
        let mut ready = vec![Vec::new(); inputs];
        self.bytes = 0;
        for Part { input, parcel, oldest_epoch, watermark } in std::mem::take(&mut self.parts) {
            let epochs = &parcel.tags.epochs;
            if oldest_epoch > through {
                self.bytes += parcel.bytes();
                self.parts.push(Part { input, parcel, oldest_epoch, watermark });
            } else if epochs.iter().all(|&epoch| epoch <= through) {
                ready[input].push(parcel);
            } else {
                ready[input].push(parcel.filter(|row| epochs[row] <= through));
                self.add(input, parcel.filter(|row| epochs[row] > through), watermark);
            }
        }
        ready.into_iter().map(|parcels| (!parcels.is_empty()).then(|| by_epoch(Parcel::concat(parcels)))).collect()
    }
}

fn by_epoch(parcel: Parcel) -> Parcel {
    if parcel.tags.epochs.is_sorted() {
        return parcel;
    }
    let mut order: Vec<u32> = (0..parcel.rows() as u32).collect();
    order.sort_by_key(|&row| parcel.tags.epochs[row as usize]);
    parcel.take(&order)
}
