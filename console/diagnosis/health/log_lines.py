"""Which line of a log explains a failure, and what it says without its header."""

import json
import re
from collections.abc import Sequence
from datetime import UTC, datetime

from console.text.phrases import abridged

LONGEST_QUOTE = 400

_KLOG = re.compile(r"^[IWEF](\d{4} \d\d:\d\d:\d\d)\.\d+\s+\d+ \S+:\d+\] ")
_TIME = re.compile(r"(\d{4})[-/](\d\d)[-/](\d\d)[T ](\d\d:\d\d:\d\d)(?:\.\d+)?(Z|[+-]\d\d:?\d\d)?")
_ZAP = re.compile(r"\S+\t[A-Z]{4,6}\t(?:\S+\t){0,2}([^\t{][^\t]*)(?:\t(\{.*))?$")
_LOGFMT = re.compile(r'\b(?:msg|err|error|reason)=(?:"((?:[^"\\]|\\.)*)"|(.*?)(?= \w+=|$))')
_STRUCTURED_KLOG = re.compile(r'"(?:[^"\\]|\\.)*"(?: [\w ]+=|$)')
_RUNTIME_WRAPPERS = re.compile(
    r"(?:Error: )?failed to create containerd task: (?:failed to create shim(?: task)?: )?"
    r"(?:OCI runtime create failed: .*?(?:stderr: |container init: (?!.*stderr: )))?"
)
_PULL_WRAPPERS = re.compile(
    r'(?<=": )(?:(?:rpc error: code = \w+ desc = |failed to (?:pull and unpack image|resolve \w+) "[^"]*": ))+'
)
_FRAME = re.compile(
    r"^goroutine \d+|^created by |\.(?:go|s):\d+(?: \+0x.*)?$|^[\w./*()\[\]{}-]+\((?:0x|\{|\.\.\.|\))"  # Go
    r"|^\[signal |^[a-z]\w{1,6}\s+0x[0-9a-f]+$"  # a crash in C, and its registers
    r'|^\s+at |^\s+File "|^Traceback |^\+{1,3} '  # Java, Python, and a shell's trace
)
_FATAL = re.compile(r"""^F\d{4} |^panic:|^fatal error:|\bFATAL\b|level"?[=:] ?"?(?:fatal|panic)""")
_ERROR_LEVEL = re.compile(r"""^E\d{4} |(?:\bERROR|Error|\berror|Exception):|\bERROR\b|level"?[=:] ?"?error|^E: """)
_CALM_LEVEL = re.compile(r"""^I\d{4} |level"?[=:] ?"?(?:info|debug)""")
_ANY_LEVEL = re.compile(r"""^[IWEF]\d{4} |level"?[=:]|\b(?:INFO|DEBUG|WARN|WARNING|Warning)\b""")
_TROUBLE = re.compile(
    r"\b(?:error|fail(?:ed|ure|s)?|fatal|panic|unable|cannot|can't|could ?n[o']t|no such|denied|refused|timed out|"
    r"not (?:found|loaded|supported|present)|invalid|unsupported|mismatch|missing|incompatible)\b",
    re.IGNORECASE,
)
_USAGE = re.compile(r"(?i)usage(?: of \S+)?:|NAME:$")
_MORE_USAGE = re.compile(r"\s|$|[A-Za-z ]{1,30}:$")
_EPOCH = re.compile(r'"ts": ?(\d{10}(?:\.\d+)?)[,}]')
# What a build tool or a script adds after the real error.
_AFTERMATH = re.compile(
    r"^make(?:\[\d+\])?: |installation has failed|please see the file|exit (?:status|code) \d+\W*$",
    re.IGNORECASE,
)


def may_explain(line: str) -> bool:
    return bool(_FATAL.search(line) or _ERROR_LEVEL.search(line) or _TROUBLE.search(line)) and not _FRAME.search(line)


def is_error(line: str) -> bool:
    """Whether the line was logged at the level of an error, whatever its words are."""
    return bool(_FATAL.search(line) or _ERROR_LEVEL.search(line)) and not _FRAME.search(line)


