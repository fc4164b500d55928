"""Finding credentials in logs and messages, so that none is stored or shown."""

import re
from itertools import groupby

_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b|\\033)\[[\d;]*m")
# A name that ends in "key" is a credential's, unless one of these words comes before that.
_HARMLESS_KEYS = (
    "affinity annotation cache config configmap dedup don field foreign group hash hoc hot idempotency index item "
    "label lease lock map match metadata mon name node object partition pod pub public queue resource row selector "
    "sort sub tag taint toleration topology tur turn"
)
# A look-behind has one width, and each costs start-up time.
_BY_LENGTH = ["|".join(words) for _, words in groupby(sorted(_HARMLESS_KEYS.split(), key=len), key=len)]
_WORD_START = r"(?:(?<![a-z])|(?-i:(?=[A-Z][a-z])))"
_ANY_KEY = (
    r"(?:(?<=[^\W_])|(?<=[^\W_][_-])|(?<=[?&])|(?-i:(?=KEY=)))key"
    + "".join(rf"(?<!{_WORD_START}(?:{words})key)(?<!{_WORD_START}(?:{words})[_-]key)" for words in _BY_LENGTH)
    # The value is a file or a label's key.
    + r"""(?![\\"':= ]{1,6}(?-i:[a-z0-9.-]*\.[a-z]+|/[a-z]+)/)"""
)
_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase|code)|secret|token|cred(?:ential)?|key-data|signature|cookie"
    r"|(?:api|access|private|secret|license|licence|account|client|encryption)[_-]?key)s?"
    r"|(?<![a-z])(?:pass|pwd?|sig|auth)|(?<=_)pat|(?-i:(?<=[a-z])(?:Pass|Pwd))|secret_key_base|dockerconfigjson"
    rf"|(?=key){_ANY_KEY}"
)
_QUOTED = r"""(?:"(?:[^"\\\n]|\\.)*"|\\?"[^"\n]*"|'[^'\n]*')"""
# A comma, a semicolon or an ampersand is a part of the value, unless a space or the next field follows.
_INNER_MARK = r"""[,;&]+(?![\s,;&}\]]|$|[\w.-]+=|\\?["'][\w.-]+\\?["']:|(?-i:[A-Z][a-z]\w*:))"""
_ASSIGNED = re.compile(
    rf"""((?:{_SECRET_NAME})\\?["']?\s*(?:=>|[:=])\s*)({_QUOTED}|(?:[^\s,;&]|{_INNER_MARK})+)""", re.IGNORECASE
)
# In "failed to get token: context deadline exceeded" and "open /run/token: no such file", the colon joins two errors.
_WRAPS_AN_ERROR = re.compile(
    r"(?:(?:fail\w*|unable|cannot|can't|could ?n[o']t|error) [\w /*.:-]*|/[\w.-]+): $", re.IGNORECASE
)
_ERROR_WORDS = ("unauthorized", "forbidden", "timeout", "expired")
_STARTS_A_LABEL = re.compile(r"(?:\.[a-z]+/|taint \{)[\w.-]+$")
_SECRET_FLAG = re.compile(rf"--?[\w-]{{0,40}}?(?:{_SECRET_NAME})", re.IGNORECASE)
# What parts two arguments: in a shell, in a JSON or Python list, and in a YAML list.
_GAP = r"""(?: +|\\?["'], ?(?=\\?["'])|\n *- )"""
_ARGUMENTS = rf"""(?:{_GAP}\\?["']?[^\s,;|&"'\\]+(?<!:)(?:["'](?= ))?){{0,10}}?{_GAP}\\?["']?"""
_ARGUMENT = rf"""(?!\\?["']?-)(?:{_QUOTED}|[^\s"'\\]+)"""
_TOKEN_PREFIXES = (
    r"gh[pousr]_|github_pat_|gl(?:pat|dt|rt|cbt|ptt|oas)-|xox[a-z]-|xapp-\d-|nvapi-|sha256~|AIza|ya29\.|GOCSPX-|hv[sbr]\."
    r"|sk-(?:proj|ant|svcacct|admin|or-v1)-|[sr]k_(?:live|test)_|whsec_|dckr_(?:pat|oat)_|do[opr]_v1_|pypi-AgE|tskey-"
    r"|AGE-SECRET-KEY-|wandb_v1_|SG\.[\w-]{16,}\.|K10[0-9a-f]{64}::\w+:"
)
# Names start with these too, as sk-learn-0 and hf_hub_download do, so a long word must follow.
_SHORT_PREFIXES = r"sk-|hf_|npm_|gsk_|r8_|xai-|pplx-|glsa_|glc_|shp[a-z]{2}_|pul-|lin_api_|dapi(?=[0-9a-f]{32})"
_CREDENTIALS = [
    re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----).*?(?:-----END [A-Z ]*-----|\Z)", re.DOTALL),
    re.compile(r"""(authorization\\?["']?\s?[:=]\s?\[?\\?["']?(?:[a-z][\w-]{2,20} )?)[\w.~+/=:-]{4,}""", re.IGNORECASE),
    re.compile(
        rf"""(name\W{{1,4}}\w{{0,40}}?(?:{_SECRET_NAME})\W{{1,4}}value\\?"?: ?)"""
        rf"""(?:{_QUOTED}|(?:[^\s",}}\\]|{_INNER_MARK})+)""",
        re.IGNORECASE,
    ),
    re.compile(rf"(<[\w:-]{{0,40}}?(?:{_SECRET_NAME})>)[^<\n]+(?=</)", re.IGNORECASE),
    re.compile(r"((?<!\S)(?:-u|--user)[ =][\w.@-]+:)\S+"),
    re.compile(r"(\b\w+:)[^\s:/]+(?=@tcp\()"),
    re.compile(r"(://[\w.-]*:)(?!\d+/)[^\s@\"]+(?=@)"),
    re.compile(r"\b(bearer |basic )(?!(?-i:[a-z]{1,14})\b(?![.=+/~-]\w))[\w.~+/=-]{8,}", re.IGNORECASE),
    re.compile(rf"((?<![\w-]){_SECRET_FLAG.pattern}{_GAP}){_ARGUMENT}", re.IGNORECASE),
    # A flag of one letter means a password only to some commands.
    re.compile(
        rf"(\b(?:login|sshpass|ipmitool|mongo(?:sh|dump)?){_ARGUMENTS}-[pP](?:{_GAP}|=|(?!assword))){_ARGUMENT}"
    ),
    re.compile(rf"(\b(?:(?:mysql\w*|mariadb){_ARGUMENTS}-p|redis-cli{_ARGUMENTS}-a{_GAP})){_ARGUMENT}"),
    re.compile(r"(\bmachine \S+\s+login \S+\s+password )\S+"),
    re.compile(r"(://)[^/\s\"]+(?=@(?!sha256:))"),
    # Whoever knows the path of a chat's webhook can post to the chat.
    re.compile(
        r"(\b(?:hooks\.(?:slack|slack-gov|zapier)\.com|discord(?:app)?\.com/api/webhooks|api\.telegram\.org"
        r"""|(?:webhook|outlook)\.office\.com|events\.pagerduty\.com/integration)/)[^\s"'\\]+"""
    ),
    re.compile(r"()\beyJ[\w-]{5,}\.[\w-]{5,}\.[\w-]*"),
    re.compile(
        rf"()\b(?:(?:AKIA|ASIA)[A-Z0-9]{{16}}|(?:{_TOKEN_PREFIXES})[\w-]{{12,}}(?:\.[\w-]{{8,}})*"
        rf"|(?:{_SHORT_PREFIXES})[^\W_]{{16}}[\w-]*)"
    ),
]
# A C++ symbol starts with _Z, and looks as random as a token does.
_LONG_WORD = re.compile(r"(?<![\w+-])(?!_Z)[\w+-]{20,}", re.ASCII)
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")


