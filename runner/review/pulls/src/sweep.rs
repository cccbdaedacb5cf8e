//! Finding the run's pull requests, and taking each repository's through to their reports.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use futures::{FutureExt, StreamExt};
use playrunner_engine::{Identity, Progress, Stage};
use playrunner_forge::{Forge, Listed, Organisation, Pull, PullId, Repo};

use super::access::{Tips, described, refs_of};
use super::pull::Pending;
use super::status::OpenHeads;
use super::talk::Talk;
use super::{Batch, identity, pull_identity};

/// What is wanted of one repository.
pub(super) struct Wanted {
    repo: Repo,
    /// Asked for by name, and so exempt from a sweep's filters.
    named: BTreeSet<u64>,
    sweep: Sweep,
}

enum Sweep {
    No,
    ToList,
    Listed(Vec<Pull>),
}

impl Batch<'_> {
    pub(super) async fn gather(&self) -> Vec<Wanted> {
        fn entry<'a>(all: &'a mut BTreeMap<String, Wanted>, repo: &Repo) -> &'a mut Wanted {
            let new = || Wanted {
                repo: repo.clone(),
                named: BTreeSet::new(),
                sweep: Sweep::No,
            };
            all.entry(repo.url().to_lowercase()).or_insert_with(new)
        }
        let filter = &self.settings.filter;
        let mut all = BTreeMap::new();
        for id in self
            .settings
            .pulls
            .iter()
            .filter(|id| filter.in_shard(&id.repo))
        {
            entry(&mut all, &id.repo).named.insert(id.number);
        }
        for organisation in &self.settings.organisations {
            let mut listed = self.repositories_of(organisation).await;
            listed.retain(|listed| filter.sweeps_repo(&listed.repo));
            for Listed { repo, pulls } in listed {
                entry(&mut all, &repo).sweep = pulls.map_or(Sweep::ToList, Sweep::Listed);
            }
        }
        all.into_values().collect()
    }

    async fn repositories_of(&self, organisation: &Organisation) -> Vec<Listed> {
        let listing = async {
            let forge = self.access.forges.organisation_client(organisation)?;
            let listed = forge.repositories(organisation).await?;
            if matches!(forge.identity().await, Ok(None)) {
                let warning = format!(
                    "no token is set for {}, so only its public repositories are reviewed",
                    organisation.url()
                );
                self.observer.notify("", Progress::Note(warning));
            }
            anyhow::Ok(listed)
        };
        listing.await.unwrap_or_else(|error| {
            let name = organisation.path().to_owned();
            self.fail(
                Identity {
                    label: name.clone(),
                    project: name,
                    url: organisation.url(),
                    ..Identity::default()
                },
                error,
            );
            Vec::new()
        })
    }

    pub(super) async fn review_repository(&self, wanted: Wanted) {
        let forge = match self.access.forges.client(&wanted.repo) {
            Ok(forge) => forge,
            Err(error) => return self.fail(identity(&wanted.repo, "*"), error),
        };
        let (pulls, heads) = self.pulls_of(&*forge, wanted).await;
        self.review_pulls(&*forge, pulls, heads).await;
    }

    /// Takes pull requests of one repository through to their reports.
    pub(super) async fn review_pulls(&self, forge: &dyn Forge, pulls: Vec<Pull>, heads: OpenHeads) {
        let planned: Vec<_> = pulls
            .into_iter()
            .map(|pull| self.plan(forge, pull, heads.clone()))
            .collect();
        let pending: Vec<(Pending, Talk)> = join_all(planned).await.into_iter().flatten().collect();
        let Some(repo) = pending.first().map(|(first, _)| first.pull.id.repo.clone()) else {
            return;
        };
        let clone = match self.access.open(&repo).await {
            Ok(clone) => clone,
            Err(error) => {
                let message = self.describe(&error);
                return pending.iter().for_each(|(each, _)| {
                    self.fail(described(&each.pull), anyhow::anyhow!("{message}"))
                });
            }
        };
        for (each, _) in &pending {
            self.observer
                .notify(&each.pull.id.to_string(), Progress::Started(Stage::Fetch));
        }
        // One missing or oversized ref fails the whole transfer. Then each fetches its own.
        let mut tips = Tips::new();
        if pending.len() > 1 {
            let refs: BTreeSet<String> = pending
                .iter()
                .flat_map(|(each, _)| refs_of(&each.pull))
                .collect();
            tips = self
                .access
                .fetch(&clone, &repo, &Vec::from_iter(refs))
                .await
                .unwrap_or_default();
        }
        let reviews = futures::stream::iter(pending);
        let at_once = self.settings.reviews_at_once + self.settings.concurrency;
        reviews
            .for_each_concurrent(at_once, |(each, talk)| {
                self.review_pull(forge, &clone, &tips, each, talk).boxed()
            })
            .await;
    }

    async fn pulls_of(
        &self,
        forge: &dyn Forge,
        Wanted {
            repo,
            mut named,
            sweep,
        }: Wanted,
    ) -> (Vec<Pull>, OpenHeads) {
        let listed = match sweep {
            Sweep::No => Vec::new(),
            Sweep::Listed(pulls) => pulls,
            Sweep::ToList => {
                let entries = forge.open_pulls(&repo).await;
                let entries = entries.unwrap_or_else(|error| vec![Err(error)]).into_iter();
                let fail = |error| self.fail(identity(&repo, "*"), error);
                entries
                    .filter_map(|entry| entry.map_err(fail).ok())
                    .collect()
            }
        };
        let heads = if listed.is_empty() {
            OpenHeads::default()
        } else {
            OpenHeads::of(&listed)
        };
        // Keyed, because a list that changes while it is paged repeats entries.
        let swept = listed
            .into_iter()
            .filter(|pull| self.settings.filter.sweeps_pull(pull));
        let mut pulls: BTreeMap<u64, Pull> = swept.map(|pull| (pull.id.number, pull)).collect();
        named.retain(|number| !pulls.contains_key(number));
        let ids: Vec<_> = named
            .into_iter()
            .map(|number| PullId {
                repo: repo.clone(),
                number,
            })
            .collect();
        let read = join_all(ids.iter().map(|id| forge.pull(id)).collect::<Vec<_>>()).await;
        for (id, result) in ids.iter().zip(read) {
            match result {
                Ok(pull) => drop(pulls.insert(id.number, pull)),
                Err(error) => self.fail(pull_identity(id), error),
            }
        }
        (pulls.into_values().collect(), heads)
    }
}
