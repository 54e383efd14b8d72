"""Removes credentials from incoming text, and leaves the name of their kind in their place."""

import re
from dataclasses import dataclass
from functools import cache
from importlib import import_module

# The detectors of detect-secrets for one kind of key. Its others would also match hashes and ids.
_DETECTORS = {
    "aws.AWSKeyDetector": "AWS_KEY",
    "discord.DiscordBotTokenDetector": "DISCORD_TOKEN",
    "github_token.GitHubTokenDetector": "GITHUB_TOKEN",
    "mailchimp.MailchimpDetector": "MAILCHIMP_KEY",
    "npm.NpmDetector": "NPM_TOKEN",
    "sendgrid.SendGridDetector": "SENDGRID_KEY",
    "slack.SlackDetector": "SLACK_TOKEN",
    "square_oauth.SquareOAuthDetector": "SQUARE_SECRET",
    "stripe.StripeDetector": "STRIPE_KEY",
}
_START = r"(?<![A-Za-z0-9_-])"
# A run that looks random. The words of a file name or an address are short, or all lower case.
_RANDOM = r"(?=[\w-]{0,60}(?![a-z]{16})[A-Za-z0-9]{16})"
_UUID = r"(?=[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-)"
_WHOSE = r"(?: (?:for|to)(?: [\w.@-]{1,40}){1,2})?"
_GAP = r"(?:[\s>]|\\[rn])"
# A value ends at a URL's next parameter, and at the punctuation of scripts without spaces.
_CHAR = r"(?:(?!&\w{1,30}=)[^\s\"'`，。、；])"
# A placeholder, a path, an address, a variable's name, or a description such as "base64-encoded".
_NOT_A_VALUE = (
    r"[$<{\[~/]|\w+://|[A-Z]+_[A-Z_]+\b"
    r"|(?i:\d+-(?:char|digit|bit|byte)|(?:base|sha|aes|oauth)-?\d+-[a-z]+ed\b)"
)
# Kinds that detect-secrets lacks, or matches only the start of. If a pattern has a group named
# `value`, only that part is removed.
_OURS = {
    "PRIVATE_KEY": r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    rf"(?:{_GAP}++(?:[A-Za-z-]++: [^\n]*+|[A-Za-z0-9+/=]{{16,}}+"
    rf"|[A-Za-z0-9+/=]++(?={_GAP}++[-=])))++"
    rf"(?:{_GAP}*+-----END [A-Z0-9 ]{{0,50}}-----)?",
    "ANTHROPIC_KEY": rf"{_START}sk-ant-[\w-]{{20,}}",
    "API_KEY": rf"{_START}(?:sk-|gsk_|hf_|xai-|sk_test_|ntn_|tvly-|pplx-|[a-z]{{2,12}}_sk_)"
    rf"{_RANDOM}[\w-]{{20,}}",
    "GITHUB_TOKEN": rf"{_START}github_pat_\w{{30,}}",
    "GITLAB_TOKEN": rf"{_START}glpat-[\w-]{{20,}}",
    "GOOGLE_KEY": rf"{_START}AIza[\w-]{{35}}",
    "SLACK_TOKEN": rf"{_START}xapp-\d-[\w-]{{20,}}",
    "TELEGRAM_TOKEN": r"(?<!\d)\d{8,10}:AA[\w-]{33}",
    "WEB_TOKEN": rf"{_START}eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]{{8,}}+",
    "PASSWORD": r"://[^:/@\s\[]{0,100}+:(?![$<{\[*]|\d{1,5}[?#,])(?P<value>[^/\s\"]{3,200})@",
    "SECRET": r"(?i:password|passwd|passphrase"
    r"|(?:api|secret|access)[ _-]?(?:key|token)|client[ _-]?secret)"
    rf"[\"'*]{{0,2}}{_WHOSE}(?: (?:is|was):?|[ \t]{{0,20}}[:=：])"
    rf"[* \t]{{0,20}}[\"'`]?(?!{_NOT_A_VALUE})(?={_CHAR}{{0,60}}\d)(?={_CHAR}{{0,60}}[A-Za-z])"
    rf"(?P<value>{_CHAR}{{7,}}(?<![.,;)]))",
    # These words have everyday uses, so the value must be long and look random.
    "TOKEN": r"(?:(?i:token|secret|bearer)|_KEY|[Тт]окен|令牌|密钥)"
    rf"[\"'*]{{0,2}}{_WHOSE}(?: (?:is|was):?|[ \t]{{0,20}}[:=：]| )[* \t]{{0,20}}[\"'`]?"
    rf"(?!0x|{_NOT_A_VALUE})(?=[\w-]{{0,60}}\d)(?=[\w-]{{0,60}}[A-Za-z])(?:{_RANDOM}|{_UUID})"
    r"(?P<value>[\w-]{20,}+(?:[.+/~][\w-]++)*+={0,2})",
}
_REST_OF_TOKEN = re.compile(r"[A-Za-z0-9_-]*")
# What the library would take for keys: a commit, "xoxo-2024-tickets", and the end of "highs_and_…".
_LOOKALIKE = re.compile(r"[0-9a-f]{40}|xoxo-\d{1,4}-[a-z][\w-]*|gh._[A-Za-z0-9]{0,20}_[\w-]*")


@dataclass(frozen=True)
class Screened:
    """Text with its credentials removed. `names` are the kinds that were found."""

    text: str
    names: tuple[str, ...]

    @property
    def notice(self) -> str:
        """What to tell whoever wrote the text, or "" if nothing was removed."""
        if not self.names:
            return ""
        kinds = ", ".join(self.names)
        return f"That held a credential ({kinds}). Its name was kept, and its value was not."


@cache
def patterns() -> list[tuple[str, re.Pattern[str]]]:
    """Return each kind of credential with its pattern, in order. The first call is slow."""
    found = [(name, re.compile(pattern, re.ASCII)) for name, pattern in _OURS.items()]
    for detector, name in _DETECTORS.items():
        module, _, kind = detector.partition(".")
        theirs = getattr(import_module(f"detect_secrets.plugins.{module}"), kind).denylist
        # Before the two catch-alls, so that a key gets its own name.
        found[-2:-2] = [(name, pattern) for pattern in theirs]
    return found


def screen(text: str) -> Screened:
    """Replace each credential in some text with `[secret: KIND]`."""
    names = []
    for name, pattern in patterns():
        kept, position, end = [], 0, 0
        for match in pattern.finditer(text):
            # Each token is read to its end once, however many matches it holds.
            if match.start() < end:
                continue
            start, end = _span(match)
            if "value" in pattern.groupindex or not _LOOKALIKE.fullmatch(text, start, end):
                kept += [text[position:start], f"[secret: {name}]"]
                position = end
                names.append(name)
        text = "".join([*kept, text[position:]])
    return Screened(text, tuple(dict.fromkeys(names)))


def _span(match: re.Match[str]) -> tuple[int, int]:
    """Locate the credential in a match, up to the end of its token.

    In a pattern of detect-secrets, a long first group is the value, with words around it. A short
    one is only a token's prefix.
    """
    if "value" in match.re.groupindex:
        return match.span("value")
    start, end = match.span(1 if match.re.groups and len(match[1] or "") > 20 else 0)
    rest = _REST_OF_TOKEN.match(match.string, end)
    return start, rest.end() if rest else end
