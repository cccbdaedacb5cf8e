//! Files as people save them, and writes that are never torn.
