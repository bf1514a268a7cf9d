"""Routes that speak other projects' protocols, so that their clients work unchanged."""
