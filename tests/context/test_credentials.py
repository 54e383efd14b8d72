"""Tokens of no known kind, as notes mention them."""

import pytest

from context.secrets.credentials import screen

VALUE = "9fK2" * 8
UUID = "123e4567-e89b-42d3-a456-426614174000"


@pytest.mark.parametrize("value", [VALUE, UUID, f"{VALUE}+ab/c9=="])
@pytest.mark.parametrize(
    "sentence",
    [
        "The token for the lights is {}.",
        "- **Gateway token:** `{}`",
        "Use the tracker's token {} for now",
        "curl -H 'Authorization: Bearer {}'",
        "WEATHER_KEY={}",
        '"secret": "{}"',
        "Токен: {}",
    ],
)
def test_a_token_in_prose_is_taken_out(sentence, value):
    assert screen(sentence.format(value)).text == sentence.format("[secret: TOKEN]")


@pytest.mark.parametrize(
    "text",
    [
        f"Token: 0x{'a1' * 20}",
        "The token is in ~/.config/tracker/token-2024-production.txt",
        "token budget-for-2025-planning-and-review",
        "Bearer $TRACKER_ACCESS_TOKEN_2",
        f"The commit is {'a1' * 20}",
        "token: [secret: GITHUB_TOKEN]",
    ],
)
def test_what_only_stands_near_the_word_stays(text):
    assert screen(text).text == text
