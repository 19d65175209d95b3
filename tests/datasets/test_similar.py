import random
import string

import pytest

from calibrate.datasets.checks import near_duplicates


@pytest.mark.parametrize(
    ("one", "other", "near"),
    [
        ("how do i reset my password?", "how do i reset my password, please", True),
        ("我想知道如何申请退款以及需要多长时间", "我想知道如何申请退款以及需要多少时间", True),
        (
            "パスワードを再設定する方法を教えてください",
            "パスワードを再設定する方法を教えて下さい",
            True,
        ),
        ("how do i reset my password?", "how do i change my address?", False),
        ("我想知道如何申请退款", "请问你们几点开门营业", False),
        ("パスワードを再設定する方法を教えてください", "配送先を変更したいのですが", False),
        ("?", "!", False),
    ],
)
def test_in_any_script(one, other, near):
    assert bool(list(near_duplicates([one, other]))) is near


@pytest.mark.parametrize("length", [15, 200])
def test_planted_twins_are_found_among_strangers(length):
    rng = random.Random(0)
    words = ["".join(rng.choices(string.ascii_lowercase, k=5)) for _ in range(3000)]
    texts = [rng.choices(words, k=length) for _ in range(1000)]
    texts += [[*text[:7], "other", *text[8:]] for text in texts[:200]]
    found = [(at, earlier) for at, earlier, _ in near_duplicates(list(map(" ".join, texts)))]
    assert found == [(1000 + at, at) for at in range(200)]
