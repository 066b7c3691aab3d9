use arashi_sdk::prelude::*;

#[derive(Tuple)]
pub struct Tally {
    auction: i64,
    bids: i64,
}

/// Emits the auction with the most bids, or all that tie for it.
pub struct Hottest {
    hottest: Stream<Tally>,
}

impl Aggregator for Hottest {
    type Input<'a> = Tally;
    /// The most bids so far, and the auctions that have them.
    type Accumulator = (i64, Vec<i64>);

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::ManyRows);
        Ok(Self { hottest: setup.stream("default") })
    }

    fn init(&self) -> Self::Accumulator {
        (0, Vec::new())
    }

    fn add(&self, (most, auctions): &mut Self::Accumulator, tally: Tally) -> Result {
        if tally.bids > *most {
            *most = tally.bids;
            auctions.clear();
        }
        if tally.bids == *most {
            auctions.push(tally.auction);
        }
        Ok(())
    }

    fn complete(&self, (bids, auctions): Self::Accumulator) -> Result {
        auctions.into_iter().for_each(|auction| self.hottest.emit(Tally { auction, bids }));
        Ok(())
    }
}
