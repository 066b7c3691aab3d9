use arashi_sdk::prelude::*;

/// A new person has the first three, a new auction the others, and a bid none.
#[derive(Tuple)]
pub struct Event<'a> {
    person: Option<i64>,
    name: Option<&'a str>,
    joined: Option<Timestamp>,
    seller: Option<i64>,
    listed: Option<Timestamp>,
}

/// Someone has joined under a name or, with none, has opened an auction.
#[derive(Tuple)]
struct Deed<'a> {
    person: i64,
    joined_as: Option<&'a str>,
    at: Timestamp,
}

/// Puts new people and new auctions on one stream.
pub struct Deeds {
    deeds: Stream<Deed<'static>>,
}

impl Bolt for Deeds {
    type Input<'a> = Event<'a>;

    fn new(setup: &mut Setup) -> Result<Self> {
        Ok(Self { deeds: setup.stream("default") })
    }

    fn execute(&mut self, event: Event, _: &Context) -> Result {
        if let Some((person, at)) = event.person.zip(event.joined).or(event.seller.zip(event.listed)) {
            self.deeds.emit(Deed { person, joined_as: event.name, at });
        }
        Ok(())
    }
}

/// Emits the name of a person who has both joined and opened an auction.
pub struct NewSellers {
    names: Stream<String>,
}

impl Aggregator for NewSellers {
    type Input<'a> = Option<&'a str>;
    /// The name that they joined under, and whether they have opened an auction.
    type Accumulator = (Option<String>, bool);

    fn new(setup: &mut Setup) -> Result<Self> {
        setup.enable(Feature::ManyRows);
        Ok(Self { names: setup.stream("default") })
    }

    fn init(&self) -> Self::Accumulator {
        (None, false)
    }

    fn add(&self, (name, sells): &mut Self::Accumulator, joined_as: Option<&str>) -> Result {
        match joined_as {
            Some(joined_as) => *name = Some(joined_as.to_owned()),
            None => *sells = true,
        }
        Ok(())
    }

    fn complete(&self, (name, sells): Self::Accumulator) -> Result {
        if let Some(name) = name.filter(|_| sells) {
            self.names.emit(name);
        }
        Ok(())
    }
}
