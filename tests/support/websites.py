"""A website whose answers a test chooses."""

from ucap_portal.demo.websites import Website


class ScriptedWebsite(Website):
    """A real TLS server. `pages` maps a path to its answer, and `otherwise` gives any other."""

    def __init__(self, authority, host):
        super().__init__(authority, host)
        self.pages, self.requested = {}, []
        self.otherwise = lambda path: (404, {}, b"Not found")

    def answer(self, path, headers):
        self.requested.append(path)
        return self.pages.get(path) or self.otherwise(path)
