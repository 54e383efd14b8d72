"""Where the HTTP server is, for commands that run in another process."""

from yarl import URL

LISTENING_AT = "listening at"
"""The key in `meta` of the address that a server last took."""

DEPLOYMENT_HEADER = "Kithbot-Deployment"
"""On the sign-in page: whose console this is."""

_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def local_url(host: str, port: int) -> URL:
    """How a browser on the same machine reaches it."""
    return URL.build(scheme="http", host=_EVERY_INTERFACE.get(host, host), port=port)
