"""The one error whose text is meant for whoever asked."""


class Refusal(Exception):
    """A request that cannot be met. The message says why, and what to do instead."""
