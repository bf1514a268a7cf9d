"""Key files for tests."""

from runwire.config.keys import Keys


class Keyring:
    """In `folder`: the files `server`, `listed` and `unlisted`, and `foreign`, made for another server."""

    def __init__(self, folder):
        self.folder = folder
        server = Keys.new()
        self.keys = {
            "server": server,
            "listed": Keys.new(server.public),
            "unlisted": Keys.new(server.public),
            "foreign": Keys.new(Keys.new().public),
        }
        for name, keys in self.keys.items():
            keys.write(folder / name)

    def settings(self, *names):
        listed = ",".join(self.keys[name].public.hex() for name in names or ["listed"])
        return {"key": str(self.folder / "server"), "client_keys": listed}

    def url(self, address, name="listed"):
        return f"{address}?key={self.folder / name}" if name else address

    def options(self, name):
        """For a bare socket."""
        return self.keys[name].options if name is not None else {}
