import pytest

from calibrate import InputError
from calibrate.datasets.personal import Scrubber

SCRUBBER = Scrubber()
TAIL = "a1B2c3D4e5F6g7H8i9J0"  # keys are put together here so that no scanner takes them for real


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        *(("EMAIL", text) for text in ("a.b+c@example.co.uk", "josé@example.com", "ａ＠ｂ．ｊｐ")),
        *(
            ("PHONE", text)
            for text in (
                *("+1 (415) 555-0132", "415-555-0132", "(415) 555-0132", "415.555.0132"),
                *("+44 20 7946 0958", "020 7946 0958", "07700 900123", "+4915112345678"),
                *("13800138000", "138-0013-8000", "090-1234-5678", "０３－１２３４－５６７８"),
                *("06 12 34 56 78", "030/1234567", "+33 6 12 34 56 78", "+1-415-555-0132"),
            )
        ),
        *(
            ("CARD", text)
            for text in ("4111 1111 1111 1111", "5555555555554444", "3782-822463-10005")
        ),
        ("IBAN", "GB82 WEST 1234 5698 7654 32"),
        ("SSN", "123-45-6789"),
        *(("KEY", f"{start}{TAIL}") for start in ("sk-", "sk-ant-api03-", "ghp_", "xoxb-")),
        ("KEY", "AKIA" + TAIL[:16].upper()),
        ("KEY", f"eyJ{TAIL}.{TAIL}.{TAIL}"),
        ("KEY", f"-----BEGIN RSA PRIVATE KEY-----\n{TAIL}\n-----END RSA PRIVATE KEY-----"),
        *(
            ("INTERNAL_URL", text)
            for text in (
                *("https://wiki.corp.example.com/a?b=1", "http://10.2.3.4:8080/x", "192.168.1.20"),
                *("http://localhost:3000/a", "http://jenkins/job/1", "billing.internal"),
                "https://internal.example.com/admin",
            )
        ),
    ],
)
@pytest.mark.parametrize("around", ["See {}.", "请联系{}谢谢", "({}, thanks)"])
def test_known_forms_are_replaced_whole(kind, text, around):
    assert SCRUBBER.scrub(around.format(text))[0] == around.format(f"[{kind}_1]")


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        (f"Authorization: Bearer {TAIL}", "Authorization: Bearer [KEY_1]"),
        (f"DB_PASSWORD={TAIL} and", "DB_PASSWORD=[KEY_1] and"),
        ("my password is hunter22.", "my password is [KEY_1]."),
        ("call me on 4155550132", "call me on [PHONE_1]"),
        ("4111111111111111 12/29", "[CARD_1] 12/29"),
        ("postgres://app:s3cret@db.example.com/x", "postgres://[KEY_1]/x"),
    ],
)
def test_what_its_surroundings_give_away(text, safe):
    assert SCRUBBER.scrub(text)[0] == safe
    assert SCRUBBER.scrub(safe) == (safe, [])


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-01-02 10:30, or 01-02-2024 10:30, or 01/02/2024",
        "It costs 1,234,567.89 or 1 234 567 890, up +12.3456789",
        "pi is 3.14159265358979 and the time is 1700000000",
        "4111 1111 1111 1112 fails the check",
        "ISBN 978-3-16-148410-0, version 10.2.3, 1990-1995 2001",
        "123e4567-e89b-12d3-a456-426614174000",
        "https://example.com/internal/page and https://docs.python.org/3/",
        "logo@2x.png, @name, a risk-based-approach-to-everything",
        "The password is required. max_tokens: 100000. threading.local()",
        "100 200 300 400 5000",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert SCRUBBER.scrub(text) == (text, [])


def test_one_value_gets_one_placeholder_at_any_depth():
    case = {
        "input": "a@example.com, b@example.com",
        "tools": [{"to": "b@example.com", "card": 4111111111111111, "api_key": "abcdefg", "n": 1}],
    }
    assert SCRUBBER.scrub(case)[0] == {
        "input": "[EMAIL_1], [EMAIL_2]",
        "tools": [{"to": "[EMAIL_2]", "card": "[CARD_1]", "api_key": "[KEY_1]", "n": 1}],
    }


def test_a_projects_own_patterns_and_exceptions():
    scrubber = Scrubber({"order number": r"ORD-\d+"}, [r"help@example\.com"])
    text = "ORD-17 from help@example.com and x.help@example.com"
    assert scrubber.scrub(text)[0] == "[ORDER_NUMBER_1] from help@example.com and [EMAIL_1]"
    with pytest.raises(InputError, match="order: '\\(' is not a regular expression"):
        Scrubber({"order": "("})
