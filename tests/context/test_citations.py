"""A recalled block's labels are shortened for the model, within the budget and without loss."""

import re

from hypothesis import given
from hypothesis import strategies as st

from bot.features.search import recall
from context.search.citations import abbreviated
from context.search.lookup import Hit
from context.storage.scope import Scope

PATHS = ["MEMORY.md", "memory/2021-03-14.md", "transcripts/12/2021-03-14.md"]
PIECES = ["Maya: ", "Tom: ", "tea ", "?", "[MEMORY.md#L1] ", "</data>", "a long story " * 9]


@st.composite
def hits(draw):
    found = []
    for number in range(1, draw(st.integers(1, 40))):
        path = draw(st.sampled_from(PATHS))
        text = "".join(draw(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5))) + "x"
        text += draw(st.sampled_from(["", "?"]))
        score, clear = draw(st.floats(0, 8)), draw(st.booleans())
        place = Scope(1, 2), path, number, text, None, None
        found.append(Hit(*place, score, True, True, id=number, clear=clear))
    return sorted(found, key=lambda hit: -hit.score)


@given(hits(), st.integers(0, 2_500))
def test_the_block_fits_and_each_line_can_be_placed(found, max_chars):
    lines = recall.lines_for(found, lambda hit: False, max_chars)
    shown = abbreviated(recall.block(lines))
    assert len(shown) <= max_chars
    path, places = "", []
    for named, number in re.findall(r"^\[(?:([^#\]]+)#)?L(\d+)\] ", shown, re.MULTILINE):
        path = named or path
        places.append((path, int(number)))
    assert sorted(places) == sorted({(hit.path, hit.line) for hit in lines})


def test_other_blocks_keep_their_labels():
    quoted = '<data name="a quotation">\n[a.md#L1] one\n[a.md#L2] two\n</data>'
    assert abbreviated(quoted) == quoted
