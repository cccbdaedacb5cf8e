//! GitHub, GitLab and Gitea: read, list and post.
