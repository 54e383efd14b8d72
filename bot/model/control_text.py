"""Separates what a model says from control text: reasoning, written calls, stamps and tokens.

A written call is a tool call that the model wrote as text. A stamp is an imitation of the time that
heads each message in its prompt. A mark is the pattern at which any control text starts.

Code, quotations and tags that a sentence mentions are left alone. Patterns are bounded or anchored,
and the text gets a few passes from left to right, so that reading takes linear time.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from bot.model import written_calls
from bot.model.mentions import Heard, Line
from bot.model.written_calls import NAMESPACE, Call

_THINK = "think|thinking|thought|thoughts|reasoning|reflection|(?:reasoning_)?scratchpad"
_CALL = "tool_?calls?|function_calls?|tool_use"
_BAR = r"[|\uff5c]"
_REASONING = (
    rf"<{NAMESPACE}(?:{_THINK})(?: [^<>\n]{{0,80}})?>|(?-i:\[THINK\])|◁think▷"
    r"|<\|(?:begin_of_thought|start_thinking)\|>|<\|channel>"
)
_REASONING_END = (
    rf"</{NAMESPACE}(?:{_THINK}) ?>|(?-i:\[/THINK\])|◁/think▷"
    r"|<\|(?:end_of_thought|end_thinking)\|>|<channel\|>"
)
# With seconds and no weekday, it is a line of a log.
_STAMP = (
    r"\[(?![\d-]{10}.\d\d?:\d\d:)(?:\w{2,9},? )?(?P<day>\d{4}-\d\d-\d\d)"
    r"[ T](?P<hour>\d\d?):(?P<minute>\d\d)[^\[\]\n]{0,60}\](?!\()"
)
_NEXT_IN_A_LIST = re.compile(rf"[^\n]{{0,200}}[^:\s][ \t]*+\n[\s*_]{{0,8}}{_STAMP}")
_SAME_MOMENT_MINUTES = 5
_MARKS = {
    "fence": r"^[ \t>]{0,32}(?:[-*+] |\d{1,3}[.)] )?(?P<bars>`{3,}+(?![^`\n]*+`)|~{3,}+)",
    "ticks": r"`+",
    "reasoning": _REASONING,
    "reasoning_end": _REASONING_END,
    "result": r"<(?:tool_response|tool_result|function_results)>",
    "call": rf"<(?P<call_tag>{NAMESPACE}(?:{_CALL}))>",
    "function": rf"<function=|<{NAMESPACE}(?:invoke|function) name=",
    "section": rf"<{_BAR}tool[_▁]calls?[_▁](?:section_)?begin{_BAR}>",
    "prefixed": r"(?-i:\[TOOL_CALLS\])|<\|(?:python_tag\||tool_call_start\||tool_call)>",
    "json": r'^\[?\{(?=\s{0,20}(?:"|\Z))',
    "harmony": r"<\|(?:start|channel)\|>",
    "call_end": rf"</{NAMESPACE}(?:{_CALL}|invoke)>",
    "token": rf"<{_BAR}[\w▁]{{1,40}}{_BAR}>|</?final>",
    "stamp": rf"(?P<bold>\*\*|__)?{_STAMP}(?(bold)(?P=bold))[ \t]*",
}
_MARK = re.compile(
    r"(?:^|(?=[`<\[◁*_]))(?:{})".format("|".join(f"(?P<{k}>{v})" for k, v in _MARKS.items())),
    re.IGNORECASE | re.MULTILINE,
)
_ENDS = {
    "reasoning": _REASONING_END,
    "result": r"</(?:tool_response|tool_result|function_results)>",
    "function": rf"</{NAMESPACE}(?:invoke|function)>",
    "section": rf"<{_BAR}tool[_▁]calls[_▁](?:section_)?end{_BAR}>",
    "prefixed": r"(?=\[TOOL_CALLS\])|<\|(?:eo[mt]_id|tool_call_end)\|>|<tool_call\|>|</s>",
    "harmony": r"<\|(?:end|call|return)\|>|(?=<\|(?:start|channel)\|>)",
}
_CALLS = ("call", "function", "section", "prefixed", "harmony")
_REST_OF_A_TAG = re.compile(r"(?:(?<==)[^<>\n]{0,100}>)?")
_FENCE_END = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t\r]*+$", re.MULTILINE)
_PROSE = re.compile(r"[.,;:)]| [^\W\d_]{1,40}(?:[.,]| [^{\[<]| </)")
_OWN_LABEL = re.compile(r"\**Assistant\**:\**\s*")
_NAME = r"[^\W\da-z][\w.'-]{0,30}+(?: [^\W\da-z][\w.'-]{0,30}+){0,2}"
_LABEL = re.compile(rf"\**{_NAME}\**:\**\s+")
_LABELLED = re.compile(rf"^{_STAMP} (?P<label>.{{1,80}}?: )?", re.MULTILINE)

_SILENCE = ("NO_REPLY", "HEARTBEAT_OK", "ANNOUNCE_SKIP", "REPLY_SKIP")
_SILENT_WORD = "|".join(_SILENCE).replace("_", r"\\?_")
_TOKEN = rf"[*_\[(\"']{{0,3}}(?:{_SILENT_WORD})[*_\])\"'.!]{{0,5}}"
_SENTENCE_START = r"(?:^|(?<=[.!?] ))"
_ONLY_SILENCE = re.compile(rf"\W*?{_TOKEN}\W*", re.IGNORECASE)
_FIRST_SILENCE = re.compile(rf"\A\s*{_TOKEN}(?:[ \t]*\n|(?<=[.!]) | ?[-\u2013—:] )")
_LAST_SILENCE = re.compile(rf"{_SENTENCE_START}{_TOKEN}\s*\Z", re.MULTILINE)
_LAST_WORD = re.compile(rf"{_SENTENCE_START}[*_`\[(\"']{{0,3}}([A-Z_\\]{{0,13}})\Z", re.MULTILINE)
_HALF_A_MARK = re.compile(r"(?:[<◁](?![\s\d])[^<>▷\n]{0,120}|[*_]{0,2}\[[^\[\]\n]{0,90})\Z")
_HALF_A_LABEL = re.compile(rf"\**+(?:{_NAME} ?)?\**+:?\**+")
_MAY_BE_A_CALL = re.compile(r"\s*+(?:`{1,3}\w*+\s*+)?(?:\[\s*+)?(?:\{|\Z|\w++\()|\s*+```tool_code")
_TAIL_CHARS = 200
_PASSES = 4
_DRAFT_GROWTH = 1.01


@dataclass
class Reading:
    """A reply, split into `speech` for people and the tool `calls` that were written in it.

    `is_garbled` means that it holds a call that cannot be made. `began_in_reasoning` means that it
    closed a reasoning tag without opening one, because the server's chat template had done that.
    """

    speech: str
    calls: list[Call] = field(default_factory=list)
    is_garbled: bool = False
    began_in_reasoning: bool = False


@dataclass(frozen=True)
class _Prompt:
    """What the parser needs to know about the prompt that a reply answers."""

    labelled: bool
    offered: Collection[str] = ()
    heard: Heard = field(default_factory=lambda: Heard(()))

    def calls_in(self, text: str) -> list[Call] | None:
        """Parse unmarked calls, unless they are copied from the prompt. None means malformed."""
        calls = written_calls.parse_unmarked(text, self.offered)
        return [] if calls == [] or written_calls.unfenced(text) in self.heard else calls


def read(
    text: str, offered: Collection[str] = (), *, labelled: bool = False, heard: Collection[str] = ()
) -> Reading:
    """Split a whole reply into speech and calls.

    `offered` names the tools. `labelled` means that a speaker's name follows each stamp in the
    prompt. `heard` is what people and tools wrote in the prompt.
    """
    prompt = _Prompt(labelled, offered, Heard(heard))
    reading = _scan_until_stable(text, prompt, is_whole=True)
    if offered and (unmarked := prompt.calls_in(reading.speech)) != []:
        reading.speech, reading.calls = "", reading.calls or unmarked or []
        reading.is_garbled |= unmarked is None
    reading.is_garbled |= any(call.name not in offered for call in reading.calls)
    return reading


def without_leading_reasoning(text: str) -> str:
    """Strip only the reasoning before a JSON reply, whose strings may hold anything."""
    if re.match(r'\s*(?:[{"]|\[(?!THINK\]))', text):
        return text
    end = re.search(rf"{_REASONING_END}|<\|channel\|>final[^{{\[]{{0,40}}<\|message\|>", text, re.I)
    if end:
        return text[end.end() :].strip().removesuffix("<|return|>")
    return "" if re.match(rf"\s*(?:{_REASONING})", text, re.IGNORECASE) else text


def has_labels(said: Collection[str]) -> bool:
    """Whether people's messages are stamped as in a room, with the speaker's name."""
    stamps = [stamp for text in said for stamp in _LABELLED.finditer(text)]
    return bool(stamps) and all(stamp["label"] for stamp in stamps)


def says_nothing(text: str) -> bool:
    """Whether text is only one of OpenClaw's tokens for silence, even if formatted as code."""
    return len(text := text.strip()) < _TAIL_CHARS and bool(_ONLY_SILENCE.fullmatch(text))


