"""Personal data and secrets that have a fixed form: finding them, and replacing them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from calibrate.core.errors import InputError

UNDETECTED = "names, street addresses, birth dates, health details and anything else in free words"

# One character for one, so that a place in the folded text is the same place in the original.
_FOLD = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_FOLD |= dict.fromkeys(map(ord, "‐‑‒–−"), ord("-")) | dict.fromkeys((0xA0, 0x202F, 0x3000), 32)
_LETTER = "A-Za-z0-9À-ÖØ-öø-ɏ"
_PLACEHOLDER = re.compile(r"\[[A-Z0-9_]+_\d+\]")
_DIGITS = re.compile(r"\d(?:[ ()./-]{0,3}\d){6}", re.ASCII)
_SECRET_NAME = r"(?:api[ _-]?key|secret(?:[ _-]?access)?(?:[ _-]?key)?|token|passw(?:or)?d)"
_SECRET_KEY = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_OCTET = r"\.\d{1,3}"


class Found(NamedTuple):
    start: int
    end: int
    kind: str


class _Form(NamedTuple):
    kind: str
    hints: tuple[str, ...]
    """Text in lower case without which no match is possible. None at all means seven digits."""
    pattern: str
    holds: Callable[[str], bool] = bool


def _digits(text: str) -> list[int]:
    return [int(character) for character in text if character.isdigit()]


def _luhn(text: str) -> bool:
    digits = _digits(text)[::-1]
    return (sum(digits[::2]) + sum(sum(divmod(2 * d, 10)) for d in digits[1::2])) % 10 == 0


def _iban(text: str) -> bool:
    whole = text.replace(" ", "")
    return int("".join(str(int(c, 36)) for c in whole[4:] + whole[:4])) % 97 == 1


def _between(fewest: int, most: int) -> Callable[[str], bool]:
    return lambda text: fewest <= len(_digits(text)) <= most


def _mixed(text: str) -> bool:
    """A secret has letters and digits; "password: required" is only prose."""
    return bool(re.search(r"\d", text) and re.search(r"[A-Za-z]", text))


_ALONE, _ENDS = r"(?<![A-Za-z0-9])(?<!\d[.,-])", r"(?![A-Za-z0-9]|[.,:-]\d)"
_FORMS = (
    _Form(
        "key",
        ("private key-----",),
        r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}KEY-----|\Z)",
    ),
    _Form(
        "key",
        ("sk-", "k_live", "k_test", "ghp_", "gho_", "ghs_", "github_pat", "glpat-", "xox", "hf_"),
        r"(?<![\w-])(?:sk-|[rs]k_(?:live|test)_|gh[pos]_|github_pat_|glpat-|xox[a-z]-|hf_)"
        r"[\w-]{16,}",
        lambda text: _mixed(text) or not text.islower() or text.count("-") < 3,
    ),
    _Form("key", ("akia", "asia", "aiza"), r"\b(?:A[KS]IA[A-Z0-9]{16}\b|AIza[\w-]{30,})"),
    _Form("key", ("eyj",), r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*"),
    _Form("key", ("bearer ",), r"(?i)\bbearer (?P<it>[\w.~+/=-]{16,})", _mixed),
    _Form("key", ("://",), r"://(?P<it>[^\s/:@]{1,99}:[^\s/@]{1,199})@"),
    _Form(
        "key",
        ("key", "secret", "token", "passw"),
        rf"""(?i){_SECRET_NAME}["']? ?(?:[:=]|is ) ?["']?"""
        r"""(?P<it>(?![\[<{$])[^\s"',;&\x7f-\U0010ffff]{6,}(?<!\.))""",
        _mixed,
    ),
    _Form(
        "email",
        ("@",),
        rf"(?<![{_LETTER}_])[{_LETTER}_][{_LETTER}_.%+'-]{{0,63}}@(?:[{_LETTER}-]{{1,63}}\.){{1,8}}"
        r"(?!(?:png|jpe?g|gif|svg|webp)\b)[A-Za-z]{2,24}",
    ),
    _Form(
        "internal_url",
        ("://", ".internal", ".corp", ".intranet", "cluster.local", "10.", "192.168.", "172."),
        r"(?i)(?<![\w.-])(?:[a-z][a-z+]{1,15}://(?:[^\s/@]{1,299}@)?+(?:"
        r"[a-z][\w-]{0,62}(?=[:/])|localhost|127(?:\.\d+){3}"
        r"|(?:[\w-]{1,63}\.){1,8}(?:local|lan|intra|internal|intranet|corp)(?![\w-]|\.\w)"
        r"|(?:[\w-]{1,63}\.){0,8}(?:internal|intranet|corp)(?:\.[\w-]{1,63}){2,8})"
        rf"|(?:[a-z+]{{2,16}}://)?(?:10{_OCTET}|192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:{_OCTET}){{2}}"
        r"(?!\.?\d)|(?:[\w-]{1,63}\.){1,8}(?:internal|intranet|corp|cluster\.local)(?![\w-]|\.\w))"
        r"(?:[:/][!#-&*-;=?-Z_a-z~]*[\w/])?",
        lambda text: not text.lower().startswith(("chrome:", "about:")),
    ),
    _Form("iban", (), r"\b[A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){2,7}(?: ?[A-Z0-9]{1,3})?\b", _iban),
    _Form(
        "card",
        (),
        rf"{_ALONE}(?:[2-6]\d{{3}}(?:[ -]?\d{{4}}){{3}}|3\d{{3}}[ -]?\d{{6}}[ -]?\d{{4,5}}"
        rf"|6\d{{18}}){_ENDS}",
        _luhn,
    ),
    _Form("ssn", (), rf"{_ALONE}(?!000|666|9)\d{{3}}-\d\d-\d{{4}}{_ENDS}"),
    _Form(
        "phone",
        (),
        r"(?<![A-Za-z0-9])\+[1-9]\d{0,14}(?:[ .-]?\(\d{1,4}\) ?\d{0,10})?(?:[ .-]\d{1,10}){0,6}",
        lambda text: _between(9, 15)(text) and text.count(".") != 1,
    ),
    _Form(
        "phone",
        (),
        rf"{_ALONE}(?:(?:1[ .-])?(?:\(\d{{3}}\) ?\d{{3}}[ .-]?|\d{{3}}[.-]\d{{3}}[.-]"
        r"|(?<!\d\d )[2-9]\d\d \d{3}[ -])\d{4}"  # North America
        r"|1[3-9]\d(?:\d{8}|[ -]\d{4}[ -]\d{4})"  # China's mobiles
        r"|0\d(?:[ .]\d\d){4}|0[1-9]\d{8,9}"  # with a trunk prefix, as in Europe and Japan
        rf"|(?:0[1-9]\d{{0,3}}[ /-]|\(0\d{{1,4}}\) ?)\d{{3,8}}(?:[ -]\d{{2,4}}){{0,2}}){_ENDS}",
        _between(10, 12),
    ),
    _Form(
        "phone",
        ("phone", "tel", "mobile", "call", "cell", "whatsapp", "电话", "電話", "手机"),
        r"(?i)(?:\b(?:phone|telephone|tel|mobile|cell|call|whatsapp)\b|电话|電話|手机)"
        r"(?:[ .:#是は]|me|us|at|on|is|no|number|号码?|番号){0,9}(?P<it>\d(?:[ -]?\d){6,11})(?!\d)",
        lambda text: not re.match(r"(?:19|20)\d\d-\d\d-\d\d", text),
    ),
)


