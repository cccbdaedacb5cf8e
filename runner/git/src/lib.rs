//! Revisions, diffs and trees, read from git objects.
