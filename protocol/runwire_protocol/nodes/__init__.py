"""What a broker reports about itself and its cluster: its status, and the map of partitions."""
