"""An example request for any route, which is well formed also where the route needs a query."""

from tests.support import gateway

QUERIES = {"/v1/search": "?text=Private"}


def example(route, names):
    request = gateway.example(route, names)
    return {**request, "url": request["url"] + QUERIES.get(route.path, "")}
