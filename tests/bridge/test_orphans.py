import json

import pytest

from keyspan.bridge.orphans import HUB_STOPPED, error_for


def test_a_request_is_failed_with_the_reason():
    answer = json.loads(error_for(b'{"jsonrpc":"2.0","id":7,"method":"ping"}\n', 'It "stopped".'))
    assert answer == {"jsonrpc": "2.0", "id": 7, "error": {"code": HUB_STOPPED, "message": 'It "stopped".'}}


@pytest.mark.parametrize("written", ["1", '"1"', "1.50", "1e400", "9" * 5000], ids=lambda text: text[:8])
def test_an_id_comes_back_as_it_was_written(written):
    assert f'"id":{written},' in error_for(f'{{"id":{written},"method":"ping"}}'.encode(), "").decode()


def test_a_batch_gets_one_line_that_answers_only_its_requests():
    batch = [{"id": 1, "method": "a"}, {"method": "notice"}, {"id": 2, "result": {}}, 3, {"id": "b", "method": "b"}]
    line = error_for(json.dumps(batch).encode(), "two\nlines")
    assert line.count(b"\n") == 1
    assert [answer["id"] for answer in json.loads(line)] == [1, "b"]


@pytest.mark.parametrize(
    "line",
    [b'{"method":"notice"}', b'{"id":1,"result":{}}', b"[]", b"{", b"\xff", b"[" * 100_000],
    ids=["notification", "response", "empty batch", "not JSON", "not UTF-8", "too deep"],
)
def test_a_line_with_no_request_gets_no_answer(line):
    assert error_for(line, "") == b""
