"""A run's messages: placed, streaming and pending, and whose claims each is answered under."""
