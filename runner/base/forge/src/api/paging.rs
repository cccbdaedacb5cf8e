//! Lists, read to their end.

use reqwest::header::{HeaderMap, LINK};
use serde::de::DeserializeOwned;
use url::Url;

use super::Api;
use crate::{Error, Result};

const MAX_PAGES: usize = 2000;

impl Api {
    pub async fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        self.list_within(path, |page: Vec<T>| page).await
    }

    /// A list whose pages are objects, from which `items` takes the entries.
    pub async fn list_within<P: DeserializeOwned, T>(
        &self,
        path: &str,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let mut url = self.connection.url(path)?;
        let size = self.site().kind.page_size;
        url.query_pairs_mut().append_pair(size, "100");
        let mut all = Vec::new();
        for number in 1..=MAX_PAGES {
            let answer = self.fetch(url.clone()).await?;
            // Gitea writes `null` for some empty lists.
            let page = answer.parse::<Option<P>>()?.map(items).unwrap_or_default();
            // GitLab filters after paging, so an empty page need not be the last.
            let count = (!page.is_empty()).then_some(all.len() + page.len());
            all.extend(page);
            match next_page(&url, &answer.headers, number, count) {
                Some(next) => url = next,
                None => return Ok(all),
            }
        }
        Err(Error::Answer {
            request: format!("GET {path}"),
            cause: format!("more than {MAX_PAGES} pages"),
        })
    }
}

/// The page after page `number`. `count` is how many entries have come, unless this page had none.
fn next_page(url: &Url, headers: &HeaderMap, number: usize, count: Option<usize>) -> Option<Url> {
    let mut next = url.clone();
    let links = headers
        .get_all(LINK)
        .iter()
        .filter_map(|value| value.to_str().ok());
    let link = links.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters
            .contains("rel=\"next\"")
            .then(|| url.join(target).ok())?
    });
    if let Some(link) = link {
        // Only the query is taken: a forge behind a proxy may name another origin, where no
        // credential may go.
        next.set_query(link.query());
        return Some(next);
    }
    let header = |name| headers.get(name)?.to_str().ok()?.parse::<usize>().ok();
    let page = header("x-next-page")
        .or_else(|| (count? < header("x-total-count")?).then_some(number + 1))?;
    let others = url.query_pairs().filter(|(name, _)| name != "page");
    next.query_pairs_mut()
        .clear()
        .extend_pairs(others)
        .append_pair("page", &page.to_string());
    Some(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn next(name: &'static str, value: &'static str, count: Option<usize>) -> Option<String> {
        let url = Url::parse("https://git.test/list?limit=2&page=1").unwrap();
        let headers = [(name.parse().unwrap(), value.parse().unwrap())]
            .into_iter()
            .collect();
        next_page(&url, &headers, 1, count).map(String::from)
    }

    #[test]
    fn each_forge_names_its_next_page() {
        let second = Some("https://git.test/list?limit=2&page=2".to_owned());
        let link = r#"<https://git.test/list?page=9>; rel="last", <https://other.test/x?limit=2&page=2>; rel="next""#;
        assert_eq!(next("link", link, Some(2)), second);
        assert_eq!(next("x-next-page", "2", None), second);
        assert_eq!(next("x-total-count", "3", Some(2)), second);
        assert_eq!(next("x-next-page", "", Some(2)), None);
        assert_eq!(next("x-total-count", "2", Some(2)), None);
        assert_eq!(next("x-total-count", "3", None), None);
    }
}