class Scrubber:
    """Knows the usual forms and the project's own `patterns`. What `allow` matches may stay."""

    def __init__(self, patterns: Mapping[str, str] = {}, allow: Iterable[str] = ()) -> None:
        self._own = {kind: _compile(pattern, kind) for kind, pattern in patterns.items()}
        self._allow = [_compile(pattern, "allow") for pattern in allow]
        self._forms = [(form, re.compile(form.pattern, re.ASCII)) for form in _FORMS]
        # Many cases quote the same passage.
        self.find = lru_cache(maxsize=4096)(self._find)

    def scrub(self, value: Any) -> tuple[Any, list[tuple[str, str]]]:
        """JSON-like data with placeholders, and (top-level key, kind) for each replacement.

        Within one value, the same text gets the same placeholder, such as `[EMAIL_1]`.
        """
        replaced: list[tuple[str, str]] = []
        given: dict[tuple[str, str], str] = {}
        counts: Counter[str] = Counter()

        def placeholder(kind: str, text: str, field: str) -> str:
            replaced.append((field, kind))
            if (kind, text) not in given:
                counts[kind] += 1
                name = re.sub(r"[^A-Z0-9]+", "_", kind.upper())
                given[kind, text] = f"[{name}_{counts[kind]}]"
            return given[kind, text]

        def walk(item: Any, field: str, key: str) -> Any:
            if isinstance(item, dict):
                return {walk(k, field, ""): walk(v, field or k, k) for k, v in item.items()}
            if isinstance(item, list):
                return [walk(inner, field, key) for inner in item]
            if type(item) not in (str, int) or (key == "images" and str(item).startswith("data:")):
                return item
            text, parts, at = str(item), [], 0
            for start, end, kind in self.find(text) or self._by_key(key, text):
                parts += [text[at:start], placeholder(kind, text[start:end], field)]
                at = end
            return "".join([*parts, text[at:]]) if parts else item

        return walk(value, "", ""), replaced

    def _by_key(self, key: str, text: str) -> list[Found]:
        """`{"password": ...}` and `{"phone": ...}` say what they hold."""
        if len(text) < 6 or _PLACEHOLDER.fullmatch(text) or self._allowed(text):
            return []
        if _SECRET_KEY.search(key) and " " not in text:
            return [Found(0, len(text), "key")]
        return (
            [Found(0, len(text), "phone")]
            if "phone" in key.lower() and _DIGITS.search(text)
            else []
        )

    def _find(self, text: str) -> list[Found]:
        kept: list[Found] = []
        for found in sorted(self._matches(text), key=lambda one: (one.start, -one.end)):
            part = text[found.start : found.end]
            if not part or self._allowed(part) or _PLACEHOLDER.fullmatch(part):
                continue
            if kept and found.start < kept[-1].end:  # leave no part of either
                kept[-1] = kept[-1]._replace(end=max(found.end, kept[-1].end))
            else:
                kept.append(found)
        return kept

    def _matches(self, text: str) -> Iterator[Found]:
        folded = text if text.isascii() else text.translate(_FOLD)
        for kind, pattern in self._own.items():
            for spelled in {text, folded}:
                yield from (Found(*match.span(), kind) for match in pattern.finditer(spelled))
        lower, digits = folded.lower(), _DIGITS.search(folded)
        for form, pattern in self._forms:
            if any(hint in lower for hint in form.hints) if form.hints else digits:
                part = "it" if pattern.groupindex else 0
                for match in pattern.finditer(folded):
                    if form.holds(match[part]):
                        yield Found(*match.span(part), form.kind)

    def _allowed(self, text: str) -> bool:
        return any(pattern.fullmatch(text) for pattern in self._allow)


def _compile(pattern: str, name: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: {pattern!r} is not a regular expression: {error}.") from None
