"""The one kind of error whose message is shown to whoever made the request."""


class Refusal(Exception):
    """A request that cannot be met. The message says why, and what to do instead."""
