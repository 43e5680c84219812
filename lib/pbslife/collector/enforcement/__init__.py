"""The collector's side of the gate: the snapshot, the tally, holds, and jobs that the server has lost."""
