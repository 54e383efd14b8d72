"""Translates the Slack SDK's errors."""

from collections.abc import Iterator
from contextlib import contextmanager

import aiohttp
from slack_sdk.errors import SlackApiError, SlackRequestError

from adapters.errors import (
    BadCredentials,
    Blocked,
    NotSent,
    OutcomeUnknown,
    PlatformError,
    Rejected,
)

_BAD_TOKEN = ("invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive")
_UNREACHABLE = ("is_archived", "not_in_channel", "user_disabled")
# Slack's docs say that a request may have partly succeeded before these.
_MAYBE_DONE = ("internal_error", "fatal_error")


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except SlackApiError as error:
        raise _api_error(error) from error
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise NotSent(f"cannot reach Slack: {error}") from error
    except (aiohttp.ClientError, TimeoutError, SlackRequestError) as error:
        raise OutcomeUnknown(f"no answer from Slack: {type(error).__name__}") from error


def _api_error(error: SlackApiError) -> PlatformError:
    response = error.response
    # A body that is not JSON arrives as aiohttp's own response.
    status = getattr(response, "status_code", None) or response.status
    data = getattr(response, "data", None)
    code = data.get("error") if isinstance(data, dict) else None
    reason = f"Slack said {code or status}"
    if status == 429 or code in ("ratelimited", "rate_limited"):
        return NotSent(reason, float(response.headers.get("Retry-After", 1)))
    if code in _BAD_TOKEN or code == "not_allowed_token_type":
        return BadCredentials(reason)
    if code in _MAYBE_DONE:
        return OutcomeUnknown(reason)
    if status >= 500 or code in (None, "service_unavailable"):
        return NotSent(reason)
    return Blocked(reason) if code in _UNREACHABLE else Rejected(reason)
