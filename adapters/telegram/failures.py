"""Translates python-telegram-bot's errors into `PlatformError`s."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from telegram import error as telegram

from adapters.errors import BadCredentials, Blocked, ChatMoved, NotSent, OutcomeUnknown, Rejected
from adapters.telegram.transport import Unanswered
from adapters.telegram.updates import room_moved


@contextmanager
def translated(chat: str = "") -> Iterator[None]:
    """Translate the errors raised in a block. `chat` is needed to report that it has moved."""
    try:
        yield
    except telegram.InvalidToken:
        # The SDK's own message holds the token.
        raise BadCredentials("Telegram rejected the token. Check TELEGRAM_BOT_TOKEN.") from None
    except telegram.RetryAfter as error:
        raise NotSent("Telegram's rate limit", _seconds(error)) from error
    except telegram.ChatMigrated as error:
        raise ChatMoved(room_moved(chat, error.new_chat_id)) from error
    except telegram.Conflict as error:
        raise NotSent(
            "another program is using this bot's token; stop it, or give it a bot of its own"
        ) from error
    # BadRequest is a kind of NetworkError, so it must be caught first.
    except telegram.Forbidden as error:
        raise Blocked(f"Telegram said: {error.message}") from error
    except telegram.BadRequest as error:
        raise Rejected(f"Telegram said: {error.message}") from error
    except Unanswered as error:
        raise OutcomeUnknown(f"no answer from Telegram: {error.message}") from error
    except telegram.TelegramError as error:
        raise NotSent(f"cannot reach Telegram: {error.message}") from error


def _seconds(error: telegram.RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait
