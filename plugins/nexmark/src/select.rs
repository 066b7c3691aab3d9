use arashi_sdk::prelude::*;

/// Both are null unless the event is a bid.
#[derive(Tuple)]
pub struct Event {
    auction: Option<i64>,
    price: Option<i64>,
}

#[derive(Tuple)]
struct Bid {
    auction: i64,
    price: i64,
}

/// Emits the bids for every 123rd auction.
pub struct Select {
    bids: Stream<Bid>,
}

impl Bolt for Select {
    type Input<'a> = Event;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { bids: setup.stream("default") })
    }

    fn execute(&mut self, event: Event, _: &Context) -> Result {
        if let Event { auction: Some(auction), price: Some(price) } = event
            && auction % 123 == 0
        {
            self.bids.emit(Bid { auction, price });
        }
        Ok(())
    }
}