@dataclass
class DraftFilter:
    """Passes on the speech in a growing reply, and holds back what may yet be control text."""

    show: Callable[[str], None]
    labelled: bool = False
    begins_in_reasoning: bool = False
    _shown: str = ""
    _read_chars: int = 0

    def __call__(self, text: str) -> None:
        # Reading all of a long reply again for each word would take quadratic time.
        if len(text) < self._read_chars * _DRAFT_GROWTH:
            return
        self._read_chars = len(text)
        if (speech := self._speech(text)) != self._shown:
            self._shown = speech
            self.show(speech)

    def _speech(self, text: str) -> str:
        reading = _scan_until_stable(text, _Prompt(self.labelled), is_whole=False)
        if _MAY_BE_A_CALL.match(speech := reading.speech) or (
            self.begins_in_reasoning and not reading.began_in_reasoning
        ):
            return ""
        last = _LAST_WORD.search(speech, max(len(speech) - _TAIL_CHARS, 0))
        if last and any(token.startswith(last[1].replace("\\", "")) for token in _SILENCE):
            speech = speech[: last.start()]
        return speech.rstrip()


def _scan_until_stable(text: str, prompt: _Prompt, *, is_whole: bool) -> Reading:
    """Scan until nothing changes, since removing one mark can join the halves of another."""
    reading = _Scan(text, prompt, is_whole).reading()
    for _ in range(_PASSES):
        if reading.speech == text:
            return reading
        again = _Scan(text := reading.speech, prompt, is_whole).reading()
        reading.speech = again.speech
        reading.is_garbled |= again.is_garbled or bool(again.calls)
    return Reading("", is_garbled=True)


