//! The code around a change: enclosing functions, definitions, callers and tests.
