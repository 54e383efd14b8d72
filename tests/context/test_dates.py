import pytest

from context.search.dates import is_date_word


@pytest.mark.parametrize("word", ["march", "sept", "14th", "2021", "friday", "two", "weeks", "ago"])
def test_words_that_only_say_when(word):
    assert is_date_word(word)


@pytest.mark.parametrize("word", ["market", "marching", "weekly", "agony", "32nd", "v2", ""])
def test_words_that_only_begin_like_them(word):
    assert not is_date_word(word)
