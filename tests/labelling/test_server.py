import asyncio
from pathlib import Path

import pytest
from aiohttp import ClientSession

from calibrate.labelling.server import listening
from tests.support.labelling import LABELS, sit, write_cases, written

ANSWER = {"action": "label", "choices": ["pass"], "turn": 0}


def talk(session, conversation):
    async def run():
        async with listening(session) as address, ClientSession() as client:
            assert address.startswith("http://127.0.0.1:")
            await conversation(client, address)

    asyncio.run(run())


@pytest.mark.parametrize(
    ("change", "headers"),
    [
        (lambda address: address[:-2] + "/", {}),
        (lambda address: address.rsplit("/", 2)[0] + "/", {}),
        (lambda address: address.rsplit("/", 2)[0] + "/é/", {}),
        (str, {"Origin": "http://other.invalid"}),
        (str, {"Origin": "http://127.0.0.1"}),
        (str, {"Origin": "null"}),
        (str, {"Host": "other.invalid", "Origin": "http://other.invalid"}),
    ],
)
def test_a_request_without_the_token_or_from_elsewhere_is_refused(change, headers):
    async def conversation(client, address):
        for path in ("", "task"):
            assert (await client.get(change(address) + path, headers=headers)).status == 403
        sent = await client.post(change(address) + "move", json=ANSWER, headers=headers)
        assert sent.status == 403
        assert not LABELS.exists()
        assert (await client.post(address + "move", json=ANSWER)).status == 200

    write_cases(2)
    talk(sit("ana"), conversation)


def test_nothing_sent_gives_away_an_id_a_verdict_or_another_label():
    async def conversation(client, address):
        sent = await (await client.get(address + "task")).text()
        sent += await (await client.post(address + "move", json=ANSWER)).text()
        sent += await (await client.get(address + "labelled")).text()
        LABELS.write_text("case_id,annotator,label\nc0,SECRET,pass\nc0,SECRET,fail\n")
        failed = await client.post(address + "move", json={**ANSWER, "turn": 1})
        sent += await failed.text()
        assert failed.status == 503
        assert "answer 0" in sent
        assert "answer 1" in sent
        assert not any(word in sent for word in ("SECRET", "c0", "c1"))

    write_cases(2, metadata={"verdict": "SECRET"})
    LABELS.write_text("case_id,annotator,label,note\nc0,SECRET,pass,SECRET\n")
    Path("queue.csv").write_text("case_id,stratum,weight\nc0,SECRET,0.5\nc1,SECRET,0.5\n")
    talk(sit("ana", Path("queue.csv")), conversation)


def test_a_stale_tab_or_a_bad_move_saves_nothing():
    async def conversation(client, address):
        moves = [ANSWER, ANSWER, {**ANSWER, "turn": 1, "choices": ["maybe"]}, [], {"turn": 1}]
        statuses = [(await client.post(address + "move", json=move)).status for move in moves]
        assert statuses == [200, 409, 400, 400, 400]

    write_cases(3)
    talk(sit("ana"), conversation)
    assert len(written()) == 1
