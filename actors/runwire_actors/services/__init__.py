"""What every actor is given to work with. Nothing here knows any actor."""