def complaint(lines: Sequence[str]) -> str:
    """The error line of a program that is still running. In a log without levels, the last lines' words decide."""
    errors = [line for line in lines if is_error(line)]
    return explanation(errors or [line for line in lines[-5:] if not _ANY_LEVEL.search(line)])


def explanation(lines: Sequence[str]) -> str:
    """The line that best explains a failure: the gravest, and of those the last. A stack frame is never chosen."""

    def gravity(line: str) -> tuple[bool, ...]:
        message = message_of(line)
        fatal, troubled = _FATAL.search(line) is not None, _TROUBLE.search(message) is not None
        return not _AFTERMATH.search(message), fatal, troubled or fatal, is_error(line), not _CALM_LEVEL.search(line)

    return max(filter(may_explain, reversed(lines)), key=gravity, default="")


def without_usage(lines: Sequence[str]) -> list[str]:
    """Removes the usage text that a program prints below its error. The text is full of words such as "error"."""
    kept, in_usage = [], False
    for line in lines:
        in_usage = bool(_USAGE.match(line) or (in_usage and _MORE_USAGE.match(line)))
        if not in_usage:
            kept.append(line)
    return kept


def last_words(lines: Sequence[str]) -> str:
    return next((line for line in reversed(lines) if line.strip() and not _FRAME.search(line)), "")


def message_of(line: str) -> str:
    """Returns a log line's message without its time, level and source location. It reads klog, zap, JSON and logfmt."""
    line = line.strip()
    if line.startswith("{"):
        try:
            fields = json.loads(line)
            parts = [str(fields[name]) for name in ("msg", "message", "reason", "err", "error") if fields.get(name)]
        except (ValueError, RecursionError):
            parts = []
    elif zap := _ZAP.match(line):
        parts = [zap[1], message_of(zap[2])] if zap[2] and message_of(zap[2]) != zap[2] else [zap[1]]
    elif re.match(r"(?:time|ts|level)=", line):
        parts = _logfmt_values(line)
    else:
        header = _KLOG.match(line) or _TIME.match(line)
        rest = line[header.end() :].strip() if header else ""
        parts = _logfmt_values(f"msg={rest}") if _STRUCTURED_KLOG.match(rest) else [rest]
    # What follows an empty line is help text.
    return ": ".join(part.strip().partition("\n\n")[0] for part in parts) or line


def _logfmt_values(line: str) -> list[str]:
    return [(quoted or bare).replace('\\"', '"').replace("\\n", "\n") for quoted, bare in _LOGFMT.findall(line)]


def shortened(text: str) -> str:
    """Shortens a long error by cutting its middle, as wrapped errors have their subject first and cause last."""
    text = " ".join(text.split())
    if "pull and unpack" in text:
        text = _PULL_WRAPPERS.sub("", text)
    if len(text) > LONGEST_QUOTE and (wrappers := _RUNTIME_WRAPPERS.match(text)):
        text = f"… {text[wrappers.end() :]}"
    return abridged(text, LONGEST_QUOTE)


def time_of(line: str, read_at: float) -> float:
    """Returns the time in a log line, or 0 if the line has none. A time with no zone is taken as UTC."""
    try:
        if klog := _KLOG.match(line):
            year = datetime.fromtimestamp(read_at, UTC).year
            times = (datetime.strptime(f"{each}{klog[1]}Z", "%Y%m%d %H:%M:%S%z") for each in (year, year - 1))
            return next((time.timestamp() for time in times if time.timestamp() < read_at + 86400), 0)
        if found := _EPOCH.search(line):
            return float(found[1])
        if found := _TIME.search(line):
            return datetime.fromisoformat("{}-{}-{}T{}{}".format(*found.groups("Z"))).timestamp()
    except ValueError:
        pass
    return 0


def mentions(line: str, name: str) -> bool:
    """Whether the line has the name as a whole, and not as a part of a longer name."""
    return re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w-]|\.\w)", line) is not None