class _Scan:
    """One pass over a reply. Each handler is given a mark, and returns where to read on from."""

    def __init__(self, text: str, prompt: _Prompt, is_whole: bool) -> None:
        if not is_whole and (half := _HALF_A_MARK.search(text, max(len(text) - _TAIL_CHARS, 0))):
            text = text[: half.start()]
        self._text, self._prompt, self._is_whole = text, prompt, is_whole
        self._found = Reading("")
        self._kept: list[str] = []
        self._has_spoken = self._mentions_calls = self._is_in_fence = False
        self._starts_line = True
        self._quotes_calls = self._has_tried_json = False
        self._line = Line()
        self._imitation: re.Match[str] | None = None
        self._breaks = [found.start() for found in re.finditer(r"\n[ \t]*(?:\n|```)", text)]
        self._ticks: dict[int, list[int]] = defaultdict(list)
        for run in re.finditer("`+", text):
            self._ticks[len(run[0])].append(run.start())

    def reading(self) -> Reading:
        text, position = self._text, 0
        while mark := _MARK.search(text, position):
            self._keep(position, mark.start())
            position = self._after(mark)
        self._keep(position, len(text))
        speech = "".join(self._kept)
        if not self._is_in_fence:
            speech = _LAST_SILENCE.sub("", speech)
        is_silent = "`" not in speech and says_nothing(speech)
        speech = "" if is_silent else _FIRST_SILENCE.sub("", speech)
        self._found.speech = speech if speech == text else speech.strip()
        return self._found

    def _after(self, mark: re.Match[str]) -> int:
        match kind := mark.lastgroup:
            case "fence":
                return self._fence(mark)
            case "ticks":
                return self._span(mark)
            case "stamp":
                return self._stamp(mark)
            case "json":
                return self._json(mark)
            case _ if self._is_mention(mark):
                self._mentions_calls |= kind in _CALLS
                self._keep(*mark.span())
                self._line.has_mention = True
            case "harmony":
                return self._harmony(mark)
            case "reasoning" | "result":
                return self._until(_ENDS[kind], mark.end())[1]
            case "reasoning_end":
                self._kept, self._found = [], Reading("", began_in_reasoning=True)
                self._has_spoken, self._starts_line = False, True
                self._line, self._quotes_calls = Line(), False
            case "call_end" if self._mentions_calls:
                self._keep(*mark.span())
            case "call" | "function" | "section" | "prefixed":
                return self._call(kind, mark)
        return mark.end()

    def _is_mention(self, mark: re.Match[str]) -> bool:
        """Whether the reply quotes or talks about this mark, rather than using it."""
        kind, line = mark.lastgroup, self._line
        if line.is_quoting or (line.is_block_quote and kind != "reasoning"):
            # Where a quoted call ends is unclear, so nothing after it is run.
            self._quotes_calls |= kind in _CALLS
            return True
        if kind in ("reasoning_end", "token"):
            if line.has_mention or (self._quotes_calls and kind == "token"):
                return True
        elif self._quotes_calls and kind != "reasoning":
            return True
        tag = _REST_OF_A_TAG.match(self._text, mark.end())
        return line.runs_through(self._text, (tag or mark).end())

    def _keep(self, start: int, end: int) -> int:
        self._kept.append(piece := self._text[start:end])
        self._line.add(piece)
        if ending := piece.rstrip(" \t"):
            self._starts_line = ending.endswith("\n")
            self._has_spoken |= not ending.isspace()
        return end

    def _until(self, pattern: str, start: int) -> tuple[str, int]:
        """Return the text before a closing mark, or else the rest, and the position after it."""
        end = re.compile(pattern, re.IGNORECASE | re.MULTILINE).search(self._text, start)
        stop, after = end.span() if end else (len(self._text),) * 2
        return self._text[start:stop], after

    def _fence(self, mark: re.Match[str]) -> int:
        for end in _FENCE_END.finditer(self._text, mark.end()):
            if end[1].startswith(mark["bars"]):
                return self._keep(mark.start(), end.end())
        self._is_in_fence = True
        return self._keep(mark.start(), len(self._text))

    def _span(self, mark: re.Match[str]) -> int:
        """Keep a code span, which ends at the next run of as many backticks in its paragraph."""
        start, length = mark.start(), len(mark[0])
        closing, paragraph_end = _next(self._ticks[length], start), _next(self._breaks, start)
        if closing and not (paragraph_end and paragraph_end < closing):
            return self._keep(start, closing + length)
        if self._is_whole or paragraph_end:
            return self._keep(start, mark.end())
        return len(self._text)

    def _stamp(self, mark: re.Match[str]) -> int:
        """Drop a stamp that imitates the prompt's, and keep one that is part of the answer.

        An opening stamp is kept only if it starts a list of times. A later one is kept unless it
        starts a line and repeats the time of a dropped one.
        """
        if self._has_spoken:
            is_intended = not (self._starts_line and _is_same_moment(mark, self._imitation))
        else:
            following = _NEXT_IN_A_LIST.match(self._text, mark.end())
            is_intended = bool(following) and not _is_same_moment(mark, following)
        if is_intended:
            return self._keep(*mark.span())
        self._imitation = mark
        if not self._is_whole and _HALF_A_LABEL.fullmatch(self._text, mark.end()):
            return len(self._text)
        label = (_LABEL if self._prompt.labelled else _OWN_LABEL).match(self._text, mark.end())
        return (label or mark).end()

    def _call(self, kind: str, mark: re.Match[str]) -> int:
        if self._is_whole and not self._starts_line and _PROSE.match(self._text, mark.end()):
            self._mentions_calls = True
            return self._keep(*mark.span())
        closing = rf"</{re.escape(mark['call_tag'])}>" if kind == "call" else _ENDS[kind]
        block, end = self._until(closing, mark.start() if kind == "function" else mark.end())
        return self._add_calls(block, mark, end)

    def _json(self, mark: re.Match[str]) -> int:
        """Parse a call in bare JSON at the end of the text, where Llama writes one."""
        if not self._is_whole:
            return len(self._text)
        is_candidate = self._has_spoken and not (self._has_tried_json or self._quotes_calls)
        if is_candidate and written_calls.STARTS_LIKE_A_CALL.match(self._text, mark.start()):
            self._has_tried_json = True
            if calls := self._prompt.calls_in(self._text[mark.start() :]):
                self._found.calls += calls
                return len(self._text)
        return self._keep(*mark.span())

    def _harmony(self, mark: re.Match[str]) -> int:
        """Handle gpt-oss's message header, which names a channel and, for a call, a recipient."""
        header, start = self._until(r"<\|message\|>", mark.end())
        recipient = re.search(r"\bto=([\w.-]+)", header)
        if not (recipient or "analysis" in header):
            return start
        body, end = self._until(_ENDS["harmony"], start)
        return self._add_calls(f"{recipient[1]} {body}", mark, end) if recipient else end

    def _add_calls(self, block: str, mark: re.Match[str], end: int) -> int:
        if self._text[mark.start() : end] in self._prompt.heard:
            self._quotes_calls = True
            return self._keep(mark.start(), end)
        if self._is_whole:
            calls = written_calls.parse(block)
            self._found.calls += calls or ()
            self._found.is_garbled |= calls is None
        return end


def _is_same_moment(stamp: re.Match[str], other: re.Match[str] | None) -> bool:
    if not other or stamp["day"] != other["day"]:
        return False
    first, second = (int(each["hour"]) * 60 + int(each["minute"]) for each in (stamp, other))
    return abs(first - second) <= _SAME_MOMENT_MINUTES


def _next(positions: list[int], after: int) -> int | None:
    index = bisect_right(positions, after)
    return positions[index] if index < len(positions) else None