def scrub(text: str) -> str:
    """Hides what looks like a credential. A pattern cannot know every secret, so record as little as will do."""
    text = _COLOUR.sub("", text)
    for pattern in _CREDENTIALS:
        text = pattern.sub(r"\1[redacted]", text)
    return _LONG_WORD.sub(_without_token, _ASSIGNED.sub(_without_value, text))


def _without_token(found: re.Match[str]) -> str:
    return "[redacted]" if any(map(_is_random, re.findall(r"[^\W_]{20,}", found[0]))) else found[0]


def _is_random(word: str) -> bool:
    """Whether a word looks like a token, by switching between capitals, small letters and digits very often."""
    has_both_cases = min(sum(map(str.isupper, word)), sum(map(str.islower, word))) >= 3
    return has_both_cases and len(word) < 3 * len(_SYLLABLE.findall(word))


def _without_value(found: re.Match[str]) -> str:
    text, is_a_word = found.string, re.fullmatch(r"[A-Za-z][a-z]*:?|[45]\d\d", found[2])
    goes_on = re.match(r' [A-Za-z"/]', text[found.end() : found.end() + 2]) or found[2].lower() in _ERROR_WORDS
    before = text[max(0, found.start() - 80) : found.start()]
    is_an_error = is_a_word and goes_on and _WRAPS_AN_ERROR.search(before + found[1])
    is_a_label = re.match(r"key[:=]", found[1]) and _STARTS_A_LABEL.search(before)
    return found[0] if is_an_error or is_a_label else f"{found[1]}[redacted]"


def is_secret_flag(argument: str) -> bool:
    """Whether a command-line flag, such as --password, takes a credential as its next argument."""
    return _SECRET_FLAG.fullmatch(argument) is not None
