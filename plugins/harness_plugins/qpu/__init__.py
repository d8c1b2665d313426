"""What `dwave` and `qpu-sim` share: embedding, scaling, gauges and unembedding."""
