"""Which pages may call the server, and under which names."""

import pytest

from tests.serving.test_api import LANGUAGES, search
from tfaf import UserError
from tfaf.serving.access import Access
from tfaf.serving.api import Settings, create_app
from tfaf.serving.batching import Batcher

ALLOW = "Access-Control-Allow-Origin"


def answer(access, host="127.0.0.1:5000", origin=None, method="POST"):
    batcher = Batcher(search, 64)
    client = create_app(batcher, Settings("en", "fr", 100, 4, access)).test_client()
    headers = {"Host": host} | ({"Origin": origin} if origin else {})
    response = client.open(
        "/translate", method=method, data={**LANGUAGES, "q": "a"}, headers=headers
    )
    batcher.close()
    return response


@pytest.mark.parametrize("host", ["127.0.0.1:5000", "LOCALHOST", "[::1]:80", "app.localhost:5000"])
def test_programs_and_the_servers_own_page_need_no_flag(host):
    for origin in (None, f"http://{host}"):
        response = answer(Access(), host, origin)
        assert (response.status_code, ALLOW in response.headers) == (200, False)


@pytest.mark.parametrize("method", ["POST", "OPTIONS"])
@pytest.mark.parametrize("origin", ["https://example.org", "http://127.0.0.1:3000", "null"])
def test_another_origin_is_refused_until_it_is_allowed(origin, method):
    refused = answer(Access.parse(["https://example.com"], []), origin=origin, method=method)
    assert (refused.status_code, ALLOW in refused.headers) == (403, False)
    assert f"--allow_origin={origin}" in refused.json["error"]
    for flag, header in ((f"{origin.upper()}/", origin), ("*", "*")):
        allowed = answer(Access.parse([flag], []), origin=origin, method=method)
        assert (allowed.status_code, allowed.headers[ALLOW]) == (200, header)
        assert "Origin" in allowed.vary


@pytest.mark.parametrize("host", ["example.org:5000", "localhost.example.org", "127.0.0.1.example"])
def test_on_loopback_another_host_is_refused_until_it_is_allowed(host):
    def status(hosts, address="127.0.0.1", given_as="localhost"):
        access = Access.parse([], hosts).on(address, given_as)
        return answer(access, host, f"http://{host}").status_code

    assert [status([]), status([], "::1"), status(["example.com"])] == [403] * 3
    assert [status([host]), status(["*"]), status([], "0.0.0.0")] == [200] * 3
    assert status([], given_as=host.partition(":")[0]) == 200


def test_an_allowance_that_could_never_match_is_refused_or_repaired():
    assert Access.parse(["https://example.org:443"], []).origins == {"https://example.org"}
    for origin in ("example.org", "https://example.org/page", "https://*.example.org"):
        with pytest.raises(UserError, match="--allow_origin cannot be"):
            Access.parse([origin], [])
    with pytest.raises(UserError, match="--allow_host cannot be"):
        Access.parse([], ["https://example.org"])
