"""Process infrastructure: the job engine, delivery, the cluster, logs and metrics."""
