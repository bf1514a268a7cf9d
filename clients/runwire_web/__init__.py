"""The npm package and the web console, as the static files that the gateway serves."""
