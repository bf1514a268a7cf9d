"""Running several brokers as the nodes of a cluster, whose shared PostgreSQL records who serves what."""
