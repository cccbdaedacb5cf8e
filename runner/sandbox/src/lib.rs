//! Run a command on a tree: OpenShell, a container or bubblewrap.
