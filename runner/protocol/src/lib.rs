//! Job events, in-band markers, the transmit and worker stream, and artifacts.
