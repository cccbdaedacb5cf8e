//! Which of an analyser's results the change brought.

use std::collections::HashMap;
use std::hash::Hash;

use playrunner_git::Tree;
use playrunner_text::squeezed;

use super::Remark;
use crate::Difference;
use crate::difference::resolve;

/// The results of the head that no result of the base accounts for, those on added lines first.
/// Where the analyser gave nothing for the base, only results on added lines are taken for new.
pub fn new_results(
    mut head: Vec<Remark>,
    base: Option<Vec<Remark>>,
    difference: &Difference,
) -> Vec<Remark> {
    let is_added = |it: &Remark| difference.adds(&it.path, it.first_line);
    place(&mut head, &difference.head);
    let Some(mut base) = base else {
        head.retain(is_added);
        return head;
    };
    place(&mut base, &difference.base);
    let moves = difference.moves();
    let spot = |it: &Remark, is_head: bool| {
        let moved = moves.get(&*it.path).filter(|_| !is_head);
        let path = moved.map_or(&*it.path, |path| path);
        (
            it.id(),
            path.to_owned(),
            difference.anchor(path, it.first_line, is_head),
        )
    };
    // A message can hold a count or a line number, so the place alone is tried next.
    cancel(&mut head, &mut base, |it, is_head| {
        (spot(it, is_head), it.message.clone())
    });
    cancel(&mut head, &mut base, spot);
    // Code that only moved takes its results along.
    let mut files: HashMap<(bool, String), Vec<String>> = HashMap::new();
    cancel(&mut head, &mut base, |it, is_head| {
        let tree = if is_head {
            &difference.head
        } else {
            &difference.base
        };
        let lines = files.entry((is_head, it.path.clone())).or_insert_with(|| {
            let text = difference.text(tree.entry(&it.path).ok().flatten());
            text.lines().map(squeezed).collect()
        });
        (
            it.id(),
            it.message.clone(),
            lines.get(it.first_line - 1).cloned(),
        )
    });
    head.sort_by_cached_key(|it| (it.is_note, !is_added(it)));
    head
}

fn place(results: &mut [Remark], tree: &Tree) {
    let mut known: HashMap<String, String> = HashMap::new();
    for result in results {
        let path = known
            .entry(result.path.clone())
            .or_insert_with_key(|written| {
                resolve(tree, written)
                    .map(|it| it.path.clone())
                    .unwrap_or_default()
            });
        result.path.clone_from(path);
    }
}

/// Removes pairs, one from each side, that have the same key.
fn cancel<K: Hash + Eq>(
    head: &mut Vec<Remark>,
    base: &mut Vec<Remark>,
    mut key: impl FnMut(&Remark, bool) -> K,
) {
    if head.is_empty() || base.is_empty() {
        return;
    }
    let mut unpaired: HashMap<K, Vec<Remark>> = HashMap::new();
    for result in base.drain(..) {
        unpaired
            .entry(key(&result, false))
            .or_default()
            .push(result);
    }
    head.retain(|it| {
        unpaired
            .get_mut(&key(it, true))
            .and_then(Vec::pop)
            .is_none()
    });
    base.extend(unpaired.into_values().flatten());
}
