"""The collector's side of the gate: it publishes the snapshot, retires the tally, and holds jobs."""
