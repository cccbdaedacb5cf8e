//! One conversation interface over model providers, with retries, cost and a call record.
