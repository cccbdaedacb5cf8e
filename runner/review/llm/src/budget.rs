//! The run's cost budget.

use tokio::sync::watch;

#[derive(Debug, PartialEq)]
pub(crate) struct Spent {
    pub limit_usd: f64,
    pub spent_usd: f64,
}

#[derive(Default)]
struct Balance {
    spent: f64,
    /// What the calls in flight are expected to cost.
    reserved: f64,
    in_flight: usize,
}

pub(crate) struct Ledger {
    limit_usd: Option<f64>,
    balance: watch::Sender<Balance>,
}

/// One call's share of the budget, held while it is under way.
pub(crate) struct Reservation<'a> {
    ledger: &'a Ledger,
    estimate: f64,
    /// Added to the spending when this is dropped.
    pub cost: f64,
}

impl Ledger {
    pub fn new(limit_usd: Option<f64>) -> Self {
        Self {
            limit_usd,
            balance: watch::Sender::default(),
        }
    }

    /// Waits while the calls in flight might spend the budget, so that many large calls cannot
    /// all start on its last cent.
    pub async fn reserve(&self, estimate: f64) -> Result<Reservation<'_>, Spent> {
        let limit_usd = self.limit_usd.unwrap_or(f64::INFINITY);
        let mut changes = self.balance.subscribe();
        loop {
            let mut spent = false;
            let granted = self.balance.send_if_modified(|balance| {
                spent = balance.spent >= limit_usd;
                let fits = balance.in_flight == 0 || balance.spent + balance.reserved < limit_usd;
                if fits && !spent {
                    balance.reserved += estimate;
                    balance.in_flight += 1;
                }
                fits && !spent
            });
            if granted {
                return Ok(Reservation {
                    ledger: self,
                    estimate,
                    cost: 0.0,
                });
            }
            if spent {
                let spent_usd = self.balance.borrow().spent;
                return Err(Spent {
                    limit_usd,
                    spent_usd,
                });
            }
            changes
                .changed()
                .await
                .expect("the ledger holds the sender");
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.ledger.balance.send_modify(|balance| {
            balance.spent += self.cost;
            balance.reserved -= self.estimate;
            balance.in_flight -= 1;
        });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_call_waits_for_those_that_may_spend_the_budget() {
        let ledger = Ledger::new(Some(1.0));
        let mut first = ledger.reserve(0.6).await.unwrap();
        let mut second = ledger.reserve(0.6).await.unwrap();
        let mut third = Box::pin(ledger.reserve(0.1));
        assert!((&mut third).now_or_never().is_none());
        first.cost = 0.2;
        drop(first);
        drop(third.await.unwrap());
        second.cost = 0.8;
        drop(second);
        assert_eq!(
            ledger.reserve(0.0).await.err(),
            Some(Spent {
                limit_usd: 1.0,
                spent_usd: 1.0
            })
        );
    }
}
