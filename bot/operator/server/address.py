"""Where the HTTP server is, for commands that run in another process."""

from yarl import URL

LISTENING_AT = "listening at"
"""The key in `meta` of the address that a server last listened on."""

DEPLOYMENT_HEADER = "Kithbot-Deployment"
"""The header on the sign-in page that says which bot's console it is."""

_EVERY_INTERFACE = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def local_url(host: str, port: int) -> URL:
    """The address at which a browser on the same machine reaches a server."""
    return URL.build(scheme="http", host=_EVERY_INTERFACE.get(host, host), port=port)
